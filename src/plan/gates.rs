//! What a disruption waits for: approval, a window, a quiet spec and a place in the fleet's budget.

use std::collections::BTreeMap;

use super::builder::PlanBuilder;
use super::desired::DesiredState;
use super::{Context, GroupHealth, Reason, health};
use crate::api::{APPROVE_ANNOTATION, Approval};
use crate::model::digest::digest;
use crate::model::state::{Adoption, RolloutRecord};
use crate::model::{ClusterLock, Revision, State, list, tags};

const ID_LENGTH: usize = 12;

/// Names the whole way from a revision to the goal, so it holds while one part is done after another. The `config`
/// tag counts finished disruptions, which keeps an approval from being replayed.
pub fn plan_id(cx: &Context<'_>, desired_state: &DesiredState<'_>, revision: &Revision) -> String {
    let nodes = desired_state.nodes.as_ref().map(|nodes| {
        let size = nodes.spec.size;
        (nodes.image.pin().map(ToString::to_string), size.max, size.desired, size.enforce.then_some(size.initial))
    });
    let running = revision
        .managed()
        .map(|group| (&group.release_version, group.template.as_ref().and_then(|it| cx.aws.pinned(it))));
    id_of(cx, revision, &(running, desired_state.target_hash(), nodes))
}

pub fn deletion_id(cx: &Context<'_>, revision: &Revision) -> String {
    id_of(cx, revision, &"delete")
}

fn id_of(cx: &Context<'_>, revision: &Revision, change: &impl serde::Serialize) -> String {
    let live = (&revision.name, revision.created.as_second(), revision.tags.get(tags::CONFIG));
    digest(&(cx.request.identity.ownership_tags(), live, change), ID_LENGTH)
}

/// The gates in front of one plan. Each gives the verdict with which it holds the plan, if it does.
pub struct Gates<'a> {
    pub cx: &'a Context<'a>,
    pub revision: &'a Revision,
    pub id: String,
    /// Why this plan needs approval whatever `approval` says.
    pub caution: Option<&'static str>,
}

impl<'a> Gates<'a> {
    pub fn new(
        cx: &'a Context<'a>,
        desired_state: &DesiredState<'_>,
        revision: &'a Revision,
        forces_upgrade: bool,
    ) -> Self {
        let unconfirmed = Adoption::of(revision).is_some_and(|adoption| adoption.unconfirmed);
        let upgrade = forces_upgrade
            .then_some("EKS creates groups only at the control plane's version, so it also upgrades the nodes");
        let caution = upgrade.or(unconfirmed.then_some("the spec differs from the adopted group"));
        Self { cx, revision, id: plan_id(cx, desired_state, revision), caution }
    }

    pub fn is_approved(&self) -> bool {
        let request = self.cx.request;
        request.approved_by_cluster.contains(&self.id)
            || (request.disruption.approval != Approval::Manual && request.approved.contains(&self.id))
    }

    pub fn approval(&self) -> Option<GroupHealth> {
        let (request, id) = (self.cx.request, &self.id);
        let by_cluster = request.disruption.approval == Approval::Manual;
        let needed = by_cluster || request.policy.rollout.approval == Approval::Manual || self.caution.is_some();
        (needed && !self.is_approved()).then(|| {
            let why = self.caution.map(|caution| format!(", since {caution}")).unwrap_or_default();
            let place = if by_cluster { "the TargetCluster" } else { "this object" };
            let message = format!(
                "plan {id} needs approval{why}; run `drover approve`, or put the id in the annotation {APPROVE_ANNOTATION} of {place}"
            );
            held(self.cx, self.revision, Reason::AwaitingApproval, message)
        })
    }

    /// Every gate, for the start of a change that evicts pods or replaces nodes.
    pub fn all(&self, builder: &mut PlanBuilder) -> Option<GroupHealth> {
        self.approval()
            .or_else(|| self.window(builder))
            .or_else(|| self.settling(builder))
            .or_else(|| budget(self.cx, builder, self.revision))
    }

    fn window(&self, builder: &mut PlanBuilder) -> Option<GroupHealth> {
        let (windows, now) = (&self.cx.request.disruption.windows, self.cx.request.now);
        if windows.is_empty() || windows.iter().any(|window| window.is_open(now)) {
            return None;
        }
        builder.wake_at(windows.iter().filter_map(|window| window.next_opening(now)).min());
        let schedules =
            windows.iter().map(|it| format!("\"{}\" {}", it.schedule, it.time_zone.as_deref().unwrap_or("UTC")));
        let message = format!("waiting for a window of the TargetCluster: {}", list(schedules).unwrap_or_default());
        Some(held(self.cx, self.revision, Reason::AwaitingWindow, message))
    }

    /// One commit arrives as several writes.
    fn settling(&self, builder: &mut PlanBuilder) -> Option<GroupHealth> {
        let request = self.cx.request;
        let since =
            request.last_plan.as_ref().filter(|(id, _)| *id == self.id).map_or(request.now, |(_, since)| *since);
        let settled = since.checked_add(request.settle).ok()?;
        (request.now < settled).then(|| {
            builder.wake_at(Some(settled));
            GroupHealth::Progressing(
                Reason::Settling,
                format!("plan {} starts once the spec has stopped changing", self.id),
            )
        })
    }
}

/// Passes a revision that has a place already, or that may take one in this pass.
pub fn budget(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision) -> Option<GroupHealth> {
    if RolloutRecord::of(&revision.tags).is_some_and(|rollout| !rollout.slot_released) {
        return None;
    }
    let mut yielded_by_object = BTreeMap::new();
    for peer in cx.aws.peers.iter().filter(|peer| !cx.request.identity.owns(&peer.tags)) {
        let (Some(rollout), Some(object)) = (RolloutRecord::of(&peer.tags), peer.tags.get(tags::OBJECT)) else {
            continue;
        };
        let stuck =
            rollout.slot_released || peer.state == State::DeleteFailed || peer.tags.contains_key(tags::RETAINED);
        *yielded_by_object.entry((object, peer.tags.get(tags::OWNER))).or_insert(false) |= stuck;
    }
    let holders: Vec<_> =
        yielded_by_object.iter().filter(|(_, slot_released)| !**slot_released).map(|((object, _), _)| object).collect();
    let slots = cx.request.disruption.max_groups;
    if holders.len() < usize::try_from(slots).unwrap_or(0) {
        builder.locks.insert(ClusterLock::Budget);
        return None;
    }
    let behind = list(holders).map(|holders| format!(", and waits for {holders}")).unwrap_or_default();
    Some(held(cx, revision, Reason::AwaitingBudget, format!("the change needs a place in maxGroups ({slots}){behind}")))
}

pub fn held(cx: &Context<'_>, revision: &Revision, reason: Reason, message: String) -> GroupHealth {
    GroupHealth::Gated { reason, message, serving: health::is_serving(cx, revision) }
}
