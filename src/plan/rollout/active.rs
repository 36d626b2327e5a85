//! What every kind of change does alike while it is in flight.

use super::retry_key;
use crate::model::state::{AppliedConfig, FailedRollout, Phase, RolloutRecord};
use crate::model::{Instance, Revision, tags};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::DesiredState;
use crate::plan::diff::{self, DiffResult};
use crate::plan::gates::{self, Gates};
use crate::plan::{Context, GroupHealth, Reason, Stall, health, nodes, resize};

/// A change in flight, as one pass sees it.
pub struct ActiveRollout<'a> {
    pub cx: &'a Context<'a>,
    pub desired_state: &'a DesiredState<'a>,
    pub own: &'a [&'a Revision],
    /// The revision that carries the tag.
    pub revision: &'a Revision,
    pub rollout: RolloutRecord,
}

impl<'a> ActiveRollout<'a> {
    pub fn now(&self) -> jiff::Timestamp {
        self.cx.request.now
    }

    pub fn note(&self, builder: &mut PlanBuilder, rollout: RolloutRecord) {
        builder.set_state_tags(self.revision, [(tags::ROLLOUT, Some(rollout.to_string()))]);
    }

    pub fn enter(&self, builder: &mut PlanBuilder, phase: Phase) {
        self.note(builder, self.rollout.entering(phase, self.now()));
    }

    /// Ends the change. The settings that now run, if they are new, are recorded first, so that a kill forgets nothing.
    pub fn end(&self, builder: &mut PlanBuilder, config: Option<AppliedConfig>) -> GroupHealth {
        let event = (&self.rollout.target_hash, self.rollout.started.as_second());
        let config =
            config.or_else(|| AppliedConfig::of(self.revision)).map(|config| config.after(self.revision, &event));
        builder.set_state_tags(self.revision, [(tags::CONFIG, config.as_ref().map(AppliedConfig::to_string))]);
        self.abandon(builder)
    }

    /// Forgets the change without counting it, which alone suits one that has done nothing yet.
    pub fn abandon(&self, builder: &mut PlanBuilder) -> GroupHealth {
        builder.set_state_tags(self.revision, [(tags::ROLLOUT, None), (tags::PREVIOUS, None)]);
        let reason = if self.rollout.phase == Phase::Back { Reason::RollingBack } else { Reason::RollingOut };
        GroupHealth::Progressing(reason, "ending the change".to_owned())
    }

    pub fn record_failure(&self, builder: &mut PlanBuilder, cause: String, rolled_back: bool) {
        let failure = FailedRollout { retry_key: retry_key(self.cx, &self.rollout.target_hash), rolled_back, cause };
        builder.set_state_tags(self.revision, [(tags::FAILED, Some(failure.to_string()))]);
    }

    pub fn roll_back(&self, builder: &mut PlanBuilder, cause: Option<String>) -> GroupHealth {
        if let Some(cause) = cause.clone() {
            self.record_failure(builder, cause, true);
        }
        self.enter(builder, Phase::Back);
        GroupHealth::Progressing(
            Reason::RollingBack,
            cause.unwrap_or_else(|| "the spec no longer asks for this change".to_owned()),
        )
    }

    /// Compares the goal with the revision, and shows the result.
    pub fn compare(&self, builder: &mut PlanBuilder) -> Result<(DiffResult<'a>, Gates<'a>), Stall> {
        let result = diff::compare(self.cx, self.desired_state, &[self.revision], self.revision)?;
        let gates = Gates::new(self.cx, &result.desired_state, self.revision, result.forces_upgrade);
        result.diff.show(builder);
        builder.preview.id = Some(gates.id.clone());
        builder.preview.nodes = i32::try_from(result.diff.outdated.len()).unwrap_or(i32::MAX);
        Ok((result, gates))
    }

