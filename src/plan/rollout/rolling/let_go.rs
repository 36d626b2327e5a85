//! Ends a roll in flight, because drover is about to stop managing the group. The new settings stay only if they have
//! proved themselves.

use super::ROLLING_BACK;
use super::view::Roll;
use crate::plan::builder::PlanBuilder;
use crate::plan::nodes::Purpose;
use crate::plan::rollout::active::ActiveRollout;
use crate::plan::rollout::transition::{End, Transition};
use crate::plan::rollout::{oversight, sizes, steps};
use crate::plan::verify::{self, Sides, Verdict};
use crate::plan::{Stall, Wait, resize};

pub fn step(roll: &Roll<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision, .. } = *roll.active;
    let (old, new) = roll.instances_before_and_since();
    let sides = Sides { old: &old, new: &new };
    if revision.stored().failed.is_some() || !steps::has_passed_first_node(roll.active, sides) {
        return Ok(Transition::roll_back(ROLLING_BACK, None));
    }
    if oversight::verifies(roll.active) {
        if !cx.has_given_up_on_cluster() {
            cx.reachable_target()?;
        }
        // A roll without surge records no workload.
        if roll.active.max_surge() > 0 && !verify::has_proof(cx, sides) {
            return Ok(Transition::roll_back(ROLLING_BACK, None));
        }
        let (verdict, _) = verify::review(cx, &mut PlanBuilder::default(), sides, true);
        match verdict.max(verify::review_inherited(cx, &new)) {
            Verdict::Failed(_) => return Ok(Transition::roll_back(ROLLING_BACK, None)),
            Verdict::Suspect(what) => return Ok(Transition::stay(roll.active.awaiting_workloads(&what))),
            Verdict::Healthy | Verdict::Waiting(_) | Verdict::Unscheduled(_) | Verdict::NoEvidence(_) => {}
        }
    }
    remove_surge(roll.active, builder)
}

/// Leaves old and new nodes side by side.
fn remove_surge(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision, record, .. } = *active;
    builder.nodes.release(revision);
    let to = sizes::bounds(active).around(record.size);
    if let Wait::Pending(health) = resize::shrink(cx, builder, revision, to, Purpose::Removal)?.progress {
        return Ok(Transition::stay(health));
    }
    builder.steps.resize(revision, to);
    Ok(active.end(End::Completed(None)))
}
