//! The tags that someone else gave a group or its Auto Scaling group. A successor gets them as far as there is room.

use std::collections::BTreeSet;

use crate::api::{MAX_TAGS, TAG_ROOM, Tags};
use crate::model::tags::{self, TagEdit};
use crate::model::{AwsStep, Revision, Step, Taggable};
use crate::plan::Context;
use crate::plan::desired::DesiredState;
use crate::plan::in_place::{backing_group_tags, group_tags};

/// The Auto Scaling group of a managed group has `drover.dev/tag-keys` and EKS's two `eks:` tags.
const BACKING_ROOM: usize = MAX_TAGS - 3;

#[derive(Default)]
pub struct CarriedTags {
    /// For the revision itself.
    pub group: Tags,
    /// For the Auto Scaling group of a managed group.
    pub backing: Tags,
    /// There is no room for these.
    pub lost: Tags,
}

pub fn carried_tags(cx: &Context<'_>, desired_state: &DesiredState<'_>, old: &Revision) -> CarriedTags {
    let mut lost = Tags::new();
    let mut fitting = |live: &Tags, own: Tags, room: usize| {
        let mut foreign = tags::foreign(live).into_iter().filter(|(key, _)| !own.contains_key(key));
        let kept = foreign.by_ref().take(room.saturating_sub(own.len())).collect();
        lost.extend(foreign);
        kept
    };
    let group = fitting(&old.tags, group_tags(cx, desired_state, None, true), TAG_ROOM);
    let backing = match old.managed().and_then(|group| group.scaling_group.as_ref()).zip(desired_state.nodes.as_ref()) {
        Some((group, nodes)) => fitting(&group.tags, backing_group_tags(cx, desired_state, nodes, None), BACKING_ROOM),
        None => Tags::new(),
    };
    CarriedTags { group, backing, lost }
}

impl CarriedTags {
    /// The keys that the old Auto Scaling group gives its instances.
    pub fn propagated(old: &Revision) -> BTreeSet<String> {
        let keys = old.scaling_group().into_iter().flat_map(|group| &group.propagated);
        keys.filter(|key| !key.starts_with(tags::PREFIX)).cloned().collect()
    }
}

/// The steps that give a successor the tags that it lacks.
pub fn missing(carried: &CarriedTags, old: &Revision, successor: &Revision) -> Vec<Step> {
    let lacking = |wanted: &Tags, live: &Tags| -> Tags {
        let absent = wanted.iter().filter(|(key, _)| !live.contains_key(*key));
        absent.take(MAX_TAGS.saturating_sub(live.len())).map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    let set = |resource: Taggable, set: Tags| Step::tag(resource, TagEdit { set, ..TagEdit::default() });
    let of_group = lacking(&carried.group, &successor.tags);
    let Some(group) = successor.scaling_group() else { return Vec::from_iter(set(successor.taggable(), of_group)) };

    let (of_eks, live, absent) = match successor.managed() {
        Some(_) => (of_group, &group.tags, lacking(&carried.backing, &group.tags)),
        None => (Tags::new(), &*successor.tags, of_group),
    };
    let propagated = CarriedTags::propagated(old);
    let (mut at_launch, others): (Tags, Tags) = absent.into_iter().partition(|(key, _)| propagated.contains(key));
    let unpropagated = propagated.difference(&group.propagated);
    at_launch.extend(unpropagated.filter_map(|key| Some((key.clone(), live.get(key)?.clone()))));

    let name = group.name.clone();
    let mut steps = Vec::from_iter(set(successor.taggable(), of_eks));
    steps.extend(set(Taggable::ScalingGroup(name.clone()), others));
    steps.extend((!at_launch.is_empty()).then_some(Step::Aws(AwsStep::PropagateTags { name, tags: at_launch })));
    steps
}

/// EKS launches a group's first instances before its Auto Scaling group can be tagged.
pub fn missing_on_instances(carried: &CarriedTags, old: &Revision, successor: &Revision) -> Vec<Step> {
    let propagated = CarriedTags::propagated(old);
    let Some(group) = successor.managed().and_then(|group| group.scaling_group.as_ref()) else { return Vec::new() };
    let known = carried.backing.iter().chain(&group.tags);
    let wanted: Vec<_> = known.filter(|(key, _)| propagated.contains(*key) && !key.starts_with("eks:")).collect();
    let step = |id: &String, live: &Tags| {
        let absent = wanted.iter().filter(|(key, _)| !live.contains_key(*key));
        let set = absent.map(|(key, value)| ((*key).clone(), (*value).clone())).collect();
        Step::tag(Taggable::Ec2(vec![id.clone()]), TagEdit { set, ..TagEdit::default() })
    };
    successor.running().filter_map(|instance| step(&instance.id, &instance.ec2.as_ref()?.tags)).collect()
}
