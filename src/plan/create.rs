//! Makes a revision: a group's first, or the successor in a replacement.

use super::access::AccessMode;
use super::builder::{PlanBuilder, action, edit};
use super::desired::{DesiredNodes, DesiredState, Provided, Source};
use super::{Context, GroupHealth, Reason, Stall, in_place, resize, taints};
use crate::api::{Disruption, Kind, PlanStep, Tags};
use crate::model::state::{change_count, revision_number};
use crate::model::{
    AwsStep, ClusterLock, Launch, NewFargateProfile, NewManagedGroup, NewScalingGroup, Revision, Sizes, State,
    TemplateRef, list, tags,
};

/// A group that has no live revision. `own` are those on their way out.
pub fn first(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    own: &[&Revision],
) -> Result<GroupHealth, Stall> {
    desired_state.preflight(cx)?;
    let size = desired_state.nodes.as_ref().map(|nodes| nodes.spec.size);
    let sizes = size.map(|size| Sizes { min: size.min, max: size.max, desired: size.initial }).unwrap_or_default();
    let name = cx.request.identity.revision_name(next_number(own));
    builder.unfinished = true;
    builder.preview(action("Create", &name, Disruption::None));
    for (field, value) in summary(desired_state, sizes) {
        let line = edit(&name, field, None::<&str>, Some(value), Disruption::None);
        builder.preview(PlanStep { action: "Create".to_owned(), ..line });
    }
    builder.preview.user_data =
        desired_state.template_data(cx)?.and_then(|data| data.user_data).map(|text| (String::new(), text));
    let memory = size.map(|size| (tags::DESIRED.to_owned(), resize::desired_tag(size))).into_iter().collect();
    revision(cx, builder, desired_state, own, NewRevision { name, sizes, tags: memory })
}

fn summary(desired_state: &DesiredState<'_>, sizes: Sizes) -> impl Iterator<Item = (&'static str, String)> {
    let nodes = desired_state.nodes.as_ref();
    let pin = nodes.and_then(|nodes| nodes.image.pin());
    let lines = [
        ("scaling", nodes.map(|_| format!("min {}, max {}, desired {}", sizes.min, sizes.max, sizes.desired))),
        ("instanceTypes", nodes.and_then(|nodes| list(nodes.launched_types()))),
        ("kubernetesVersion", pin.map(|pin| pin.version.to_string())),
        ("releaseVersion", pin.and_then(|pin| pin.release.clone())),
        ("amiID", nodes.and_then(|nodes| nodes.image.id()).map(str::to_owned)),
        ("selectors", list(desired_state.selectors().iter().map(|selector| &selector.namespace))),
        ("subnetIDs", list(&desired_state.subnet_ids)),
    ];
    lines.into_iter().filter_map(|(field, value)| Some((field, value?)))
}

pub fn next_number(own: &[&Revision]) -> u32 {
    own.iter().map(|revision| revision_number(revision)).max().unwrap_or(0).saturating_add(1)
}

pub struct NewRevision {
    pub name: String,
    pub sizes: Sizes,
    pub tags: Tags,
}

