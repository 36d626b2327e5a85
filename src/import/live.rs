//! The groups of a live cluster.

use std::collections::BTreeSet;

use super::imported_group::Cluster;
use super::observed::{EKSCTL_GROUP_TAG, Observed};
use super::{Import, Warnings, running};
use crate::api::ClusterInfo;
use crate::model::{GroupKind, Revision, Subnet, Template};

const STACK_TAG: &str = "aws:cloudformation:stack-name";

pub fn from_live(
    info: &ClusterInfo,
    subnets: &[Subnet],
    mut revisions: Vec<Revision>,
    templates: &[Template],
) -> Import {
    let cluster = Cluster {
        name: info.name.clone(),
        region: Some(info.region.clone()),
        account_id: Some(info.account_id.clone()),
    };
    let private = subnets.iter().filter(|subnet| !subnet.public && info.subnet_ids.contains(&subnet.id));
    let default_subnets: BTreeSet<_> = private.map(|subnet| subnet.id.clone()).collect();

    let mut warnings = Warnings::default();
    let mut imported_groups = Vec::new();
    for revision in &mut revisions {
        find_local_tags(revision);
        let template = revision.template().and_then(|used| templates.iter().find(|template| template.id == used.id));
        let observed = Observed { cluster: cluster.clone(), revision, template };
        let Some(mut imported) = running::import(&observed, &mut warnings) else { continue };
        imported.spec.settings.subnet_ids.take_if(|_| revision.subnet_ids == default_subnets);
        imported_groups.push(imported);
        if let Some(danger) = stack_danger(&observed) {
            warnings.add(observed.subject(), format!("{danger}; retain the stack's resources before you delete it"));
        }
    }
    Import::of(imported_groups, warnings).0
}

/// A tag of an Auto Scaling group that none of its instances has is taken to be the group's alone.
fn find_local_tags(revision: &mut Revision) {
    let (group, managed) = match &mut revision.kind {
        GroupKind::Managed(group) => (group.scaling_group.as_mut(), true),
        GroupKind::SelfManaged(group) => (Some(&mut **group), false),
        GroupKind::Fargate(_) => return,
    };
    let Some(group) = group else { return };
    let instances: Vec<_> = group.instances.iter().filter_map(|instance| instance.ec2.as_ref()).collect();
    let is_local = |key| !instances.is_empty() && instances.iter().all(|ec2| !ec2.tags.contains_key(key));
    let local = group.tags.iter().filter(|(key, _)| managed || is_local(*key));
    group.options.tags = local.map(|(key, value)| (key.clone(), value.clone())).collect();
}

fn stack_danger(observed: &Observed<'_>) -> Option<String> {
    let tags = &observed.revision.tags;
    let by_eksctl =
        || tags.get(EKSCTL_GROUP_TAG).map(|name| format!("eksctl-{}-nodegroup-{name}", observed.cluster.name));
    if let Some(stack) = tags.get(STACK_TAG).cloned().or_else(by_eksctl) {
        return Some(format!("deleting the CloudFormation stack {stack} would still delete it"));
    }
    let stack = observed.template?.tags.get(STACK_TAG)?;
    Some(format!("deleting the CloudFormation stack {stack} would still delete its launch template"))
}
