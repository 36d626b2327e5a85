//! A workload cannot recover while its old node keeps its volume, so that node cannot be kept until it has.

use super::{Baseline, Baselines, MOVED, Verification};
use crate::model::Instance;
use crate::plan::builder::PlanBuilder;
use crate::plan::{Context, nodes};

/// For an old node whose workloads have not recovered. After `volumeDetachTimeout` a new node takes over its record,
/// so that they are still judged once it has gone.
pub fn release_if_stuck(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    (instance, moved): (&Instance, &Baselines),
    new: &[&Instance],
    verification: &mut Verification,
) {
    let Some((node, emptied)) = cx.node(instance).zip(nodes::emptied_at(cx, instance)) else { return };
    let mut pods = moved.workloads.iter().filter_map(|it| cx.workload(&it.workload)).flat_map(|it| &it.pods);
    if !pods.any(|pod| !pod.is_ready && !pod.claims.is_empty()) || nodes::attached_volume(cx, node).flatten().is_none()
    {
        return;
    }
    verification.keeping_volumes.insert(instance.id.clone());
    if !nodes::is_detach_overdue(cx, emptied) {
        return;
    }
    let Some(keeper) = new.iter().filter(|it| cx.is_ready(it)).min_by_key(|it| (it.launched(), &it.id)) else { return };
    let mut kept = Baselines::of(cx, keeper, MOVED).unwrap_or_default();
    if moved.workloads.iter().all(|baseline| kept.has(&baseline.workload)) {
        verification.released.insert(instance.id.clone());
        return;
    }
    // Their pods can start only from now on, so `verify.timeout` starts again.
    moved.workloads.iter().for_each(|baseline| kept.replace(&Baseline { at: cx.request.now, ..baseline.clone() }));
    builder.nodes.annotate(keeper, MOVED, kept.text(cx));
}
