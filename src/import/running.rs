//! From a group that runs to the spec that changes nothing about it.

use super::built_ins::{self, unless};
use super::imported_group::ImportedGroup;
use super::observed::{EKSCTL_GROUP_TAG, Observed, user_tags};
use super::{Warnings, generated, names, scaling_group};
use crate::api::{
    Adopt, AmiType, CapacityType, ClusterInfo, DEFAULT_UPDATE_STRATEGY, GroupSpec, Iam, IntOrPercent, Kind,
    LaunchTemplateChoice, NumberOrText, Os, Settings, SourceName, VersionChoice, WarmPool,
};
use crate::bootstrap::{EKS_LABEL_PREFIX, Inspection};
use crate::model::{GroupKind, ManagedGroup, Revision, State, TemplateRef, check_adoptable, tags};

/// Returns the group's spec, or warns why it cannot be imported. Given the cluster, it leaves the group's template.
pub fn import(
    observed: &Observed<'_>,
    leaving_for: Option<&ClusterInfo>,
    warnings: &mut Warnings,
) -> Option<ImportedGroup> {
    let Revision { name, tags, .. } = observed.revision;
    let settings = all_settings(observed, leaving_for.is_some(), warnings).and_then(|mut settings| {
        match leaving_for {
            Some(cluster) => generated::leave_template(observed, cluster, &mut settings, warnings)?,
            None => warn_of_user_data(observed, warnings),
        }
        Ok(settings)
    });
    let settings = settings.map_err(|reason| warnings.leave_out(observed.subject(), reason)).ok()?;
    let adopt = Some(Adopt { name: Some(name.clone()), ..Adopt::default() });
    let object_name = tags.get(tags::OBJECT).and_then(|object| object.rsplit('/').next());
    Some(ImportedGroup {
        cluster: observed.cluster.clone(),
        kind: observed.kind(),
        name: name.clone(),
        preferred_name: object_name
            .or(tags.get(EKSCTL_GROUP_TAG).map(String::as_str))
            .unwrap_or(names::without_generated_suffix(name))
            .to_owned(),
        spec: GroupSpec { settings, adopt, ..GroupSpec::default() },
        optional: match observed.kind() {
            // Labels that came from user data stay there, but a managed group would lose them.
            Kind::SelfManagedNodeGroup => &["tags", "autoScalingGroup.tags", "labels"],
            _ => &["tags", "autoScalingGroup.tags"],
        },
    })
}

fn all_settings(observed: &Observed<'_>, leaves_template: bool, warnings: &mut Warnings) -> Result<Settings, String> {
    let revision = observed.revision;
    if revision.is_being_deleted() || revision.state == State::CreateFailed {
        return Err("it is being deleted, or failed to be created".to_owned());
    }
    check_owner(observed, leaves_template, warnings)?;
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

/// Refuses a group that drover already runs, unless it is to leave a template that drover did not generate. Applying an
/// imported manifest over its own would replace its nodes.
fn check_owner(observed: &Observed<'_>, leaves_template: bool, warnings: &mut Warnings) -> Result<(), String> {
    let tag = |key: &str| observed.revision.tags.get(key);
    let Some((owner, object)) = tag(tags::OWNER).zip(tag(tags::OBJECT)) else { return Ok(()) };
    let generated = observed.template.is_some_and(|template| template.tags.contains_key(tags::OWNER));
    let may_leave = leaves_template && observed.kind() != Kind::FargateProfile;
    if tag(tags::RETAINED).is_none() && (generated || (tag(tags::ADOPTED).is_none() && !may_leave)) {
        return Err(format!("drover already runs it as {object}"));
    }
    let text = format!("it carries the tags of {object}; any owner id but {owner} needs adopt.takeOver");
    warnings.add(observed.subject(), text);
    Ok(())
}

fn managed(observed: &Observed<'_>, group: &ManagedGroup, common: Settings, warnings: &mut Warnings) -> Settings {
    let data = observed.template_data();
    // The template's type is spelt out, so that it outlasts the template.
    let types =
        data.and_then(|data| data.instance_type.as_ref()).map_or(&group.instance_types[..], std::slice::from_ref);
    let ami_type = group.ami_type.or_else(|| observed.custom_ami_type(types, warnings));
    let mut settings = Settings {
        scaling: built_ins::bounds(group.sizes.min, group.sizes.max),
        instance_types: built_ins::instance_types(types),
        capacity_type: unless(group.capacity_type, CapacityType::OnDemand),
        ami_type: ami_type.and_then(|ami_type| built_ins::ami_type(ami_type, types)),
        labels: group.labels.clone(),
        taints: group.taints.clone(),
        node_repair: group.node_repair.clone().filter(|repair| repair.enabled == Some(true)),
        warm_pool_config: group.warm_pool.clone().filter(WarmPool::is_enabled),
        ..common
    };
    settings.rollout.max_unavailable = group.max_unavailable.and_then(|amount| unless(amount, IntOrPercent::Count(1)));
    settings.rollout.update_strategy = group.update_strategy.clone().filter(|name| name != DEFAULT_UPDATE_STRATEGY);
    if let Some(scaling_group) = &group.scaling_group {
        settings.auto_scaling_group.tags = scaling_group::own_tags(&scaling_group.options.tags, &settings);
    }

    if group.template.is_none() {
        let source = Some(SourceName::Eks);
        settings.launch_template = Some(LaunchTemplateChoice { source, ..LaunchTemplateChoice::default() });
        let default_size = ami_type.map_or(Os::Al2023, AmiType::os).built_in_disk_size();
        settings.disk_size = group.disk_size.and_then(|size| unless(size, default_size));
        settings.key_name = group.remote_access.as_ref().and_then(|access| access.key_name.clone());
        let sources = group.remote_access.iter().flat_map(|access| access.source_security_group_ids.iter().cloned());
        settings.source_security_group_ids = unless(sources.collect(), Vec::new());
    }
    settings
}

/// Names the labels and taints that only a managed group's user data has. Listing them would be a write to EKS.
fn warn_of_user_data(observed: &Observed<'_>, warnings: &mut Warnings) {
    let Some(group) = observed.revision.managed() else { return };
    let Inspection { labels, taints, .. } = observed.user_data();
    let labels = labels.keys().filter(|key| !group.labels.contains_key(*key) && !key.starts_with(EKS_LABEL_PREFIX));
    let taints = taints.iter().filter(|taint| !group.taints.contains(taint));
    for setting in labels.map(|key| format!("label {key}")).chain(taints.map(|taint| format!("taint {}", taint.key))) {
        let text = format!("the {setting} is only in its user data; add it to the spec before you leave the template");
        warnings.add(observed.subject(), text);
    }
}

fn existing(template: &TemplateRef) -> LaunchTemplateChoice {
    let version = match template.version {
        VersionChoice::Number(number) => Some(NumberOrText::Number(number)),
        VersionChoice::Latest => Some(NumberOrText::Text("$Latest".to_owned())),
        VersionChoice::Default => None,
    };
    LaunchTemplateChoice { source: Some(SourceName::Existing), id: Some(template.id.clone()), name: None, version }
}