    /// The goal, for a change that has not touched a machine yet and is still the one that passed the gates.
    pub fn confirm(&self, builder: &mut PlanBuilder) -> Option<DesiredState<'a>> {
        let (result, gates) = self.compare(builder).ok()?;
        let same =
            result.diff.kind() == self.rollout.kind && result.desired_state.target_hash() == self.rollout.target_hash;
        (same && (!result.forces_upgrade || gates.approval().is_none())).then_some(result.desired_state)
    }

    /// The size to end at, if the spec or the autoscaler has raised it. A lower one waits for the end of the change.
    pub fn grow(&self, builder: &mut PlanBuilder, by_autoscaler: i32) -> Option<GroupHealth> {
        let (spec, size) = (self.desired_state.nodes.as_ref()?.spec.size, self.rollout.size);
        let asked = resize::wanted(spec, self.revision, size).desired;
        if asked.max(by_autoscaler) <= size {
            if asked == size {
                resize::record(builder, spec, self.revision);
            }
            return None;
        }
        self.note(builder, RolloutRecord { size: asked.max(by_autoscaler), since: self.now(), ..self.rollout.clone() });
        nodes::hold(self.cx, builder, self.revision);
        Some(GroupHealth::Progressing(Reason::RollingOut, "the group has grown".to_owned()))
    }

    pub fn release_slot(&self, builder: &mut PlanBuilder) {
        if !self.rollout.slot_released {
            self.note(builder, RolloutRecord { slot_released: true, since: self.now(), ..self.rollout.clone() });
        }
    }

    /// For a step that AWS may be refusing, of which the planner hears nothing.
    pub fn release_slot_if_stuck(&self, builder: &mut PlanBuilder) {
        let policy = &self.cx.request.policy.rollout;
        if self.cx.is_overdue(self.rollout.since, policy.drain_timeout) {
            self.release_slot(builder);
        }
    }

    /// A change that gave up its place finishes the drains that it began, and needs a place again for the next.
    pub fn reacquire_slot(&self, builder: &mut PlanBuilder, draining: &[&Instance]) -> Option<GroupHealth> {
        if !self.rollout.slot_released || draining.iter().any(|instance| self.is_busy(instance)) {
            return None;
        }
        nodes::hold(self.cx, builder, self.revision);
        gates::budget(self.cx, builder, self.revision).or_else(|| {
            self.note(builder, RolloutRecord { slot_released: false, since: self.now(), ..self.rollout.clone() });
            Some(GroupHealth::Progressing(Reason::RollingOut, "resuming the change".to_owned()))
        })
    }

    pub fn is_busy(&self, instance: &Instance) -> bool {
        nodes::is_started(self.cx, instance) && nodes::is_unfinished(self.cx, instance)
    }

    /// How many nodes are drained at once, where there are new ones to take their pods.
    pub fn batch(&self) -> i32 {
        let size = self.rollout.size;
        self.cx.request.policy.rollout.max_surge.of(size).max(resize::batch_size(self.cx, size))
    }

    /// Why new capacity has missed `readyTimeout`, if it has.
    pub fn ready_timeout_cause<'i>(
        &self,
        builder: &mut PlanBuilder,
        revision: &Revision,
        new: impl IntoIterator<Item = &'i Instance>,
    ) -> Option<String> {
        let (cx, rollout, timeout) = (self.cx, &self.rollout, self.cx.request.policy.rollout.ready_timeout);
        let failure = health::launch_failure(revision);
        // Past the start, a launch may be asked for long after the last progress.
        let short = (failure.is_some() && rollout.phase == Phase::Proven).then(|| rollout.short.unwrap_or(self.now()));
        if short != rollout.short {
            self.note(builder, RolloutRecord { short, ..rollout.clone() });
        }
        health::ready_timeout_cause(cx, revision, new, rollout.started).or_else(|| {
            let launched = revision.all_instances().filter_map(|instance| Some(instance.ec2.as_ref()?.launched));
            let stuck = health::is_short(revision) && (failure.is_some() || rollout.phase == Phase::Start);
            (stuck && cx.is_overdue(launched.chain(short).fold(rollout.since, Ord::max), timeout))
                .then(|| failure.unwrap_or_else(|| format!("Auto Scaling launched no instance within {timeout:#}")))
        })
    }
}
