//! Lets the workloads judge a change. A node's workloads are recorded before it loses pods, and must recover before it
//! is terminated or another node is drained.

mod arrivals;
mod baseline;
mod checks;
mod eks;
mod inherited;
mod judge;
mod keeper;
mod profile;
mod soak;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};

pub use self::baseline::{Baseline, Baselines, INHERITED, MOVED, WATCHED};
pub use self::checks::run_checks;
pub use self::eks::{keep_for_eks, record_for_eks, review_eks};
pub use self::inherited::{hand_on, have_proved_themselves, review_inherited};
use self::judge::Judge;
pub use self::keeper::keep_for_terminating;
pub use self::profile::{judge_starting, starting_after_restart, starting_on_successor};
pub use self::soak::{failure_in_soak, is_soaking};
use super::builder::PlanBuilder;
use super::context::read_all;
use super::{Context, GroupHealth, Reason, Stall, Wait, nodes};
use crate::model::{Instance, Pod, PodHost};

/// How many of the workloads that have passed are looked at again, the latest first.
const MOST_WATCHED: usize = 100;

/// From best to worst.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    #[default]
    Healthy,
    /// A workload has not recovered yet.
    Waiting(String),
    /// Likewise, and one of its pods has no node.
    Unscheduled(String),
    /// Likewise, and one of its pods is unready or restarting on a new node.
    Suspect(String),
    /// A check has no data or no answer.
    NoEvidence(String),
    Failed(String),
}

/// The two sides of a change.
#[derive(Clone, Copy)]
pub struct Sides<'a, 'b> {
    pub old: &'b [&'a Instance],
    pub new: &'b [&'a Instance],
}

impl<'a> Sides<'a, '_> {
    fn all(self) -> impl Iterator<Item = &'a Instance> {
        self.old.iter().chain(self.new).copied()
    }
}

/// How the message of a change starts while `verify.timeout` runs.
pub const AWAITING_WORKLOADS: &str = "waiting for the workloads that have moved";

/// What the drain needs to know of the verification.
#[derive(Clone, Debug, Default)]
pub struct Verification {
    /// A workload has passed with a pod on a new node.
    pub is_proven: bool,
    /// The instances that have lost pods of a workload which has not recovered.
    pub unrecovered: BTreeSet<String>,
    /// Those of them that keep a volume which such a workload may be waiting for.
    pub keeping_volumes: BTreeSet<String>,
    /// Those of these that may end unverified, because a new node has their record.
    pub released: BTreeSet<String>,
}

/// Whether a pod belongs to a workload that is verified.
pub fn counts(cx: &Context<'_>, pod: &Pod) -> bool {
    let namespaces = &cx.request.policy.rollout.verify.namespaces;
    pod.workload.is_some() && (namespaces.is_empty() || namespaces.contains(&pod.id.namespace))
}

pub fn is_unverified(cx: &Context<'_>, instance: &Instance) -> bool {
    Baselines::of(cx, instance, MOVED).is_some()
}

/// Holds a change, before it touches a node, while drover may not read what it must judge.
pub fn check_access(cx: &Context<'_>) -> Wait {
    match cx.may_read_workloads() {
        Some(true) => Wait::Done,
        None => Wait::progressing(Reason::Settling, "checking that the cluster's workloads can be read"),
        Some(false) => {
            let message = "drover may not get replicasets and statefulsets in the target cluster, which it needs to verify \
                           the change; apply deploy/target/rbac.yaml there";
            Wait::Pending(GroupHealth::Stalled(Stall::new(Reason::AccessDenied, message)))
        }
    }
}

/// Records on a node how the workloads of `pods` are doing, before those leave. Each comes with whether drover restarts
/// its Deployment. `None` until the workloads have been read.
pub fn record<'a>(
    cx: &Context<'a>,
    builder: &mut PlanBuilder,
    instance: &Instance,
    pods: impl Iterator<Item = (&'a Pod, bool)>,
) -> Option<()> {
    let mut baselines = Baselines::of(cx, instance, MOVED).unwrap_or_default();
    let mut pods: Vec<_> = pods.filter(|(pod, _)| counts(cx, pod)).collect();
    // The last pod of each workload stands for it, so one that is not Ready goes last.
    pods.sort_by_key(|(pod, _)| !pod.is_ready);
    let workloads = pods.into_iter().filter_map(|(pod, restarts)| Some((pod.workload.as_ref()?, (pod, restarts))));
    let missing: BTreeMap<_, _> = workloads.filter(|(id, _)| !baselines.has(id)).collect();
    let read = missing.into_iter().map(|(id, (pod, restarts))| {
        let workload = cx.workload(id)?;
        let as_it_is = || Some(arrivals::include(cx, Baseline::of(cx, id, workload, restarts)?, workload));
        Some(inherited::baseline(cx, instance, pod, workload).or_else(as_it_is))
    });
    baselines.workloads.extend(read_all(read)?.into_iter().flatten());
    if !baselines.workloads.is_empty() || !cx.request.policy.rollout.verify.checks.is_empty() {
        builder.nodes.annotate(instance, MOVED, baselines.text(cx));
    }
    Some(())
}

