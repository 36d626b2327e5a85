//! What a roll does when the spec is edited under it. A revert needs no gate, and any other edit is a new change.

use super::view::Roll;
use super::{ROLLING_BACK, SURGING};
use crate::api::Disruption;
use crate::model::state::{BlueGreen, Rolling, RolloutState};
use crate::plan::builder::PlanBuilder;
use crate::plan::rollout::transition::{Next, Slot, Transition};
use crate::plan::{GroupHealth, Stall, Wait};

/// What the edit asks for.
enum Edit {
    Revert,
    /// Its nodes could not launch.
    Invalid(Stall),
    /// The spec is still changing.
    Settling(GroupHealth),
    Gated(GroupHealth),
    /// It has passed the gates.
    Starts(Transition),
}

/// The transition that the edit causes, or `None` if the present state goes on regardless.
pub fn follow(roll: &Roll<'_>, builder: &mut PlanBuilder, state: Rolling) -> Result<Option<Transition>, Stall> {
    let roll_back = || Transition::roll_back(ROLLING_BACK, None);
    Ok(Some(match (classify(roll, builder), state) {
        (Edit::Starts(transition), _) => transition,
        (Edit::Revert | Edit::Invalid(_) | Edit::Settling(_) | Edit::Gated(_), Rolling::RollingBack) => {
            return Ok(None);
        }
        (Edit::Revert, Rolling::Surging | Rolling::Replacing { .. }) => roll_back(),
        (Edit::Settling(health), Rolling::Surging | Rolling::Replacing { .. }) => Transition::stay(health),
        // Settings that have not proved themselves must not stay in force while the edit waits.
        (Edit::Invalid(_) | Edit::Gated(_), Rolling::Surging) => roll_back(),
        (Edit::Invalid(stall), Rolling::Replacing { .. }) => return Err(stall),
        (Edit::Gated(health), Rolling::Replacing { .. }) => {
            builder.nodes.release(roll.active.revision);
            Transition::stay(health).with_slot(Slot::Release)
        }
    }))
}

fn classify(roll: &Roll<'_>, builder: &mut PlanBuilder) -> Edit {
    let (matcher, previous) = (roll.spec_matcher(), roll.previous);
    if matcher.matches_version(&previous.template, None)
        && previous.instance_types.iter().flatten().all(|name| matcher.allows_type(name))
    {
        return Edit::Revert;
    }
    let (result, gates) = match roll.active.compare(builder) {
        Ok(compared) => compared,
        Err(stall) => return Edit::Invalid(stall),
    };
    if let Err(stall) = result.desired_state.preflight(roll.active.cx) {
        return Edit::Invalid(stall);
    }
    match gates.all(builder) {
        Wait::Pending(health @ GroupHealth::Progressing(..)) => Edit::Settling(health),
        Wait::Pending(health) => Edit::Gated(health),
        Wait::Done => {
            let needs_successor = result.diff.kind() == Disruption::Replace;
            let state = if needs_successor { RolloutState::BlueGreen(BlueGreen::Provisioning) } else { SURGING };
            let next = Next::Restart { state, target_hash: result.desired_state.target_hash() };
            Edit::Starts(Transition::rolling_out(format!("starting plan {}", gates.id)).then(next))
        }
    }
}
