//! Brings in a new `NoExecute` taint, node by node.

use super::Flight;
use crate::model::digest::digest;
use crate::model::{capacity, tags};
use crate::plan::builder::Draft;
use crate::plan::desired::Goal;
use crate::plan::taints::{self, NoExecute};
use crate::plan::{Stall, Verdict, resize};

pub fn intent(goal: &Goal<'_>) -> String {
    digest(&taints::tag(goal.no_execute_taints()), 10)
}

pub fn advance(flight: &Flight<'_>, draft: &mut Draft) -> Result<Verdict, Stall> {
    let Flight { cx, goal, revision, rollout, .. } = flight;
    if intent(goal) != rollout.intent {
        return Ok(flight.end(draft, None));
    }
    let is_last = flight.assess(draft).map_or(true, |(assessment, _)| assessment.change.is_empty());
    NoExecute::of(cx, goal, revision).show(draft, revision);
    draft.preview.nodes = capacity(revision.instances());
    if let Some(nodes) = goal.nodes.as_ref().filter(|_| revision.takes_updates()) {
        resize::widen(draft, revision, resize::wanted(nodes.spec.size, revision, revision.sizes().desired));
    }

    cx.reachable_target()?;
    if let Some(verdict) = flight.regain_place(draft, &revision.instances().collect::<Vec<_>>()) {
        return Ok(verdict);
    }
    let wanted: Vec<_> = goal.no_execute_taints().collect();
    if let Some(verdict) = taints::spread(cx, draft, revision, &wanted)? {
        return Ok(verdict);
    }
    draft.remember(revision, [(tags::NO_EXECUTE, taints::tag(wanted))]);
    Ok(if is_last { flight.end(draft, None) } else { flight.abandon(draft) })
}
