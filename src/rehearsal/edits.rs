//! Labels and taints that leave a pod running, and keep its successor off the same node.

use super::context::Context;
use crate::api::{PlanFinding, RehearsalCheck, TaintEffect};
use crate::model::{NodeFilter, PodOwner, SchedulerNode};

pub fn findings(cx: &Context<'_>) -> Vec<PlanFinding> {
    let mut findings = Vec::new();
    for (position, pod) in cx.view.pods.iter().enumerate() {
        let Some(node) = cx.node_of[position].filter(|node| cx.change.edits.contains_key(&cx.nodes[*node].name)) else {
            continue;
        };
        let daemon_set = cx.view.daemon_sets.iter().find(|it| pod.pod.controller.as_ref() == Some(&it.uid));
        let (before, after) = (&cx.view.nodes[node], &cx.nodes[node]);
        match daemon_set {
            Some(it) => findings.extend(finding(&it.name, &it.needs.filter, (before, after), true)),
            None if pod.owner == PodOwner::Node || cx.is_moved(position) => {}
            None => findings.extend(finding(&pod.subject(), &pod.needs.filter, (before, after), false)),
        }
    }
    findings
}

fn finding(
    subject: &str,
    filter: &NodeFilter,
    (before, after): (&SchedulerNode, &SchedulerNode),
    is_daemon_set: bool,
) -> Option<PlanFinding> {
    let unmet = |node: &SchedulerNode| filter.unmet(|requirement| requirement.is_met_by_node(&node.name, &node.labels));
    if let (None, Some(requirement)) = (unmet(before), unmet(after)) {
        let effect = if is_daemon_set { "its pods leave them" } else { "its next pods cannot run there" };
        let message = format!(
            "it selects {requirement}, which the nodes will no longer meet, so {effect}; keep the label as it is, or \
             change the selector first"
        );
        return Some(RehearsalCheck::Labels.warning(subject, message));
    }
    let taint = after.taints.iter().find(|taint| !before.taints.contains(taint) && filter.is_kept_off_by(taint))?;
    let effect = if taint.effect == TaintEffect::NoExecute { "its pods leave" } else { "its next pods cannot run on" };
    let message =
        format!("it does not tolerate the new taint {taint}, so {effect} these nodes; add a toleration first");
    Some(RehearsalCheck::Taints.warning(subject, message))
}
