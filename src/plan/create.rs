//! Makes a revision: a group's first, or the successor in a replacement.

use super::access::Want;
use super::builder::{Draft, action, edit};
use super::desired::{Goal, NodeGoal, Provided, Source};
use super::{Context, Reason, Stall, Verdict, in_place, resize, taints};
use crate::api::{Disruption, Kind, PlanStep, Tags};
use crate::model::state::{epoch, revision_number};
use crate::model::{
    AwsStep, Launch, NewFargateProfile, NewManagedGroup, NewScalingGroup, Revision, Sizes, State, TemplateRef, Turn,
    list, tags,
};

/// A group that has no live revision. `own` are those on their way out.
pub fn first(cx: &Context<'_>, draft: &mut Draft, goal: &Goal<'_>, own: &[&Revision]) -> Result<Verdict, Stall> {
    goal.preflight(cx)?;
    let size = goal.nodes.as_ref().map(|nodes| nodes.spec.size);
    let sizes = size.map(|size| Sizes { min: size.min, max: size.max, desired: size.initial }).unwrap_or_default();
    let name = cx.request.identity.revision_name(next_number(own));
    draft.unfinished = true;
    draft.show(action("Create", &name, Disruption::None));
    for (field, value) in summary(goal, sizes) {
        let line = edit(&name, field, None::<&str>, Some(value), Disruption::None);
        draft.show(PlanStep { action: "Create".to_owned(), ..line });
    }
    draft.preview.user_data = goal.template_data(cx)?.and_then(|data| data.user_data).map(|text| (String::new(), text));
    let memory = size.map(|size| (tags::DESIRED.to_owned(), resize::desired_tag(size))).into_iter().collect();
    revision(cx, draft, goal, own, Blueprint { name, sizes, tags: memory })
}

fn summary(goal: &Goal<'_>, sizes: Sizes) -> impl Iterator<Item = (&'static str, String)> {
    let nodes = goal.nodes.as_ref();
    let pin = nodes.and_then(|nodes| nodes.image.pin());
    let lines = [
        ("scaling", nodes.map(|_| format!("min {}, max {}, desired {}", sizes.min, sizes.max, sizes.desired))),
        ("instanceTypes", nodes.and_then(|nodes| list(nodes.launched_types()))),
        ("kubernetesVersion", pin.map(|pin| pin.version.to_string())),
        ("releaseVersion", pin.and_then(|pin| pin.release.clone())),
        ("amiID", nodes.and_then(|nodes| nodes.image.id()).map(str::to_owned)),
        ("selectors", list(goal.selectors().iter().map(|selector| &selector.namespace))),
        ("subnetIDs", list(&goal.subnet_ids)),
    ];
    lines.into_iter().filter_map(|(field, value)| Some((field, value?)))
}

pub fn next_number(own: &[&Revision]) -> u32 {
    own.iter().map(|revision| revision_number(revision)).max().unwrap_or(0).saturating_add(1)
}

pub struct Blueprint {
    pub name: String,
    pub sizes: Sizes,
    pub tags: Tags,
}

/// The role and its mapping come first, then the template, then the revision itself.
pub fn revision(
    cx: &Context<'_>,
    draft: &mut Draft,
    goal: &Goal<'_>,
    own: &[&Revision],
    blueprint: Blueprint,
) -> Result<Verdict, Stall> {
    let Blueprint { name, sizes, tags: memory } = blueprint;
    let working = |message: String| Ok(Verdict::Working(Reason::Creating, message));
    if !draft.access(cx, own, Want::Provide(goal.group)) {
        cx.reachable_target()?;
        return working("preparing the role and its mapping".to_owned());
    }
    let template = match goal.provide_template(cx, draft, own)? {
        Provided::Pending => return working("preparing the launch template".to_owned()),
        Provided::Template(id, version) => Some((id, version)),
        Provided::NotNeeded => None,
    };

    let kind = goal.group.object.kind;
    let mut tags = cx.request.identity.tags_at_creation(&in_place::group_tags(cx, goal, true));
    tags.extend(memory);
    let remembered = [
        (tags::REVISION, Some(next_number(own).to_string())),
        (tags::CONFIG, Some(goal.config(own.first().map_or(0, |old| epoch(old).wrapping_add(1))).to_string())),
        (tags::ROLL, goal.roll.clone()),
        (tags::NO_EXECUTE, taints::tag(goal.no_execute_taints())),
        (tags::OPTION_KEYS, in_place::option_keys(goal, true)),
    ];
    tags.extend(remembered.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));

    let (role_arn, subnet_ids) = (goal.identity.role_arn.clone(), goal.subnet_ids.clone());
    let step = match (&goal.nodes, template) {
        (None, _) => {
            if let Some(verdict) = fargate_turn(cx, draft) {
                return Ok(verdict);
            }
            let selectors = goal.selectors().to_vec();
            AwsStep::CreateFargateProfile(Box::new(NewFargateProfile {
                name: name.clone(),
                role_arn,
                subnet_ids,
                selectors,
                tags,
            }))
        }
        (Some(nodes), Some((id, version))) if kind == Kind::SelfManagedNodeGroup => {
            let launch = Launch { template: TemplateRef::at(&id, version), mix: nodes.mix(None) };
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
            let blueprint = Blueprint { name: name.clone(), sizes, tags };
            AwsStep::CreateManagedGroup(Box::new(managed_group(cx, goal, nodes, own, template, blueprint)))
        }
    };
    draft.act(step);
    working(format!("creating {name}"))
}

fn managed_group(
    cx: &Context<'_>,
    goal: &Goal<'_>,
    nodes: &NodeGoal<'_>,
    own: &[&Revision],
    template: Option<(String, i64)>,
    Blueprint { name, sizes, tags }: Blueprint,
) -> NewManagedGroup {
    let (spec, pin) = (nodes.spec, nodes.image.pin());
    let eks_template = matches!(nodes.source, Source::Eks);
    NewManagedGroup {
        name,
        role_arn: goal.identity.role_arn.clone(),
        subnet_ids: goal.subnet_ids.clone(),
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
pub fn fargate_turn(cx: &Context<'_>, draft: &mut Draft) -> Option<Verdict> {
    let mut profiles = cx.cloud.fleet.iter().filter(|member| member.kind == Kind::FargateProfile);
    let busy = profiles.find(|member| matches!(member.state, State::Creating | State::Deleting));
    if busy.is_none() {
        draft.turns.insert(Turn::Fargate);
    }
    busy.map(|other| Verdict::Working(Reason::WaitingForTurn, format!("EKS is busy with the profile {}", other.name)))
}
