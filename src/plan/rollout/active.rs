//! A change in flight as one reconcile sees it, and the questions that every strategy asks of it.

use super::transition::{End, Next, Slot, Transition};
use crate::api::Size;
use crate::model::state::{BlueGreen, PlanId, RolloutRecord, RolloutState};
use crate::model::{Instance, Revision, capacity};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::DesiredState;
use crate::plan::diff::{self, DiffResult};
use crate::plan::gates::{self, Gates};
use crate::plan::nodes::Drained;
use crate::plan::renewal::repair;
use crate::plan::verify::AWAITING_WORKLOADS;
use crate::plan::{Context, GroupHealth, Reason, Stall, Wait, advice, health, nodes, quota};

/// What a change in flight has to go by. A rollback goes on under each of these.
#[derive(Clone, Copy)]
pub enum Course<'a> {
    Spec(&'a DesiredState<'a>),
    /// The spec is invalid or not granted, so the change goes no further.
    Refused(&'a Stall),
    /// drover is about to stop managing the group.
    LetGo,
}

#[derive(Clone, Copy)]
pub struct ActiveRollout<'a> {
    pub cx: &'a Context<'a>,
    pub course: Course<'a>,
    /// All of the object's revisions, those that are being deleted included.
    pub own: &'a [&'a Revision],
    /// The revision that carries the record.
    pub revision: &'a Revision,
    pub successor: Option<&'a Revision>,
    pub record: &'a RolloutRecord,
}

impl<'a> ActiveRollout<'a> {
    pub fn desired_state(&self) -> Option<&'a DesiredState<'a>> {
        match self.course {
            Course::Spec(desired_state) => Some(desired_state),
            Course::Refused(_) | Course::LetGo => None,
        }
    }

    /// The spec's sizes, which count even when AWS cannot provide another of its settings.
    pub fn spec_size(&self) -> Option<Size> {
        match self.course {
            Course::Spec(_) | Course::Refused(_) => quota::granted_size(self.cx),
            Course::LetGo if self.record.bounds.is_some() => None,
            Course::LetGo => quota::granted_size(self.cx).map(|spec| spec.bounds_only(self.record.size)),
        }
    }

