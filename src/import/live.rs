//! The groups of a live cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::imported_group::Cluster;
use super::observed::{EKSCTL_GROUP_TAG, Observed};
use super::{Import, Warnings, generated, running};
use crate::api::ClusterInfo;
use crate::model::{GroupKind, Image, Revision, Subnet, Template};

const STACK_TAG: &str = "aws:cloudformation:stack-name";

/// What has been read of a cluster.
pub struct Live {
    pub cluster: ClusterInfo,
    pub subnets: Vec<Subnet>,
    pub revisions: Vec<Revision>,
    pub templates: Vec<Template>,
    /// The images that the templates name, by id.
    pub images: BTreeMap<String, Image>,
}

/// With `generate_template`, each group's spec describes its machines in place of naming its template.
pub fn from_live(live: Live, generate_template: bool) -> Import {
    let Live { cluster: info, subnets, mut revisions, templates, images } = live;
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
        let mut observed = Observed { cluster: cluster.clone(), revision, template, image: None };
        observed.image = observed.template_data().and_then(|data| images.get(data.image_id.as_ref()?));
        let imported = running::import(&observed, generate_template.then_some(&info), &mut warnings);
        let Some(mut imported) = imported else { continue };
        imported.spec.settings.subnet_ids.take_if(|_| revision.subnet_ids == default_subnets);
        if generate_template {
            imported.optional = generated::OPTIONAL;
        }
        imported_groups.push(imported);
        if let Some(danger) = stack_danger(&observed) {
            warnings.add(observed.subject(), format!("{danger}; retain the stack's resources before you delete it"));
        }
    }
    Import::of(imported_groups, warnings).0
}

/// Puts the tags that are the Auto Scaling group's alone in its options.
fn find_local_tags(revision: &mut Revision) {
    let (group, managed) = match &mut revision.kind {
        GroupKind::Managed(group) => (group.scaling_group.as_mut(), true),
        GroupKind::SelfManaged(group) => (Some(&mut **group), false),
        GroupKind::Fargate(_) => return,
    };
    let Some(group) = group else { return };
    let local = group.tags.iter().filter(|(key, _)| managed || !group.propagated.contains(*key));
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
