//! Changes that take more than one pass. The `rollout` tag is written first and removed last, and says where one stands.

mod evict;
mod managed;
mod replace;
mod self_managed;

pub use self::replace::abandoned_profile;
use super::compare::{self, Assessment};
use super::digest::digest;
use super::draft::{Draft, action};
use super::gate::{self, Gates};
use super::goal::{Goal, Source};
use super::record::{Failure, Phase, Previous, Rollout};
use super::world::{Instance, Revision, State};
use super::{Context, Reason, Stall, Verdict, drain, health, sizing, tags};
use crate::api::Disruption;

/// A change in flight, as one pass sees it.
struct Flight<'a> {
    cx: &'a Context<'a>,
    goal: &'a Goal<'a>,
    own: &'a [&'a Revision],
    /// The revision that carries the tag.
    revision: &'a Revision,
    rollout: Rollout,
}

/// Takes a place in the fleet's budget, once every gate is open. Nothing else happens in that pass.
pub fn start(
    cx: &Context<'_>,
    draft: &mut Draft,
    gates: &Gates<'_>,
    goal: &Goal<'_>,
    kind: Disruption,
) -> Result<Verdict, Stall> {
    let revision = gates.revision;
    if let Some(failure) = Failure::of(revision).filter(|failure| failure.attempt == attempt(cx, &goal.intent())) {
        let (reason, what) = if failure.rolled_back {
            (Reason::RolledBack, "was rolled back")
        } else {
            (Reason::RolloutFailed, "failed")
        };
        let message = format!("the change {what}: {}; edit the spec, or run `drover roll` to try again", failure.cause);
        return Err(Stall::new(reason, message));
    }
    if !revision.takes_updates() && revision.state != State::CreateFailed {
        return Ok(Verdict::Working(
            Reason::Updating,
            format!("the change waits until EKS is done with {}", revision.name),
        ));
    }
    if let Some(verdict) = gates.all(draft) {
        return Ok(verdict);
    }
    cx.reachable_target()?;
    let intent = if kind == Disruption::Evict { evict::intent(goal) } else { goal.intent() };
    let rollout = Rollout::starting(kind, intent, revision.sizes().desired, cx.request.now);
    let rolls_here = kind == Disruption::Roll && revision.managed().is_none();
    let previous =
        Previous::launched_by(cx.cloud, revision).filter(|_| rolls_here).map(|previous| previous.to_string());
    draft.remember(revision, [(tags::ROLLOUT, Some(rollout.to_string())), (tags::PREVIOUS, previous)]);
    if kind != Disruption::Evict {
        draft.remember(revision, [(tags::FAILED, None)]);
    }
    echo_roll_request(draft, goal, revision);
    Ok(Verdict::Working(Reason::RollingOut, format!("starting plan {}", gates.id)))
}

/// A GitOps tool may remove the annotation before the roll is over.
fn echo_roll_request(draft: &mut Draft, goal: &Goal<'_>, revision: &Revision) {
    if goal.nodes.as_ref().is_some_and(|nodes| matches!(nodes.source, Source::Generated(_))) {
        draft.remember(revision, [(tags::ROLL, goal.roll.clone())]);
    }
}

/// A longer timeout or another strategy is reason to try a failed change again.
fn attempt(cx: &Context<'_>, intent: &str) -> String {
    let policy = &cx.request.policy.rollout;
    digest(&(intent, policy.ready_timeout.as_secs(), policy.strategy, policy.on_drain_timeout), 8)
}

/// For the oldest live revision, when it has a successor or a `rollout` tag.
pub fn advance(
    cx: &Context<'_>,
    draft: &mut Draft,
    goal: &Goal<'_>,
    own: &[&Revision],
    revision: &Revision,
) -> Result<Verdict, Stall> {
    let successor = own.iter().copied().rfind(|other| !other.is_going() && other.name != revision.name);
    let rollout = match Rollout::of(&revision.tags) {
        Some(rollout)
            if successor.is_none() || (rollout.kind == Disruption::Replace && rollout.phase != Phase::Successor) =>
        {
            rollout
        }
        _ => return Ok(replace::resume(cx, draft, goal, revision, successor)),
    };
    let flight = Flight { cx, goal, own, revision, rollout };
    let verdict = match flight.rollout.kind {
        Disruption::Evict => evict::advance(&flight, draft),
        Disruption::Replace => replace::advance(&flight, draft, successor),
        _ if revision.managed().is_some() => managed::advance(&flight, draft),
        _ => self_managed::advance(&flight, draft),
    };
    if draft.preview.disruption < flight.rollout.kind && flight.rollout.phase != Phase::Successor {
        let verb = if flight.rollout.phase == Phase::Back { "Restore" } else { "Finish" };
        draft.show(action(verb, &revision.name, flight.rollout.kind));
    }
    if let Ok(Verdict::Stalled(Stall { reason: Reason::DrainBlocked | Reason::PodsUnschedulable, .. })) = &verdict {
        flight.yield_place(draft);
    } else if verdict.is_err() {
        flight.yield_if_stuck(draft);
    }
    verdict
}

impl<'a> Flight<'a> {
    fn now(&self) -> jiff::Timestamp {
        self.cx.request.now
    }

    fn note(&self, draft: &mut Draft, rollout: Rollout) {
        draft.remember(self.revision, [(tags::ROLLOUT, Some(rollout.to_string()))]);
    }

