//! From a group that runs to the spec that changes nothing about it.

use super::built_ins::{self, unless};
use super::imported_group::ImportedGroup;
use super::observed::{EKSCTL_GROUP_TAG, Observed, user_tags};
use super::{Warnings, names, scaling_group};
use crate::api::{
    Adopt, AmiType, CapacityType, GroupSpec, Iam, IntOrPercent, Kind, LaunchTemplateChoice, NumberOrText, Os, Settings,
    SourceName, VersionChoice,
};
use crate::bootstrap::Inspection;
use crate::model::{GroupKind, ManagedGroup, Revision, State, TemplateRef, check_adoptable, tags};

/// Returns the group's spec, or warns why it cannot be imported.
pub fn import(observed: &Observed<'_>, warnings: &mut Warnings) -> Option<ImportedGroup> {
    let Revision { name, tags, .. } = observed.revision;
    let settings =
        all_settings(observed, warnings).map_err(|reason| warnings.leave_out(observed.subject(), reason)).ok()?;
    let adopt = Some(Adopt { name: name.clone(), take_over: false });
    Some(ImportedGroup {
        cluster: observed.cluster.clone(),
        kind: observed.kind(),
        name: name.clone(),
        preferred_name: tags
            .get(EKSCTL_GROUP_TAG)
            .map_or(names::without_generated_suffix(name), String::as_str)
            .to_owned(),
        spec: GroupSpec { settings, adopt, ..GroupSpec::default() },
        optional: match observed.kind() {
            // Labels that came from user data stay there, but a managed group would lose them.
            Kind::SelfManagedNodeGroup => &["tags", "autoScalingGroup.tags", "labels"],
            _ => &["tags", "autoScalingGroup.tags"],
        },
    })
}

fn all_settings(observed: &Observed<'_>, warnings: &mut Warnings) -> Result<Settings, String> {
    let revision = observed.revision;
    if revision.is_being_deleted() || revision.state == State::CreateFailed {
        return Err("it is being deleted, or failed to be created".to_owned());
    }
    check_owner(observed, warnings)?;
    check_adoptable(revision, observed.template_data()).map_err(|reason| format!("it {reason}"))?;
    let common = Settings {
        subnet_ids: unless(revision.subnet_ids.iter().cloned().collect(), Vec::new()),
        tags: user_tags(&revision.tags),
        iam: revision.role_arn.clone().map(|arn| Iam { role_arn: Some(arn), ..Iam::default() }),
        launch_template: revision.template().map(existing),
        ..Settings::default()
    };
    match &revision.kind {
        GroupKind::Managed(group) => Ok(managed(observed, group, common, warnings)),
        GroupKind::SelfManaged(group) => Ok(scaling_group::settings(observed, group, common, warnings)),
        GroupKind::Fargate(selectors) => Ok(Settings { selectors: selectors.clone(), ..common }),
    }
}

/// Refuses a group that drover already runs: applying an imported manifest over its own would replace its nodes.
fn check_owner(observed: &Observed<'_>, warnings: &mut Warnings) -> Result<(), String> {
    let tag = |key: &str| observed.revision.tags.get(key);
    let Some((owner, object)) = tag(tags::OWNER).zip(tag(tags::OBJECT)) else { return Ok(()) };
    let generated = observed.template.is_some_and(|template| template.tags.contains_key(tags::OWNER));
    if tag(tags::RETAINED).is_none() && (generated || tag(tags::ADOPTED).is_none()) {
        return Err(format!("drover already runs it as {object}"));
    }
    let text = format!("it carries the tags of {object}; any owner id but {owner} needs adopt.takeOver");
    warnings.add(observed.subject(), text);
    Ok(())
}

fn managed(observed: &Observed<'_>, group: &ManagedGroup, common: Settings, warnings: &mut Warnings) -> Settings {
    let data = observed.template_data();
    let types = if data.is_some_and(|data| data.instance_type.is_some()) { &[][..] } else { &group.instance_types };
    let ami_type = group.ami_type.or_else(|| observed.custom_ami_type(types, warnings));
    let mut settings = Settings {
        scaling: built_ins::bounds(group.sizes.min, group.sizes.max),
        instance_types: built_ins::instance_types(types),
        capacity_type: unless(group.capacity_type, CapacityType::OnDemand),
        ami_type: ami_type.and_then(|ami_type| built_ins::ami_type(ami_type, types)),
        labels: group.labels.clone(),
        taints: group.taints.clone(),
        node_repair: group.node_repair.filter(|repair| repair.enabled == Some(true)),
        ..common
    };
    settings.rollout.max_unavailable = group.max_unavailable.and_then(|amount| unless(amount, IntOrPercent::Count(1)));
    if let Some(scaling_group) = &group.scaling_group {
        settings.auto_scaling_group.tags = scaling_group::own_tags(&scaling_group.options.tags, &settings);
    }

    if group.template.is_none() {
        let source = Some(SourceName::Eks);
        settings.launch_template = Some(LaunchTemplateChoice { source, ..LaunchTemplateChoice::default() });
        let default_size = ami_type.map_or(Os::Al2023, AmiType::os).built_in_disk_size();
        settings.disk_size = group.disk_size.and_then(|size| unless(size, default_size));
        settings.key_name = group.remote_access.as_ref().and_then(|access| access.key_name.clone());
    }
    if group.remote_access.as_ref().is_some_and(|access| !access.source_security_group_ids.is_empty()) {
        let text = "the source security groups of its remote access have no field in drover";
        warnings.add(observed.subject(), text);
    }
    // Listing these in the spec would be a write to EKS.
    let Inspection { labels, taints, .. } = observed.user_data();
    let labels = labels.keys().filter(|key| !group.labels.contains_key(*key) && !key.starts_with("eks.amazonaws.com/"));
    let taints = taints.iter().filter(|taint| !group.taints.contains(taint));
    for setting in labels.map(|key| format!("label {key}")).chain(taints.map(|taint| format!("taint {}", taint.key))) {
        let text = format!("the {setting} is only in its user data; add it to the spec before you leave the template");
        warnings.add(observed.subject(), text);
    }
    settings
}

fn existing(template: &TemplateRef) -> LaunchTemplateChoice {
    let version = match template.version {
        VersionChoice::Number(number) => Some(NumberOrText::Number(number)),
        VersionChoice::Latest => Some(NumberOrText::Text("$Latest".to_owned())),
        VersionChoice::Default => None,
    };
    LaunchTemplateChoice { source: Some(SourceName::Existing), id: Some(template.id.clone()), name: None, version }
}
