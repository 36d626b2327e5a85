//! What every kind of change does alike while it is in flight.

use super::attempt;
use crate::model::state::{Config, Failure, Phase, Rollout};
use crate::model::{Instance, Revision, tags};
use crate::plan::builder::Draft;
use crate::plan::desired::Goal;
use crate::plan::diff::{self, Assessment};
use crate::plan::gates::{self, Gates};
use crate::plan::{Context, Reason, Stall, Verdict, health, nodes, resize};

/// A change in flight, as one pass sees it.
pub struct Flight<'a> {
    pub cx: &'a Context<'a>,
    pub goal: &'a Goal<'a>,
    pub own: &'a [&'a Revision],
    /// The revision that carries the tag.
    pub revision: &'a Revision,
    pub rollout: Rollout,
}

impl<'a> Flight<'a> {
    pub fn now(&self) -> jiff::Timestamp {
        self.cx.request.now
    }

    pub fn note(&self, draft: &mut Draft, rollout: Rollout) {
        draft.remember(self.revision, [(tags::ROLLOUT, Some(rollout.to_string()))]);
    }

    pub fn enter(&self, draft: &mut Draft, phase: Phase) {
        self.note(draft, self.rollout.entering(phase, self.now()));
    }

    /// Ends the change. The settings that now run, if they are new, are recorded first, so that a kill forgets nothing.
    pub fn end(&self, draft: &mut Draft, config: Option<Config>) -> Verdict {
        let event = (&self.rollout.intent, self.rollout.started.as_second());
        let config = config.or_else(|| Config::of(self.revision)).map(|config| config.after(self.revision, &event));
        draft.remember(self.revision, [(tags::CONFIG, config.as_ref().map(Config::to_string))]);
        self.abandon(draft)
    }

    /// Forgets the change without counting it, which alone suits one that has done nothing yet.
    pub fn abandon(&self, draft: &mut Draft) -> Verdict {
        draft.remember(self.revision, [(tags::ROLLOUT, None), (tags::PREVIOUS, None)]);
        let reason = if self.rollout.phase == Phase::Back { Reason::RollingBack } else { Reason::RollingOut };
        Verdict::Working(reason, "ending the change".to_owned())
    }

    pub fn record_failure(&self, draft: &mut Draft, cause: String, rolled_back: bool) {
        let failure = Failure { attempt: attempt(self.cx, &self.rollout.intent), rolled_back, cause };
        draft.remember(self.revision, [(tags::FAILED, Some(failure.to_string()))]);
    }

    pub fn turn_back(&self, draft: &mut Draft, cause: Option<String>) -> Verdict {
        if let Some(cause) = cause.clone() {
            self.record_failure(draft, cause, true);
        }
        self.enter(draft, Phase::Back);
        Verdict::Working(
            Reason::RollingBack,
            cause.unwrap_or_else(|| "the spec no longer asks for this change".to_owned()),
        )
    }

    /// Compares the goal with the revision, and shows the result.
    pub fn assess(&self, draft: &mut Draft) -> Result<(Assessment<'a>, Gates<'a>), Stall> {
        let assessment = diff::assess(self.cx, self.goal, &[self.revision], self.revision)?;
        let gates = Gates::new(self.cx, &assessment.goal, self.revision, assessment.forces_upgrade);
        assessment.change.show(draft);
        draft.preview.id = Some(gates.id.clone());
        draft.preview.nodes = i32::try_from(assessment.change.outdated.len()).unwrap_or(i32::MAX);
        Ok((assessment, gates))
    }

    /// The goal, for a change that has not touched a machine yet and is still the one that passed the gates.
    pub fn confirm(&self, draft: &mut Draft) -> Option<Goal<'a>> {
        let (assessment, gates) = self.assess(draft).ok()?;
        let same = assessment.change.kind() == self.rollout.kind && assessment.goal.intent() == self.rollout.intent;
        (same && (!assessment.forces_upgrade || gates.approval().is_none())).then_some(assessment.goal)
    }

    /// The size to end at, if the spec or the autoscaler has raised it. A lower one waits for the end of the change.
    pub fn grow(&self, draft: &mut Draft, by_autoscaler: i32) -> Option<Verdict> {
        let (spec, size) = (self.goal.nodes.as_ref()?.spec.size, self.rollout.size);
        let asked = resize::wanted(spec, self.revision, size).desired;
        if asked.max(by_autoscaler) <= size {
            if asked == size {
                resize::record(draft, spec, self.revision);
            }
            return None;
        }
        self.note(draft, Rollout { size: asked.max(by_autoscaler), since: self.now(), ..self.rollout.clone() });
        nodes::hold(self.cx, draft, self.revision);
        Some(Verdict::Working(Reason::RollingOut, "the group has grown".to_owned()))
    }

    pub fn yield_place(&self, draft: &mut Draft) {
        if !self.rollout.yielded {
            self.note(draft, Rollout { yielded: true, since: self.now(), ..self.rollout.clone() });
        }
    }

    /// For a step that AWS may be refusing, of which the planner hears nothing.
    pub fn yield_if_stuck(&self, draft: &mut Draft) {
        let policy = &self.cx.request.policy.rollout;
        if self.cx.is_overdue(self.rollout.since, policy.drain_timeout) {
            self.yield_place(draft);
        }
    }

    /// A change that gave up its place finishes the drains that it began, and needs a place again for the next.
    pub fn regain_place(&self, draft: &mut Draft, draining: &[&Instance]) -> Option<Verdict> {
        if !self.rollout.yielded || draining.iter().any(|instance| self.is_busy(instance)) {
            return None;
        }
        nodes::hold(self.cx, draft, self.revision);
        gates::budget(self.cx, draft, self.revision).or_else(|| {
            self.note(draft, Rollout { yielded: false, since: self.now(), ..self.rollout.clone() });
            Some(Verdict::Working(Reason::RollingOut, "resuming the change".to_owned()))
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
    pub fn lateness<'i>(
        &self,
        draft: &mut Draft,
        revision: &Revision,
        new: impl IntoIterator<Item = &'i Instance>,
    ) -> Option<String> {
        let (cx, rollout, timeout) = (self.cx, &self.rollout, self.cx.request.policy.rollout.ready_timeout);
        let failure = health::launch_failure(revision);
        // Past the start, a launch may be asked for long after the last progress.
        let short = (failure.is_some() && rollout.phase == Phase::Proven).then(|| rollout.short.unwrap_or(self.now()));
        if short != rollout.short {
            self.note(draft, Rollout { short, ..rollout.clone() });
        }
        health::lateness(cx, revision, new, rollout.started).or_else(|| {
            let launched = revision.all_instances().filter_map(|instance| Some(instance.machine.as_ref()?.launched));
            let stuck = health::is_short(revision) && (failure.is_some() || rollout.phase == Phase::Start);
            (stuck && cx.is_overdue(launched.chain(short).fold(rollout.since, Ord::max), timeout))
                .then(|| failure.unwrap_or_else(|| format!("Auto Scaling launched no instance within {timeout:#}")))
        })
    }
}
