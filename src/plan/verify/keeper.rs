//! An old node can end before its workloads have recovered. A new node then keeps its record, so they are still judged.

use super::judge::Judge;
use super::{Baseline, Baselines, MOVED, Verdict};
use crate::model::{Instance, Revision};
use crate::plan::builder::PlanBuilder;
use crate::plan::{Context, nodes};

/// Copies a record to the oldest new node that is Ready. Says whether that has it already.
pub fn keep(cx: &Context<'_>, builder: &mut PlanBuilder, moved: &Baselines, new: &[&Instance]) -> bool {
    let ready = new.iter().filter(|instance| cx.is_ready(instance));
    let Some(keeper) = ready.min_by_key(|instance| (instance.launched(), &instance.id)) else { return false };
    let mut kept = Baselines::of(cx, keeper, MOVED).unwrap_or_default();
    if moved.workloads.iter().all(|baseline| kept.has(&baseline.workload)) {
        return true;
    }
    // Their pods may be able to start only from now on, so `verify.timeout` starts again.
    moved.workloads.iter().for_each(|baseline| kept.replace(&Baseline { at: cx.request.now, ..baseline.clone() }));
    builder.nodes.annotate(keeper, MOVED, kept.text(cx));
    false
}

/// Keeps the record of a drained node that Auto Scaling is terminating. Says whether a copy has yet to be stored.
pub fn keep_for_terminating(cx: &Context<'_>, builder: &mut PlanBuilder) -> bool {
    let terminating = cx.live_revisions().flat_map(Revision::all_instances).filter(|it| it.lifecycle.is_leaving());
    let records: Vec<_> = terminating.filter_map(|instance| Baselines::of(cx, instance, MOVED)).collect();
    if records.is_empty() {
        return false;
    }
    let mut new = nodes::launched_by_change(cx);
    new.retain(|instance| cx.is_ready(instance));
    if new.is_empty() {
        return false;
    }
    let judge = Judge::new(cx, &new);
    let is_unrecovered = |baseline: &Baseline| judge.verdict(baseline, Some(baseline.at)) != Verdict::Healthy;
    records.iter().any(|moved| moved.workloads.iter().any(is_unrecovered) && !keep(cx, builder, moved, &new))
}
