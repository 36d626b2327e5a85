//! Decides whether a change that drover carries out may go on, from its workloads' health, `rollout.steps`, a pause,
//! and a halt by another group's failure.

use super::active::ActiveRollout;
use super::transition::{Failure, Next, Slot, Transition};
use super::{blue_green, steps};
use crate::api::FailureAction;
use crate::plan::builder::PlanBuilder;
use crate::plan::controls::HALT_STEP;
use crate::plan::origin::Origin;
use crate::plan::verify::{self, Sides, Verdict, Verification};
use crate::plan::{GroupHealth, Reason, Stall, Wait, freeze, halt};

pub enum Decision {
    GoOn(Pace),
    /// No drain begins, and the nodes stay as they are.
    Hold(Transition),
    /// As `Hold`, but it lasts until a person acts. The old nodes are uncordoned, and growth goes to them.
    StandStill(Transition),
    RollBack(Failure),
}

/// How the next drains are carried out.
#[derive(Default)]
pub struct Pace {
    pub verification: Option<Verification>,
    /// Which workload the next node waits for.
    pub awaited: Option<GroupHealth>,
}

/// Where a change stands.
#[derive(Clone, Copy)]
pub struct Position<'a, 'b> {
    pub sides: Sides<'a, 'b>,
    /// The present step has replaced all of its nodes.
    pub has_reached_step: bool,
}

pub fn decide<'a>(active: &ActiveRollout<'a>, builder: &mut PlanBuilder, position: Position<'a, '_>) -> Decision {
    let (cx, sides) = (active.cx, position.sides);
    let (verifies, rolls_back, is_promoted) = (verifies(active), rolls_back_on_failure(active), active.is_promoted());
    if let Some(failed) = active.revision.stored().failed.as_ref().filter(|_| !active.record.state.is_renewal()) {
        return match (verifies, rolls_back) {
            (false, _) => Decision::Hold(Transition::rolling_out("resuming the change").then(Next::ForgetFailure)),
            (true, true) => Decision::RollBack(Failure::harmful(failed.cause.clone())),
            (true, false) => Decision::StandStill(unhealthy(active, &failed.cause)),
        };
    }

    let interruption = interruption(active, builder);
    let is_at_step =
        steps::current(active).is_some() && (position.has_reached_step || active.record.soaking_since.is_some());
    let has_moved_pods = steps::has_passed_first_node(active, sides);
    let (verdict, verification) = match active.successor {
        _ if !verifies => {
            verify::forget(builder, sides);
            (Verdict::Healthy, Verification::default())
        }
        Some(successor) if !successor.has_instances() => (
            verify::judge_starting(cx, &verify::starting_on_successor(cx, active.revision, successor)),
            Verification::default(),
        ),
        Some(_) | None => verify::review(cx, builder, sides, is_at_step || (interruption.is_some() && has_moved_pods)),
    };

    let awaited = match (verdict, interruption) {
        (Verdict::Failed(cause), _) if rolls_back => return Decision::RollBack(Failure::harmful(cause)),
        (Verdict::Failed(cause), _) => {
            return Decision::StandStill(unhealthy(active, &cause).then(Next::Fail(Failure::harmful(cause))));
        }
        (_, Some(transition)) => return Decision::StandStill(transition),
        (Verdict::NoEvidence(cause), None) if !is_promoted => return Decision::Hold(no_evidence(active, &cause)),
        (Verdict::NoEvidence(_), None) => {
            verify::forget_moved(builder, sides);
            None
        }
        (Verdict::Waiting(what) | Verdict::Unscheduled(what) | Verdict::Suspect(what), None) => {
            Some(active.awaiting_workloads(&what))
        }
        (Verdict::Healthy, None) => None,
    };
    if is_at_step && let Wait::Pending(transition) = steps::hold(active, builder, sides, awaited.as_ref()) {
        return Decision::Hold(transition);
    }
    Decision::GoOn(Pace { verification: verifies.then_some(verification), awaited })
}

/// Where a failure waits for a person, their promotion accepts the rest of the step.
pub fn verifies(active: &ActiveRollout<'_>) -> bool {
    active.cx.request.policy.rollout.verify.is_on() && (!active.is_promoted() || rolls_back_on_failure(active))
}

fn rolls_back_on_failure(active: &ActiveRollout<'_>) -> bool {
    active.cx.request.policy.rollout.verify.on_failure == FailureAction::RollBack && blue_green::can_roll_back(active)
}

/// Whether a pause, a halt or a failure keeps the change where it is.
pub fn stands_still(active: &ActiveRollout<'_>) -> bool {
    let has_failed = active.revision.stored().failed.is_some();
    !active.record.state.is_rolling_back()
        && (has_failed || interruption(active, &mut PlanBuilder::default()).is_some())
}

/// The report for a change that is paused, frozen or halted. A halt stops no timeout, so that a halted change still
/// rolls back if it has broken a workload itself.
pub fn interruption(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Option<Transition> {
    if active.record.state.is_repair() {
        return None;
    }
    let is_edit = !active.record.state.is_renewal();
    let hold = if is_edit { freeze::of_edit(active.cx) } else { freeze::pause_or_freeze(active.cx) };
    let health = match hold {
        Some((reason, message)) => {
            builder.set_paused();
            active.gated(reason, message)
        }
        None => active.gated(Reason::Halted, halted(active)?),
    };
    Some(Transition::stay(health).with_slot(Slot::Release))
}

pub fn halted(active: &ActiveRollout<'_>) -> Option<String> {
    let cx = active.cx;
    if active.record.state.is_renewal() || cx.aws.peers.iter().all(|peer| peer.tags.state().failed.is_none()) {
        return None;
    }
    let plan = active.plan_id()?;
    if cx.request.controls.promotes(&plan, HALT_STEP) || active.is_promoted() {
        return None;
    }
    halt::message(cx, &Origin::of(&active.comparison()?), &plan)
}

pub fn unhealthy(active: &ActiveRollout<'_>, cause: &str) -> Transition {
    let abort = active.abort_advice();
    let message = format!("{cause}; to roll the change back, {abort}; to accept it, {}", active.promotion_advice());
    Transition::stalled(Stall::new(Reason::WorkloadsUnhealthy, message))
}

pub fn no_evidence(active: &ActiveRollout<'_>, cause: &str) -> Transition {
    let advice = active.promotion_advice();
    let message = format!(
        "{cause}; the change continues once the check gives a value; to skip the check for this step, {advice}"
    );
    Transition::stay(active.gated(Reason::Paused, message)).with_slot(Slot::ReleaseIfStuck)
}
