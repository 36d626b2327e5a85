//! A workload cannot recover while its old node keeps its volume, so that node cannot be kept until it has.

use super::{Baselines, Verification, keeper};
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
    if nodes::is_detach_overdue(cx, emptied) && keeper::keep(cx, builder, moved, new) {
        verification.released.insert(instance.id.clone());
    }
}
