//! Terraform state. Resources are found by type and tied together by id, so no module's layout matters.

mod eks;
mod forget;
mod scaling_group;
mod state;
mod template;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

pub use self::forget::SCRIPT_HEADER;
use self::state::{Index, Resource};
use super::fields::Fields;
use super::imported_group::Cluster;
use super::observed::Observed;
use super::{Import, ImportError, Warnings, running};
use crate::api::{Arn, Tags};
use crate::model::state::GroupTags;
use crate::model::{GroupKind, Revision, State};

/// What a group's resource may refer to, or be referred to by.
struct Related<'a> {
    templates: Index<'a>,
    profiles: Index<'a>,
    /// By the name of their Auto Scaling group.
    attachments: Index<'a>,
}

/// A group's resource, read into the planner's types.
struct Found {
    cluster: Cluster,
    revision: Revision,
}

/// Returns the import, and a script that makes Terraform forget what was imported.
pub fn from_terraform(text: &str) -> Result<(Import, String), ImportError> {
    let resources = state::read(text).map_err(ImportError)?;
    let related = Related::new(&resources);
    let mut warnings = Warnings::default();
    let (mut imported_groups, mut groups) = (Vec::new(), Vec::new());
    for resource in &resources {
        let read = match resource.kind.as_str() {
            "aws_eks_node_group" => eks::node_group,
            "aws_eks_fargate_profile" => eks::fargate_profile,
            "aws_autoscaling_group" => scaling_group::read,
            _ => continue,
        };
        let mut fields = resource.fields();
        fields.skip(&["id", "region", "timeouts"]);
        let mut notes = Vec::new();
        let found = read(resource, &mut fields, &related, &mut notes).and_then(|found| check_settled(resource, found));
        let left = fields.finish(2, |value| *value != false && *value != 0);
        let left = left.map_err(|fault| ImportError(format!("{}: {fault}", resource.address)))?;
        let Ok(Found { cluster, revision }) = found.map_err(|reason| warnings.leave_out(&resource.address, reason))
        else {
            groups.push((resource, None));
            continue;
        };

        let template = revision.template().and_then(|used| template::read(related.templates.one(&used.id)?, &related));
        let observed = Observed { cluster, revision: &revision, template: template.as_ref(), image: None };
        let imported = running::import(&observed, None, &mut warnings);
        if imported.is_some() {
            notes.extend(left.iter().map(|setting| not_carried_over(setting)));
            notes.into_iter().for_each(|note| warnings.add(observed.subject(), note));
        }
        groups.push((resource, Some((observed.cluster.clone(), observed.kind(), revision.name.clone()))));
        imported_groups.extend(imported);
    }

    let (mut import, imported_groups) = Import::of(imported_groups, warnings);
    let keys: BTreeSet<_> =
        imported_groups.into_iter().map(|imported| (imported.cluster, imported.kind, imported.name)).collect();
    let groups = groups.into_iter().map(|(resource, key)| (resource, key.is_some_and(|key| keys.contains(&key))));
    let script = forget::script(&resources, &related, &groups.collect::<Vec<_>>(), &mut import.warnings)?;
    for resource in resources.iter().filter(|resource| is_aws_auth(resource)) {
        let text = "Terraform writes aws-auth, and would drop the mappings of groups that it no longer knows; list \
                    their roles there, or have Terraform forget this too";
        import.warnings.add(&resource.address, text);
    }
    Ok((import, script))
}

/// Terraform has not seen such a group finish, and its next apply destroys it.
fn check_settled(resource: &Resource, found: Found) -> Result<Found, String> {
    let fix = "let Terraform replace it, or run `terraform untaint` and refresh the state";
    if resource.is_tainted {
        return Err(format!("Terraform marks it as tainted, so it may be half made; {fix}"));
    }
    if found.revision.arn.is_empty() {
        return Err("the state has no ARN for it, so it may be half made; refresh the state".to_owned());
    }
    Ok(found)
}

impl<'a> Related<'a> {
    fn new(resources: &'a [Resource]) -> Self {
        let attachments = [
            ("aws_autoscaling_attachment", "autoscaling_group_name"),
            ("aws_autoscaling_group_tag", "autoscaling_group_name"),
            ("aws_autoscaling_lifecycle_hook", "autoscaling_group_name"),
            ("aws_autoscaling_policy", "autoscaling_group_name"),
            ("aws_autoscaling_schedule", "autoscaling_group_name"),
            ("aws_autoscaling_traffic_source_attachment", "autoscaling_group_name"),
        ];
        Self {
            templates: Index::new(resources, &[("aws_launch_template", "id"), ("aws_launch_template", "name")]),
            profiles: Index::new(
                resources,
                &[("aws_iam_instance_profile", "arn"), ("aws_iam_instance_profile", "name")],
            ),
            attachments: Index::new(resources, &attachments),
        }
    }
}

impl Found {
    fn new(
        cluster_name: String,
        name: String,
        tags: Tags,
        subnets: Vec<String>,
        kind: GroupKind,
        fields: &mut Fields,
    ) -> Self {
        let arn = fields.text("arn").unwrap_or_default();
        let given = |part: &str| (!part.is_empty()).then(|| part.to_owned());
        let parts = Arn::parse(&arn);
        let (region, account_id) = (parts.and_then(|arn| given(arn.region)), parts.and_then(|arn| given(arn.account)));
        let cluster = Cluster { name: cluster_name, region, account_id };
        let state = match fields.text("status").as_deref() {
            Some("DELETING") => State::Deleting,
            Some("CREATE_FAILED") => State::CreateFailed,
            _ => State::Active,
        };
        let (created, subnet_ids) = (Timestamp::UNIX_EPOCH, subnets.into_iter().collect());
        let tags = GroupTags::parse(kind.api_kind(), tags);
        let revision =
            Revision { name, arn, state, created, tags, subnet_ids, role_arn: None, issues: Vec::new(), kind };
        Self { cluster, revision }
    }
}

/// Tags left out of a manifest stay in AWS, so holding them back costs nothing.
fn hide_sensitive_tags(resource: &Resource, tags: &mut Tags, notes: &mut Vec<String>) {
    if resource.sensitive.iter().any(|attribute| attribute.starts_with("tag")) {
        tags.clear();
        notes.push(format!("the tags of {} are not carried over: Terraform marks them as sensitive", resource.address));
    }
}

fn not_carried_over(setting: &str) -> String {
    let advice = match setting.split('.').next() {
        Some("instance_refresh") => "; drover replaces and drains nodes itself, as rollout says",
        Some("force_update_version") => "; the nearest is rollout.onDrainTimeout: Force",
        _ => "",
    };
    format!("{setting} is not carried over{advice}")
}

fn is_aws_auth(resource: &Resource) -> bool {
    let name = resource.get("metadata").and_then(|metadata| metadata.pointer("/0/name")).and_then(Value::as_str);
    resource.kind.starts_with("kubernetes_config_map") && name == Some("aws-auth")
}
