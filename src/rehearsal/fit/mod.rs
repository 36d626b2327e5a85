//! Whether the moved pods will find nodes.
//!
//! `trial` plays the change through, on the nodes that are expected. If a pod is left over there, that is a warning.
//! Only `bounds` can make it more: it gives the pods every benefit of the doubt, and shows that they still do not fit.

mod bounds;
mod host;
mod messages;
mod new_nodes;
mod replicas;
mod topology;
mod trial;

use std::collections::{BTreeMap, BTreeSet};

use self::bounds::{Bounds, Shortage};
use self::host::Obstacle;
use self::new_nodes::Templates;
use self::replicas::{Demand, Replicas};
use self::topology::Rules;
use self::trial::Failure;
use super::budgets::Coverage;
use super::context::Context;
use crate::api::{PlanFinding, RehearsalCheck, Severity};
use crate::model::{EmptiedNodes, ZONE_LABEL, ZoneTie};

const FIT: RehearsalCheck = RehearsalCheck::Fit;

pub fn findings<'a>(cx: &Context<'a>, budgets: &Coverage<'a>) -> Vec<PlanFinding> {
    let unknown = cx.moved_pods().filter_map(|pod| Some((pod, pod.needs.unknown.as_ref()?)));
    let mut findings: Vec<_> = unknown.map(|(pod, why)| FIT.warning(pod.subject(), messages::unknown(why))).collect();
    let demand = Demand::of(cx);
    if demand.replicas.is_empty() {
        return findings;
    }
    let (templates, rules) = (Templates::of(cx), Rules::of(cx));
    let failures = trial::failures(cx, &demand, &templates, &rules);
    let mut bounds = Bounds::new(cx, &demand, &templates, &rules);
    // For each resource, the workloads that fit alone, and found too little of it beside the others.
    let mut crowded_out = BTreeMap::<_, Vec<_>>::new();
    for failure in &failures {
        match (bounds.shortage(failure.replicas), &failure.obstacle) {
            (Some(shortage), _) => findings.push(of_shortage(cx, budgets, failure.replicas, &shortage)),
            (None, Obstacle::Resource(resource)) => crowded_out.entry(*resource).or_default().push(failure),
            (None, _) => {
                findings.push(FIT.warning(&failure.replicas.subject, messages::of_trial(cx, &templates, failure)))
            }
        }
    }
    for (resource, failures) in crowded_out {
        findings.extend(of_crowding(cx, &demand, &mut bounds, resource, &failures));
    }
    let failed: BTreeSet<_> = failures.iter().flat_map(|failure| &failure.replicas.pods).collect();
    findings.extend(cx.moved.iter().filter(|pod| !failed.contains(pod)).filter_map(|pod| of_held_in_zone(cx, *pod)));
    findings
}

/// drover's own drain waits for a new node in the zone that a pod is tied to, even if another group's could take it.
fn of_held_in_zone(cx: &Context<'_>, pod: usize) -> Option<PlanFinding> {
    let awaits_zones = cx.change.replaces && cx.change.emptied_nodes != EmptiedNodes::EndAtOnce;
    let nodes = cx.change.new_nodes.as_ref().filter(|_| awaits_zones && cx.zone_tie(cx.pod(pod)) == ZoneTie::Fixed)?;
    let zone = cx.nodes[cx.node_of[pod]?].labels.get(ZONE_LABEL).filter(|zone| !nodes.zones.contains(*zone))?;
    Some(FIT.warning(cx.pod(pod).subject(), messages::held_in_zone(zone)))
}

fn of_shortage<'a>(
    cx: &Context<'a>,
    budgets: &Coverage<'a>,
    replicas: &Replicas<'a>,
    shortage: &Shortage<'_>,
) -> PlanFinding {
    let (cause, fix) = messages::of_shortage(cx, replicas, shortage);
    let subject = match (&shortage.obstacle, replicas.pods.as_slice()) {
        (Obstacle::Volume(_), [only]) if cx.pod(*only).pod.deployment.is_none() => cx.pod(*only).pod.id.to_string(),
        _ => replicas.subject.clone(),
    };
    let stopping = budgets.stopping(cx, &replicas.pods, replicas.pods.len() - shortage.room);
    let (severity, effect) = match (replicas.doubt, stopping) {
        (Some(doubt), _) => (Severity::Warning, format!(", and it is unknown whether {doubt}")),
        (None, _) if cx.change.replaces => (Severity::Blocks, String::new()),
        (None, Some(budget)) => {
            (Severity::Blocks, format!(", so its PodDisruptionBudget {budget} will stop the drain"))
        }
        (None, None) => (Severity::Warning, ", so it will be left with Pending pods".to_owned()),
    };
    FIT.finding(severity, subject, format!("{cause}{effect}; {fix}"))
}

/// One finding for all the workloads that compete for a resource. It is about the one that asks for the most.
fn of_crowding<'a, 'c>(
    cx: &Context<'a>,
    demand: &'c Demand<'a>,
    bounds: &mut Bounds<'a, 'c>,
    resource: &str,
    failures: &[&Failure<'a, 'c>],
) -> Option<PlanFinding> {
    let mut classes: Vec<_> = failures.iter().map(|it| (it.replicas.class, it.replicas.preempts_below())).collect();
    classes.sort_unstable();
    classes.dedup();
    if cx.change.replaces
        && let Some(excess) = classes.iter().find_map(|(class, priority)| bounds.excess(*class, *priority, resource))
    {
        return Some(FIT.finding(Severity::Blocks, &excess.largest.subject, messages::of_excess(resource, &excess)));
    }
    let rivals = demand.replicas.iter().filter(|it| classes.iter().any(|(class, _)| *class == it.class));
    let largest = rivals.max_by_key(|it| it.total(resource))?;
    Some(FIT.warning(&largest.subject, messages::of_crowding(cx, resource, failures.first()?)))
}
