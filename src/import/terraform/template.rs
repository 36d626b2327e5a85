//! `aws_launch_template`. A group keeps its template, so only what bears on the manifest is read.

use super::Related;
use super::state::Resource;
use crate::api::VersionChoice;
use crate::bootstrap;
use crate::import::fields::Fields;
use crate::model::{Template, TemplateData, TemplateRef, TemplateVersion};

/// Reads `{prefix}id`, `{prefix}name` and the `version` beside them.
pub fn reference(fields: &mut Fields, prefix: &str, related: &Related<'_>) -> Result<Option<TemplateRef>, String> {
    let id = match (fields.text(&format!("{prefix}id")), fields.text(&format!("{prefix}name"))) {
        (Some(id), _) => id,
        (None, None) => return Ok(None),
        (None, Some(name)) => {
            let id = related.templates.one(&name).and_then(|template| template.text("id"));
            id.ok_or("the state lacks the id of its launch template; refresh the state")?.to_owned()
        }
    };
    let block = prefix.rsplit_once('.').map_or(prefix, |(block, _)| block);
    let version = fields.text(&format!("{block}.version"));
    let version = VersionChoice::parse(version.as_deref()).ok_or("its template's version is not a number")?;
    Ok(Some(TemplateRef { id, version }))
}

/// A state holds the latest version alone.
pub fn read(resource: &Resource, related: &Related<'_>) -> Option<Template> {
    let mut fields = resource.fields();
    let latest_version = fields.number("latest_version")?.into();
    let data = TemplateData {
        instance_type: fields.text("instance_type"),
        market_type: fields.text("instance_market_options.market_type"),
        instance_profile: profile(resource).map(|profile| {
            related.profiles.one(profile).and_then(|known| known.text("arn")).unwrap_or(profile).to_owned()
        }),
        user_data: resource.text("user_data").map(bootstrap::decode),
        ..TemplateData::default()
    };
    Some(Template {
        id: fields.text("id")?,
        name: fields.text("name").unwrap_or_default(),
        tags: fields.map("tags"),
        default_version: fields.number("default_version").unwrap_or_default().into(),
        latest_version,
        versions: [(latest_version, TemplateVersion { description: String::new(), data })].into(),
    })
}

/// The ARN or the name of its instance profile.
pub fn profile(template: &Resource) -> Option<&str> {
    let block = template.get("iam_instance_profile")?.get(0)?;
    ["arn", "name"].into_iter().find_map(|key| block.get(key)?.as_str().filter(|text| !text.is_empty()))
}