/// The role and its mapping come first, then the template, then the revision itself.
pub fn revision(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    own: &[&Revision],
    new_revision: NewRevision,
) -> Result<GroupHealth, Stall> {
    let NewRevision { name, sizes, tags: memory } = new_revision;
    let working = |message: String| Ok(GroupHealth::Progressing(Reason::Creating, message));
    if !builder.access(cx, own, AccessMode::Provide(desired_state.group)) {
        cx.reachable_target()?;
        return working("preparing the role and its mapping".to_owned());
    }
    let template = match desired_state.provide_template(cx, builder, own)? {
        Provided::Pending => return working("preparing the launch template".to_owned()),
        Provided::Template(id, version) => Some((id, version)),
        Provided::NotNeeded => None,
    };

    let kind = desired_state.group.object.kind;
    let mut tags = cx.request.identity.tags_at_creation(&in_place::group_tags(cx, desired_state, true));
    tags.extend(memory);
    let remembered = [
        (tags::REVISION, Some(next_number(own).to_string())),
        (
            tags::CONFIG,
            Some(desired_state.config(own.first().map_or(0, |old| change_count(old).wrapping_add(1))).to_string()),
        ),
        (tags::ROLL, desired_state.roll.clone()),
        (tags::NO_EXECUTE, taints::tag(desired_state.no_execute_taints())),
        (tags::OPTION_KEYS, in_place::option_keys(desired_state, true)),
    ];
    tags.extend(remembered.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));

    let (role_arn, subnet_ids) = (desired_state.identity.role_arn.clone(), desired_state.subnet_ids.clone());
    let step = match (&desired_state.nodes, template) {
        (None, _) => {
            if let Some(health) = fargate_lock(cx, builder) {
                return Ok(health);
            }
            let selectors = desired_state.selectors().to_vec();
            AwsStep::CreateFargateProfile(Box::new(NewFargateProfile {
                name: name.clone(),
                role_arn,
                subnet_ids,
                selectors,
                tags,
            }))
        }
        (Some(nodes), Some((id, version))) if kind == Kind::SelfManagedNodeGroup => {
            let launch = Launch { template: TemplateRef::at(&id, version), mixed_policy: nodes.mixed_policy(None) };
            let options = in_place::wanted_options(nodes, true);
            AwsStep::CreateScalingGroup(Box::new(NewScalingGroup {
                name: name.clone(),
                subnet_ids,
                sizes,
                launch,
                options,
                tags,
            }))
        }
        (Some(nodes), template) => {
            let new_revision = NewRevision { name: name.clone(), sizes, tags };
            AwsStep::CreateManagedGroup(Box::new(managed_group(cx, desired_state, nodes, own, template, new_revision)))
        }
    };
    builder.push_step(step);
    working(format!("creating {name}"))
}

fn managed_group(
    cx: &Context<'_>,
    desired_state: &DesiredState<'_>,
    nodes: &DesiredNodes<'_>,
    own: &[&Revision],
    template: Option<(String, i64)>,
    NewRevision { name, sizes, tags }: NewRevision,
) -> NewManagedGroup {
    let (spec, pin) = (nodes.spec, nodes.image.pin());
    let eks_template = matches!(nodes.source, Source::Eks);
    NewManagedGroup {
        name,
        role_arn: desired_state.identity.role_arn.clone(),
        subnet_ids: desired_state.subnet_ids.clone(),
        sizes,
        instance_types: nodes.instance_types.clone(),
        capacity_type: spec.capacity_type,
        ami_type: pin.map(|pin| pin.ami_type),
        version: pin.map(|pin| pin.version),
        release_version: nodes.release_for_eks(own),
        template,
        disk_size: eks_template.then(|| nodes.disk_size()),
        key_name: spec.key_name.clone().filter(|_| eks_template),
        labels: nodes.labels_for_eks(),
        taints: spec.taints.clone(),
        max_unavailable: cx.request.policy.rollout.max_unavailable,
        node_repair: spec.node_repair,
        tags,
    }
}

/// EKS runs one profile operation in a cluster at a time (FG-1, FG-3).
pub fn fargate_lock(cx: &Context<'_>, builder: &mut PlanBuilder) -> Option<GroupHealth> {
    let mut profiles = cx.aws.peers.iter().filter(|peer| peer.kind == Kind::FargateProfile);
    let busy = profiles.find(|peer| matches!(peer.state, State::Creating | State::Deleting));
    if busy.is_none() {
        builder.locks.insert(ClusterLock::Fargate);
    }
    busy.map(|other| {
        GroupHealth::Progressing(Reason::WaitingForTurn, format!("EKS is busy with the profile {}", other.name))
    })
}