    fn enter(&self, draft: &mut Draft, phase: Phase) {
        self.note(draft, self.rollout.entering(phase, self.now()));
    }

    /// Ends the change. The settings that now run are recorded first, so that a kill forgets nothing.
    fn end(&self, draft: &mut Draft, config: Option<String>) -> Verdict {
        draft.remember(self.revision, [(tags::CONFIG, config)]);
        draft.remember(self.revision, [(tags::ROLLOUT, None), (tags::PREVIOUS, None)]);
        let reason = if self.rollout.phase == Phase::Back { Reason::RollingBack } else { Reason::RollingOut };
        Verdict::Working(reason, "ending the change".to_owned())
    }

    /// Ends a change that has done nothing yet.
    fn abandon(&self, draft: &mut Draft) -> Verdict {
        self.end(draft, self.revision.tags.get(tags::CONFIG).cloned())
    }

    fn record_failure(&self, draft: &mut Draft, cause: String, rolled_back: bool) {
        let failure = Failure { attempt: attempt(self.cx, &self.rollout.intent), rolled_back, cause };
        draft.remember(self.revision, [(tags::FAILED, Some(failure.to_string()))]);
    }

    fn turn_back(&self, draft: &mut Draft, cause: Option<String>) -> Verdict {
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
    fn assess(&self, draft: &mut Draft) -> Result<(Assessment<'a>, Gates<'a>), Stall> {
        let assessment = compare::assess(self.cx, self.goal, &[self.revision], self.revision)?;
        let gates = Gates::new(self.cx, &assessment.goal, self.revision, assessment.forces_upgrade);
        assessment.change.show(draft);
        draft.preview.id = Some(gates.id.clone());
        draft.preview.nodes = i32::try_from(assessment.change.outdated.len()).unwrap_or(i32::MAX);
        Ok((assessment, gates))
    }

    /// The goal, for a change that has not touched a machine yet and is still the one that passed the gates.
    fn confirm(&self, draft: &mut Draft) -> Option<Goal<'a>> {
        let (assessment, gates) = self.assess(draft).ok()?;
        let same = assessment.change.kind() == self.rollout.kind && assessment.goal.intent() == self.rollout.intent;
        (same && (!assessment.forces_upgrade || gates.approval().is_none())).then_some(assessment.goal)
    }

    /// The size to end at, if the spec or the autoscaler has raised it. A lower one waits for the end of the change.
    fn grow(&self, draft: &mut Draft, by_autoscaler: i32) -> Option<Verdict> {
        let (spec, size) = (self.goal.nodes.as_ref()?.spec.size, self.rollout.size);
        let asked = sizing::wanted(spec, self.revision, size).desired;
        if asked.max(by_autoscaler) <= size {
            if asked == size {
                sizing::record(draft, spec, self.revision);
            }
            return None;
        }
        self.note(draft, Rollout { size: asked.max(by_autoscaler), since: self.now(), ..self.rollout.clone() });
        drain::hold(self.cx, draft, self.revision);
        Some(Verdict::Working(Reason::RollingOut, "the group has grown".to_owned()))
    }

    fn yield_place(&self, draft: &mut Draft) {
        if !self.rollout.yielded {
            self.note(draft, Rollout { yielded: true, since: self.now(), ..self.rollout.clone() });
        }
    }

    /// For a step that AWS may be refusing, of which the planner hears nothing.
    fn yield_if_stuck(&self, draft: &mut Draft) {
        let policy = &self.cx.request.policy.rollout;
        if self.cx.is_overdue(self.rollout.since, policy.drain_timeout) {
            self.yield_place(draft);
        }
    }

    /// A change that gave up its place finishes the drains that it began, and needs a place again for the next.
    fn regain_place(&self, draft: &mut Draft, draining: &[&Instance]) -> Option<Verdict> {
        if !self.rollout.yielded || draining.iter().any(|instance| self.is_busy(instance)) {
            return None;
        }
        drain::hold(self.cx, draft, self.revision);
        gate::budget(self.cx, draft, self.revision).or_else(|| {
            self.note(draft, Rollout { yielded: false, since: self.now(), ..self.rollout.clone() });
            Some(Verdict::Working(Reason::RollingOut, "resuming the change".to_owned()))
        })
    }

    fn is_busy(&self, instance: &Instance) -> bool {
        drain::is_started(self.cx, instance) && drain::is_unfinished(self.cx, instance)
    }

    /// How many nodes are drained at once, where there are new ones to take their pods.
    fn batch(&self) -> i32 {
        let size = self.rollout.size;
        self.cx.request.policy.rollout.max_surge.of(size).max(sizing::batch_size(self.cx, size))
    }

    /// Why new capacity has missed `readyTimeout`, if it has.
    fn lateness<'i>(&self, revision: &Revision, new: impl IntoIterator<Item = &'i Instance>) -> Option<String> {
        let (cx, timeout) = (self.cx, self.cx.request.policy.rollout.ready_timeout);
        health::lateness(cx, revision, new, self.rollout.started).or_else(|| {
            let launched = revision.all_instances().filter_map(|instance| Some(instance.machine.as_ref()?.launched));
            let failure = health::launch_failure(revision);
            let stuck = health::is_short(revision) && (failure.is_some() || self.rollout.phase == Phase::Start);
            (stuck && cx.is_overdue(launched.fold(self.rollout.since, Ord::max), timeout))
                .then(|| failure.unwrap_or_else(|| format!("Auto Scaling launched no instance within {timeout:#}")))
        })
    }
}
