//! What a disruption waits for: approval, a window, a quiet spec and a place in the fleet's budget.

use std::collections::BTreeMap;

use super::builder::Draft;
use super::desired::Goal;
use super::{Context, Reason, Verdict, health};
use crate::api::{APPROVE_ANNOTATION, Approval};
use crate::model::digest::digest;
use crate::model::state::{Adoption, Rollout};
use crate::model::{Revision, State, Turn, list, tags};

const ID_LENGTH: usize = 12;

/// Names the whole way from a revision to the goal, so it holds while one part is done after another. The `config`
/// tag counts finished disruptions, which keeps an approval from being replayed.
pub fn plan_id(cx: &Context<'_>, goal: &Goal<'_>, revision: &Revision) -> String {
    let nodes = goal.nodes.as_ref().map(|nodes| {
        let size = nodes.spec.size;
        (nodes.image.pin().map(ToString::to_string), size.max, size.desired, size.enforce.then_some(size.initial))
    });
    let running = revision
        .managed()
        .map(|group| (&group.release_version, group.template.as_ref().and_then(|it| cx.cloud.pinned(it))));
    id_of(cx, revision, &(running, goal.intent(), nodes))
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
    pub fn new(cx: &'a Context<'a>, goal: &Goal<'_>, revision: &'a Revision, forces_upgrade: bool) -> Self {
        let unconfirmed = Adoption::of(revision).is_some_and(|adoption| adoption.unconfirmed);
        let upgrade = forces_upgrade
            .then_some("EKS creates groups only at the control plane's version, so it also upgrades the nodes");
        let caution = upgrade.or(unconfirmed.then_some("the spec differs from the adopted group"));
        Self { cx, revision, id: plan_id(cx, goal, revision), caution }
    }

    pub fn is_approved(&self) -> bool {
        let request = self.cx.request;
        request.approved_by_cluster.contains(&self.id)
            || (request.fleet.approval != Approval::Manual && request.approved.contains(&self.id))
    }

    pub fn approval(&self) -> Option<Verdict> {
        let (request, id) = (self.cx.request, &self.id);
        let by_cluster = request.fleet.approval == Approval::Manual;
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
    pub fn all(&self, draft: &mut Draft) -> Option<Verdict> {
        self.approval()
            .or_else(|| self.window(draft))
            .or_else(|| self.settling(draft))
            .or_else(|| budget(self.cx, draft, self.revision))
    }

    fn window(&self, draft: &mut Draft) -> Option<Verdict> {
        let (windows, now) = (&self.cx.request.fleet.windows, self.cx.request.now);
        if windows.is_empty() || windows.iter().any(|window| window.is_open(now)) {
            return None;
        }
        draft.wake_at(windows.iter().filter_map(|window| window.next_opening(now)).min());
        let schedules =
            windows.iter().map(|it| format!("\"{}\" {}", it.schedule, it.time_zone.as_deref().unwrap_or("UTC")));
        let message = format!("waiting for a window of the TargetCluster: {}", list(schedules).unwrap_or_default());
        Some(held(self.cx, self.revision, Reason::AwaitingWindow, message))
    }

    /// One commit arrives as several writes.
    fn settling(&self, draft: &mut Draft) -> Option<Verdict> {
        let request = self.cx.request;
        let since =
            request.last_plan.as_ref().filter(|(id, _)| *id == self.id).map_or(request.now, |(_, since)| *since);
        let settled = since.checked_add(request.settle).ok()?;
        (request.now < settled).then(|| {
            draft.wake_at(Some(settled));
            Verdict::Working(Reason::Settling, format!("plan {} starts once the spec has stopped changing", self.id))
        })
    }
}

/// Passes a revision that has a place already, or that may take one in this pass.
pub fn budget(cx: &Context<'_>, draft: &mut Draft, revision: &Revision) -> Option<Verdict> {
    if Rollout::of(&revision.tags).is_some_and(|rollout| !rollout.yielded) {
        return None;
    }
    let mut yielded_by_object = BTreeMap::new();
    for member in cx.cloud.fleet.iter().filter(|member| !cx.request.identity.owns(&member.tags)) {
        let (Some(rollout), Some(object)) = (Rollout::of(&member.tags), member.tags.get(tags::OBJECT)) else {
            continue;
        };
        let stuck = rollout.yielded || member.state == State::DeleteFailed || member.tags.contains_key(tags::RETAINED);
        *yielded_by_object.entry((object, member.tags.get(tags::OWNER))).or_insert(false) |= stuck;
    }
    let holders: Vec<_> =
        yielded_by_object.iter().filter(|(_, yielded)| !**yielded).map(|((object, _), _)| object).collect();
    let places = cx.request.fleet.max_groups;
    if holders.len() < usize::try_from(places).unwrap_or(0) {
        draft.turns.insert(Turn::Fleet);
        return None;
    }
    let behind = list(holders).map(|holders| format!(", and waits for {holders}")).unwrap_or_default();
    Some(held(
        cx,
        revision,
        Reason::AwaitingBudget,
        format!("the change needs a place in maxGroups ({places}){behind}"),
    ))
}

pub fn held(cx: &Context<'_>, revision: &Revision, reason: Reason, message: String) -> Verdict {
    Verdict::Held { reason, message, serving: health::is_serving(cx, revision) }
}
