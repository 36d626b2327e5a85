//! A change in flight as one reconcile sees it, and the questions that every strategy asks of it.

use super::transition::{End, Next, Slot, Transition};
use crate::model::state::RolloutRecord;
use crate::model::{Instance, Revision};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::DesiredState;
use crate::plan::diff::{self, DiffResult};
use crate::plan::gates::{self, Gates};
use crate::plan::{Context, GroupHealth, Reason, Stall, Wait, nodes, resize};

#[derive(Clone, Copy)]
pub struct ActiveRollout<'a> {
    pub cx: &'a Context<'a>,
    pub desired_state: &'a DesiredState<'a>,
    /// All of the object's revisions, those that are being deleted included.
    pub own: &'a [&'a Revision],
    /// The revision that carries the record.
    pub revision: &'a Revision,
    pub successor: Option<&'a Revision>,
    pub record: &'a RolloutRecord,
}

impl<'a> ActiveRollout<'a> {
    /// `RollingBack` during a rollback, and `RollingOut` otherwise.
    pub fn progressing(&self, message: impl Into<String>) -> GroupHealth {
        let reason = if self.record.state.is_rolling_back() { Reason::RollingBack } else { Reason::RollingOut };
        GroupHealth::progressing(reason, message)
    }

    pub fn end(&self, end: End) -> Transition {
        Transition::stay(self.progressing("ending the change")).then(Next::End(end))
    }

    /// Compares the spec with the revision, and previews the result.
    pub fn compare(&self, builder: &mut PlanBuilder) -> Result<(DiffResult<'a>, Gates<'a>), Stall> {
        let result = diff::compare(self.cx, self.desired_state, self.revision)?;
        let gates = Gates::new(self.cx, &result.desired_state, self.revision, result.forces_upgrade);
        result.diff.preview(builder);
        builder.preview_plan(&gates.id, result.diff.node_count());
        Ok((result, gates))
    }

    /// What to build, if the spec still asks for the very change that passed the gates.
    pub fn confirm(&self, builder: &mut PlanBuilder) -> Option<DesiredState<'a>> {
        let (result, gates) = self.compare(builder).ok()?;
        let is_same = result.diff.kind() == self.record.state.disruption()
            && result.desired_state.target_hash() == self.record.target_hash;
        // The control plane may have been upgraded since the change started.
        let needs_approval = result.forces_upgrade && gates.approval().is_pending();
        (is_same && !needs_approval).then_some(result.desired_state)
    }

    /// Raises the size to end at, if the spec or the autoscaler asks for more. A lower size waits for the change to end.
    pub fn follow_growth(&self, builder: &mut PlanBuilder, by_autoscaler: Option<i32>) -> Wait<Transition> {
        let Some(nodes) = &self.desired_state.nodes else { return Wait::Done };
        let (spec, size) = (nodes.spec.size, self.record.size);
        let by_spec = resize::wanted(spec, self.revision, size).desired;
        let asked = by_spec.max(by_autoscaler.unwrap_or(0));
        if asked > size {
            return Wait::Pending(Transition::rolling_out("the group has grown").then(Next::Grow(asked)));
        }
        if by_spec == size {
            resize::store_applied_desired(builder, spec, self.revision);
        }
        Wait::Done
    }

    /// A change that released its slot finishes the drains that it began, and needs a slot again to begin another.
    pub fn reacquire_slot(&self, builder: &mut PlanBuilder, instances: &[&Instance]) -> Wait<Transition> {
        if !self.record.slot_released || instances.iter().any(|instance| nodes::is_drain_unfinished(self.cx, instance))
        {
            return Wait::Done;
        }
        Wait::Pending(match gates::slot(self.cx, builder, self.revision) {
            Wait::Pending(health) => Transition::stay(health),
            Wait::Done => Transition::rolling_out("resuming the change").with_slot(Slot::Reacquire),
        })
    }

    /// How many nodes are drained at once, where there are new nodes to take their pods.
    pub fn batch_size(&self) -> i32 {
        let size = self.record.size;
        self.cx.request.policy.rollout.max_surge.of(size).max(self.cx.max_unavailable(size))
    }
}
