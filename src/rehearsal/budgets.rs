//! The PodDisruptionBudgets of the pods that a change moves. Those of other pods do not count.

use std::collections::{BTreeMap, HashMap};

use super::context::Context;
use crate::api::{PlanFinding, RehearsalCheck, Severity};
use crate::model::{Budget, PodOwner, SchedulerPod, list};

pub struct Coverage<'a> {
    budgets: Vec<Covering<'a>>,
    /// The positions in `budgets` of those that select each moved pod.
    of_pod: HashMap<usize, Vec<usize>>,
}

struct Covering<'a> {
    budget: &'a Budget,
    /// How many of its pods may be missing when all the others are healthy.
    spare: usize,
    unready: usize,
    /// How many pods of each workload it selects.
    selected: BTreeMap<String, usize>,
}

impl<'a> Coverage<'a> {
    pub fn of(cx: &Context<'a>) -> Self {
        let mut coverage = Self { budgets: Vec::new(), of_pod: HashMap::new() };
        for budget in &cx.view.budgets {
            let pods = cx.index.select(&budget.namespace, &budget.selector);
            let mut selected = BTreeMap::new();
            for pod in pods.iter().copied() {
                *selected.entry(cx.pod(pod).subject()).or_default() += 1;
                if cx.is_moved(pod) {
                    coverage.of_pod.entry(pod).or_default().push(coverage.budgets.len());
                }
            }
            let spare = budget.most_unavailable(i32::try_from(pods.len()).unwrap_or(i32::MAX));
            let unready = pods.iter().filter(|pod| !cx.pod(**pod).pod.is_ready).count();
            coverage.budgets.push(Covering { budget, spare: usize::try_from(spare).unwrap_or(0), unready, selected });
        }
        coverage
    }

    pub fn findings(&self, cx: &Context<'a>) -> Vec<PlanFinding> {
        cx.moved.iter().filter_map(|pod| finding(cx, cx.pod(*pod), &self.covering(*pod))).collect()
    }

    /// The budget that is certain to stop the drain, if `missing` of these pods find no node once they are evicted.
    pub fn stopping(&self, cx: &Context<'a>, pods: &[usize], missing: usize) -> Option<&'a String> {
        let first = *pods.first()?;
        let [covering] = self.covering(first)[..] else { return None };
        let is_alike = |pod: &usize| cx.pod(*pod).pod.is_ready && self.of_pod.get(pod) == self.of_pod.get(&first);
        let is_firm = way_past(cx, cx.pod(first), &[covering]).is_none();
        (missing > covering.spare && is_firm && pods.iter().all(is_alike)).then_some(&covering.budget.name)
    }

    fn covering(&self, pod: usize) -> Vec<&Covering<'a>> {
        self.of_pod.get(&pod).into_iter().flatten().map(|budget| &self.budgets[*budget]).collect()
    }
}

fn finding<'a>(cx: &Context<'a>, pod: &'a SchedulerPod, covering: &[&Covering<'a>]) -> Option<PlanFinding> {
    let names = list(covering.iter().map(|it| &it.budget.name))?;
    let (cause, fix) = match covering {
        [only] if !pod.pod.is_ready && (only.budget.has_room || only.budget.lets_unready_go) => return None,
        [_] if !pod.pod.is_ready => {
            let message = format!(
                "it has a pod that is not Ready, which its PodDisruptionBudget {names} does not let go now; repair the \
                 pod, or set unhealthyPodEvictionPolicy: AlwaysAllow"
            );
            return Some(RehearsalCheck::Budget.warning(pod.subject(), message));
        }
        [only] if only.spare == 0 => (
            format!("its PodDisruptionBudget {names} allows no disruption, even when every pod is healthy"),
            "lower its minAvailable, raise its maxUnavailable or add a replica",
        ),
        [only] if only.unready >= only.spare || !only.budget.has_room => {
            let message = format!(
                "its PodDisruptionBudget {names} allows no disruption now, and the drain waits until it does; see that \
                 all of its pods are Ready"
            );
            return Some(RehearsalCheck::Budget.warning(pod.subject(), message));
        }
        [_] => return None,
        _ => (
            format!("its PodDisruptionBudgets {names} overlap, and Kubernetes evicts no pod that two budgets select"),
            "narrow the selector of one",
        ),
    };
    Some(match way_past(cx, pod, covering) {
        Some(way) => RehearsalCheck::Budget.warning(pod.subject(), format!("{cause}, but {way}; otherwise {fix}")),
        None => RehearsalCheck::Budget.finding(Severity::Blocks, pod.subject(), format!("{cause}; {fix}")),
    })
}

/// Why the pod may leave though its budgets refuse the eviction (K-7, K-15).
fn way_past<'a>(cx: &Context<'a>, pod: &'a SchedulerPod, covering: &[&Covering<'a>]) -> Option<&'static str> {
    let namespace = cx.view.namespaces.get(&pod.pod.id.namespace);
    // Such a budget follows a label that moves from pod to pod, like that of a database's primary.
    let selects_a_role =
        |it: &&Covering<'_>| it.selected.get(&pod.subject()).is_some_and(|pods| *pods < cx.replicas_of(pod));
    if cx.change.is_forced {
        Some("onDrainTimeout: Force removes the pods after drainTimeout")
    } else if cx.is_restarted(pod) {
        Some("restartSingletons needs no eviction, unless the Deployment is paused or its strategy is Recreate")
    } else if !pod.pod.is_ready {
        Some("a pod that has not started needs no budget's consent")
    } else if pod.pod.workload.is_none() {
        Some("the pods may end by themselves")
    } else if matches!(pod.owner, PodOwner::Operator(_))
        || covering.iter().any(|it| it.budget.is_owned || selects_a_role(it))
    {
        Some("an operator may move the pods itself or change the budget")
    } else if cx.view.eviction_webhooks.iter().any(|it| namespace.is_none_or(|labels| it.matches(labels))) {
        Some("a webhook sees its evictions, and may move the pods itself")
    } else {
        None
    }
}
