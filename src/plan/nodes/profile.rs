//! Moves pods off a Fargate profile. A pod belongs for life to the profile that matched when it was created.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{evict, is_over, paused};
use crate::api::DrainTimeoutAction;
use crate::model::{Pod, Revision, Step, TargetStep};
use crate::plan::builder::PlanBuilder;
use crate::plan::{Context, GroupHealth, Reason, Stall, resize};

/// A profile's pods, by whether Fargate has given them a node.
#[derive(Default)]
pub struct ProfilePods<'a> {
    pub placed: Vec<&'a Pod>,
    pub waiting: Vec<&'a Pod>,
}

impl<'a> ProfilePods<'a> {
    pub fn of(cx: &Context<'a>, profile: &str) -> Self {
        let Some(target) = cx.target else { return Self::default() };
        let pending: BTreeSet<_> = target.pending.iter().map(|pod| &pod.id).collect();
        let pods = target.pods.get(profile).into_iter().flatten().filter(|pod| pod.deadline.is_none());
        let (waiting, placed) = pods.partition(|pod| pending.contains(&pod.id));
        Self { placed, waiting }
    }
}

/// Evicts the pods that a profile ran at `since`. Their stand-ins may land on it again, and stay.
pub fn profile(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    successor: Option<&Revision>,
    since: Timestamp,
) -> Result<Option<GroupHealth>, Stall> {
    let place = format!("profile {}", revision.name);
    let Some(pods) = cx.reachable_target()?.pods.get(&revision.name) else {
        return Ok(Some(GroupHealth::Progressing(Reason::Draining, format!("draining {place}"))));
    };
    let pods: Vec<_> = pods.iter().filter(|pod| pod.created <= since && !is_over(cx, pod, None)).collect();
    let policy = &cx.request.policy.rollout;
    let forced = policy.on_drain_timeout == DrainTimeoutAction::Force && cx.is_overdue(since, policy.drain_timeout);
    let Some(moved) = successor.filter(|_| !forced).map(|successor| ProfilePods::of(cx, &successor.name)) else {
        return Ok((!pods.is_empty()).then(|| evict(cx, builder, &pods, &place, since)));
    };

    let next = next_to_go(cx, &pods, &moved);
    let holds_up = |pod: &&&Pod| moved.placed.is_empty() || pods.iter().any(|old| old.controller == pod.controller);
    Ok(match moved.waiting.iter().filter(holds_up).min_by_key(|pod| (pod.created, &pod.id)) {
        Some(pod) if next.is_empty() => {
            let waited = pod.created.max(since);
            paused(cx, &pod.id, waited, cx.is_overdue(waited, policy.drain_timeout))
        }
        _ => (!pods.is_empty()).then(|| evict(cx, builder, &next, &place, since)),
    })
}

/// A pod that still waits for a node when its profile goes would wait for ever. Its stand-in gets the other profile.
pub fn evict_stranded(cx: &Context<'_>, builder: &mut PlanBuilder, gone: &str) -> Result<(), Stall> {
    cx.reachable_target()?;
    let stranded = ProfilePods::of(cx, gone).waiting.into_iter();
    builder.evictions.extend(stranded.map(|pod| Step::Target(TargetStep::Evict(pod.id.clone()))));
    Ok(())
}

/// One pod until the successor has run one, then `maxUnavailable` of each workload.
fn next_to_go<'a>(cx: &Context<'_>, pods: &[&'a Pod], moved: &ProfilePods<'a>) -> Vec<&'a Pod> {
    let proven = !moved.placed.is_empty();
    let workload = |pod: &'a Pod| pod.controller.as_ref().filter(|_| proven);
    let (mut staying, stopping): (Vec<&Pod>, Vec<&Pod>) = pods.iter().partition(|pod| pod.deadline.is_none());
    let mut room = BTreeMap::<_, i32>::new();
    for pod in staying.iter().chain(&moved.placed).chain(&moved.waiting) {
        *room.entry(workload(pod)).or_default() += 1;
    }
    room.values_mut().for_each(|size| *size = if proven { resize::batch_size(cx, *size) } else { 1 });
    let mut take = |pod: &'a Pod| {
        let left = room.entry(workload(pod)).or_default();
        *left -= 1;
        *left >= 0
    };
    stopping.iter().chain(&moved.waiting).for_each(|pod| _ = take(pod));
    staying.sort_by_key(|pod| (!pod.blocked_by.is_empty(), &pod.id));
    staying.retain(|pod| take(pod));
    staying
}
