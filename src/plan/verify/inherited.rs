//! Carries the baselines of a change over to the one that follows it. Without them, a workload that the first has broken
//! would count as broken all along, and could not fail the second.

use super::judge::Judge;
use super::{Baseline, Baselines, INHERITED, MOVED, Verdict, WATCHED, latest_of_each};
use crate::model::{Instance, Pod, Revision, Workload};
use crate::plan::Context;
use crate::plan::builder::PlanBuilder;

/// After an edit or a rollback, copies what had not passed to every node that the earlier change launched, since a
/// moved pod may start on any of them. The original stays until all the copies can be seen.
pub fn hand_on(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision) {
    for source in revision.instances() {
        let Some(moved) = Baselines::of_any_change(cx, source, MOVED).filter(|it| !it.is_current(cx)) else { continue };
        for heir in revision.instances().filter(|it| cx.node(it).is_some() && moved.is_from_before(it)) {
            let mut held = Baselines::of_any_change(cx, heir, INHERITED).unwrap_or_default();
            if moved.workloads.iter().any(|baseline| !held.has(&baseline.workload)) {
                moved.workloads.iter().for_each(|baseline| held.replace(baseline));
                builder.nodes.annotate(heir, INHERITED, held.text(cx));
                builder.nodes.annotate(
                    source,
                    MOVED,
                    cx.node(source).and_then(|it| it.annotations.get(MOVED).cloned()),
                );
            }
        }
    }
}

/// How a pod's workload was doing before an earlier change moved the pod to this node, if it has not worked since.
pub fn baseline(cx: &Context<'_>, instance: &Instance, pod: &Pod, workload: &Workload) -> Option<Baseline> {
    let baselines = Baselines::of_any_change(cx, instance, INHERITED)?;
    let baseline = baselines.workloads.iter().find(|baseline| Some(&baseline.workload) == pod.workload.as_ref())?;
    let is_ill = !pod.is_ready && (pod.run.was_never_ready || pod.run.restarts > baseline.restarts);
    baseline.renewed(cx, workload).filter(|_| is_ill)
}

/// Judges the workloads that an earlier change has left on these nodes.
pub fn review_inherited(cx: &Context<'_>, instances: &[&Instance]) -> Verdict {
    let judge = Judge::new(cx, instances);
    let inherited = latest_of_each(instances.iter().filter_map(|it| Baselines::of_any_change(cx, it, INHERITED)));
    inherited.iter().map(|baseline| judge.verdict(baseline, None)).max().unwrap_or_default()
}

/// Whether a workload has passed on these nodes of an earlier change, and none is ill there.
pub fn have_proved_themselves(cx: &Context<'_>, instances: &[&Instance]) -> bool {
    instances.iter().any(|instance| Baselines::of_any_change(cx, instance, WATCHED).is_some())
        && !matches!(review_inherited(cx, instances), Verdict::Suspect(_) | Verdict::Failed(_))
}