    pub fn live_revisions(&self) -> impl Iterator<Item = &'a Revision> {
        [self.revision].into_iter().chain(self.successor)
    }

    /// Whether one group grows as the other shrinks.
    pub fn is_gradual(&self) -> bool {
        self.record.is_gradual
            && matches!(self.record.state, RolloutState::BlueGreen(state) if state != BlueGreen::Finalizing)
    }

    /// The id that the change started under. An older record has none, and then the spec must tell.
    pub fn plan_id(&self) -> Option<PlanId> {
        self.record.plan.clone().or_else(|| Some(Gates::new(self.cx, &self.comparison()?, self.revision).id))
    }

    pub fn is_aborted(&self) -> bool {
        let controls = &self.cx.request.controls;
        !controls.aborted.is_empty() && self.plan_id().is_some_and(|plan| controls.aborts(&plan))
    }

    /// Whether someone has promoted the present step.
    pub fn is_promoted(&self) -> bool {
        let controls = &self.cx.request.controls;
        !controls.promoted.is_empty() && self.plan_id().is_some_and(|plan| controls.promotes(&plan, self.record.step()))
    }

    pub fn abort_advice(&self) -> String {
        let advice = |plan| advice::abort(&self.cx.request.identity.object, &plan);
        self.plan_id().map_or("revert the spec".to_owned(), advice)
    }

    pub fn promotion_advice(&self) -> String {
        let advice =
            |plan| self.cx.request.controls.advice(&self.cx.request.identity.object, &plan, self.record.step());
        self.plan_id().map_or("correct the spec".to_owned(), advice)
    }

    /// The report for a change that waits for a person. Its groups serve between them.
    pub fn gated(&self, reason: Reason, message: String) -> GroupHealth {
        let ready: i32 = self.live_revisions().map(|revision| health::ready_capacity(self.cx, revision)).sum();
        let has_enough = self.spec_size().is_some_and(|spec| ready >= spec.min.max(1));
        // At zero, only the successor asks for a node.
        let lacks_node = self.successor.is_some_and(|it| health::may_have_lacked_nodes_too_long(self.cx, it));
        let serving = has_enough || (health::is_serving(self.cx, self.revision) && !lacks_node);
        GroupHealth::Gated { reason, message, serving }
    }

    /// How much of the revision's desired size drover has added. A record without the word is of a roll that release
    /// 0.1.0 began, or of a change that never surged.
    pub fn surge(&self) -> i32 {
        self.record.surge.unwrap_or_else(|| {
            let most = if self.revision.stored().previous.is_some() { self.max_surge() } else { 0 };
            (self.revision.sizes().desired - self.record.size).clamp(0, most.max(0))
        })
    }

    /// The surge to store in the `rollout` tag when the record's size is about to change.
    pub fn surge_to_store(&self) -> Option<i32> {
        (self.record.surge.is_some() || self.revision.stored().previous.is_some()).then(|| self.surge())
    }

    /// How many instances a roll may add. A group at zero may add its trial node.
    pub fn max_surge(&self) -> i32 {
        let size = self.record.size;
        match &self.cx.request.policy.renewal.repair {
            _ if size == 0 => 1,
            Some(policy) if self.record.state.is_repair() => {
                let ill = repair::illnesses(self.cx, self.revision);
                policy.most_at_once.of(capacity(ill.iter().map(|illness| illness.instance))).max(1)
            }
            // With the same settings there is nothing to go back to, so a new node must prove itself first.
            _ if self.record.state.is_renewal() => self.cx.request.policy.rollout.max_surge.of(size).max(1),
            _ => self.cx.request.policy.rollout.max_surge.of(size),
        }
    }

    /// Whether the change has made no progress for `readyTimeout`.
    pub fn is_past_ready_timeout(&self) -> bool {
        self.cx.is_overdue(self.record.progressed, self.cx.request.policy.rollout.ready_timeout)
    }

    /// The report for a change that waits for `what` to recover.
    pub fn awaiting_workloads(&self, what: &str) -> GroupHealth {
        self.progressing(format!("{AWAITING_WORKLOADS}: {what}"))
    }

    /// How many nodes are drained at once, where there are new nodes to take their pods.
    pub fn batch_size(&self) -> i32 {
        let size = self.record.size;
        if self.record.state.is_repair() {
            return self.max_surge();
        }
        self.cx.request.policy.rollout.max_surge.of(size).max(self.cx.max_unavailable(size))
    }

    pub fn progressing(&self, message: impl Into<String>) -> GroupHealth {
        let reason = match &self.record.state {
            state if state.is_rolling_back() => Reason::RollingBack,
            state if state.is_repair() => Reason::Repairing,
            _ => Reason::RollingOut,
        };
        GroupHealth::progressing(reason, message)
    }

    pub fn end(&self, end: End) -> Transition {
        Transition::stay(self.progressing(if self.record.state.is_rolling_back() {
            "finishing the rollback"
        } else {
            "finishing the change"
        }))
        .then(Next::End(end))
    }

    /// Stops the change where it is until it can go on. It keeps no cordon and no slot meanwhile.
    pub fn suspend(&self, builder: &mut PlanBuilder, health: GroupHealth) -> Transition {
        builder.nodes.uncordon(self.revision);
        Transition::stay(health).with_slot(Slot::Release)
    }

    /// How the revision differs from the spec, if there is a spec and that can be told.
    pub fn comparison(&self) -> Option<DiffResult<'a>> {
        diff::compare(self.cx, self.desired_state()?, self.revision).ok()
    }

    /// Compares the spec with the revision, and previews the result.
    pub fn compare(
        &self,
        builder: &mut PlanBuilder,
        desired_state: &DesiredState<'a>,
    ) -> Result<(DiffResult<'a>, Gates<'a>), Stall> {
        let result = diff::compare(self.cx, desired_state, self.revision)?;
        let gates = Gates::new(self.cx, &result, self.revision);
        result.diff.preview(builder);
        builder.preview_plan(&gates.id, result.diff.node_count());
        builder.preview_cause(gates.origin.cause);
        Ok((result, gates))
    }

    /// What to build, if the spec still asks for the very change that passed the gates.
    pub fn confirm(&self, builder: &mut PlanBuilder) -> Option<DesiredState<'a>> {
        let (result, gates) = self.compare(builder, self.desired_state()?).ok()?;
        let is_same = result.diff.kind() == self.record.state.disruption()
            && result.desired_state.target_hash() == self.record.target_hash;
        // The control plane may have been upgraded since the change started.
        let needs_approval = result.needs_approval() && gates.approval().is_pending();
        (is_same && !needs_approval).then_some(result.desired_state)
    }

    /// Why the change has failed, if it is over and the group still differs from the spec that it was made for. Without
    /// this the same change would start again, for ever.
    pub fn lasting_difference(&self) -> Option<String> {
        let result = self.comparison()?;
        if result.caution.is_some() || result.desired_state.target_hash() != self.record.target_hash {
            return None;
        }
        let fields = result.diff.fields()?;
        Some(format!("{} was built from the spec and still differs from it in {fields}", self.revision.name))
    }

    /// Reports on a drain. A change that released its slot needs one again when it is the next node's turn.
    pub fn after_drain(&self, builder: &mut PlanBuilder, drained: &Drained<'_>, health: GroupHealth) -> Transition {
        if !drained.could_begin || self.cx.is_change_failing() {
            return Transition::stay(health);
        }
        match gates::slot(self.cx, builder, self.revision) {
            Wait::Done => Transition::rolling_out("resuming the change").with_slot(Slot::Reacquire),
            Wait::Pending(_) if drained.report.is_some() || !drained.finished.is_empty() => Transition::stay(health),
            Wait::Pending(gated) => self.suspend(builder, gated),
        }
    }

    /// On Fargate each eviction is a drain of its own, so a change that released its slot needs one for the next.
    pub fn reacquire_slot_to_evict(
        &self,
        builder: &mut PlanBuilder,
        drain: impl Fn(&mut PlanBuilder) -> Result<Wait, Stall>,
    ) -> Result<Wait<Transition>, Stall> {
        let mut trial = PlanBuilder::default();
        let needs_slot = self.record.slot_released && (!drain(&mut trial)?.is_pending() || trial.steps.evicts());
        Ok(if needs_slot { self.reacquire_slot(builder, &[]) } else { Wait::Done })
    }

    /// A change that released its slot finishes the drains that it began, and needs a slot again to begin another.
    pub fn reacquire_slot(&self, builder: &mut PlanBuilder, instances: &[&Instance]) -> Wait<Transition> {
        let is_finishing = instances.iter().any(|instance| nodes::is_drain_unfinished(self.cx, instance));
        if !self.record.slot_released || is_finishing || self.cx.is_change_failing() {
            return Wait::Done;
        }
        Wait::Pending(match gates::slot(self.cx, builder, self.revision) {
            Wait::Pending(health) => self.suspend(builder, health),
            Wait::Done => Transition::rolling_out("resuming the change").with_slot(Slot::Reacquire),
        })
    }
}