/// Judges the workloads that have lost pods, and lets each emptied node go whose workloads have recovered. While the
/// change `is_holding`, the earlier workloads and the checks are judged all along.
pub fn review<'a>(
    cx: &Context<'a>,
    builder: &mut PlanBuilder,
    sides: Sides<'a, '_>,
    is_holding: bool,
) -> (Verdict, Verification) {
    let (judge, watched) = (Judge::new(cx, sides.new), watched(cx, sides.new));
    let mut verification = Verification { is_proven: !watched.is_empty(), ..Verification::default() };
    let (mut verdict, mut due) = (Verdict::Healthy, Vec::new());
    for (instance, baselines) in sides.all().filter_map(|it| Some((it, Baselines::of(cx, it, MOVED)?))) {
        let emptied = nodes::emptied_at(cx, instance);
        let of_workload = |baseline: &Baseline| judge.verdict(baseline, Some(emptied.unwrap_or(baseline.at)));
        let of_node = baselines.workloads.iter().map(of_workload).max().unwrap_or_default();
        if of_node != Verdict::Healthy {
            verification.unrecovered.insert(instance.id.clone());
            volumes::release_if_stuck(cx, builder, (instance, &baselines), sides.new, &mut verification);
        } else if emptied.is_some() || !nodes::is_draining(cx, instance) {
            due.push((instance, baselines));
        }
        verdict = verdict.max(of_node);
    }
    if due.is_empty() && !is_holding {
        return (verdict, verification);
    }

    let earlier = watched.iter().take(MOST_WATCHED).map(|baseline| judge.verdict(baseline, None));
    let of_all = earlier.fold(run_checks(cx, sides), Ord::max);
    if of_all == Verdict::Healthy {
        pass(cx, builder, sides.new, &due);
    }
    // The next node waits until this has been stored.
    verification.unrecovered.extend(due.iter().map(|(instance, _)| instance.id.clone()));
    (verdict.max(of_all), verification)
}

/// The workloads that have passed, the latest first.
fn watched(cx: &Context<'_>, new: &[&Instance]) -> Vec<Baseline> {
    latest_of_each(new.iter().filter_map(|instance| Baselines::of(cx, instance, WATCHED)))
}

fn latest_of_each(recorded: impl Iterator<Item = Baselines>) -> Vec<Baseline> {
    let mut all: Vec<_> = recorded.flat_map(|baselines| baselines.workloads).collect();
    all.sort_by_key(|baseline| std::cmp::Reverse(baseline.at));
    let mut seen = BTreeSet::new();
    all.retain(|baseline| seen.insert(baseline.workload.uid.clone()));
    all
}

/// Moves the baselines of old nodes to the new nodes that now run those workloads.
fn pass(cx: &Context<'_>, builder: &mut PlanBuilder, new: &[&Instance], due: &[(&Instance, Baselines)]) {
    due.iter().for_each(|(instance, _)| builder.nodes.annotate(instance, MOVED, None));
    for instance in new {
        let Some(node) = cx.node(instance) else { continue };
        let runs_here = |baseline: &&Baseline| {
            let mut pods = cx.workload(&baseline.workload).into_iter().flat_map(|workload| &workload.pods);
            pods.any(|pod| pod.run.node.as_ref() == Some(&node.name))
        };
        let mut arrived = due.iter().flat_map(|(_, baselines)| &baselines.workloads).filter(runs_here).peekable();
        if arrived.peek().is_some() {
            let mut baselines = Baselines::of(cx, instance, WATCHED).unwrap_or_default();
            arrived.for_each(|baseline| baselines.replace(baseline));
            builder.nodes.annotate(instance, WATCHED, baselines.text(cx));
        }
    }
}

/// Forgets all that has been recorded, because someone has accepted it or nothing is verified.
pub fn forget(builder: &mut PlanBuilder, sides: Sides<'_, '_>) {
    forget_moved(builder, sides);
    sides.new.iter().for_each(|instance| builder.nodes.annotate(instance, WATCHED, None));
}

pub fn forget_moved(builder: &mut PlanBuilder, sides: Sides<'_, '_>) {
    sides.all().for_each(|instance| builder.nodes.annotate(instance, MOVED, None));
}

/// Whether a workload has passed with a pod on a new node, or the old nodes run none that could. That an old node has
/// gone proves nothing, since it may have been empty, or Auto Scaling may have ended it.
pub fn has_proof(cx: &Context<'_>, sides: Sides<'_, '_>) -> bool {
    if !watched(cx, sides.new).is_empty() {
        return true;
    }
    let old_nodes = sides.old.iter().filter_map(|instance| cx.node(instance));
    let pods = read_all(old_nodes.map(|node| cx.pods(&PodHost::Node(node.name.clone()))));
    cx.target.is_some() && pods.is_some_and(|pods| !pods.into_iter().flatten().any(|pod| counts(cx, pod)))
}

/// Whether a workload has passed in `step` with a pod on a new node.
pub fn has_evidence(cx: &Context<'_>, new: &[&Instance], step: i32) -> bool {
    watched(cx, new).iter().any(|baseline| baseline.step == step)
}
