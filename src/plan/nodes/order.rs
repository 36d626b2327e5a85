//! Which instances are drained first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::annotation::{is_cordoned, is_draining};
use super::departure::{Departure, Hold, PodRules, tightest_tie};
use super::node_drain::departures;
use super::rules::{Ending, Purpose, Rules};
use super::serving::serves;
use crate::model::{Instance, ZoneTie, capacity};
use crate::plan::context::{Context, read_all};

/// How many briefly held nodes are skipped in search of one that can be drained at once.
const LOOK_AHEAD: usize = 4;

/// How soon a node could be empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readiness {
    /// It has no pod and needs no replacement, so it takes no place in a batch.
    Idle,
    #[default]
    Free,
    BrieflyHeld,
    Held,
    Protected,
}

pub struct Candidate<'a> {
    pub instance: &'a Instance,
    pub readiness: Readiness,
    pub pods: Vec<Departure<'a>>,
}

impl Readiness {
    fn of(pods: &[Departure<'_>]) -> Self {
        let of_hold = |hold: Hold<'_>| match hold {
            Hold::Protected => Self::Protected,
            _ if hold.is_brief() => Self::BrieflyHeld,
            _ => Self::Held,
        };
        pods.iter().filter_map(|departure| departure.hold).map(of_hold).max().unwrap_or_default()
    }
}

/// The best of `waiting` to drain next, best first. It reads the pods of only as many as it takes to find `wanted` that
/// nothing holds, and gives none until they have been read.
pub fn candidates<'a>(
    cx: &Context<'a>,
    waiting: &[&'a Instance],
    wanted: usize,
    (rules, pod_rules): (Rules<'_>, PodRules),
    leaving: &[&Instance],
) -> Vec<Candidate<'a>> {
    let inspect = |instance: &'a Instance| {
        let pods = departures(cx, instance, rules.purpose, pod_rules)?;
        let (is_idle, lacks_zone) = match rules.purpose {
            Purpose::Handover(zones) => (false, zones.shortage(cx, instance, &pods, leaving)?.is_some()),
            Purpose::Removal => (pods.is_empty() && rules.ending != Ending::InTurn, false),
            Purpose::Surplus | Purpose::Taints(_) => (false, false),
        };
        let readiness = if is_idle { Readiness::Idle } else { Readiness::of(&pods) };
        Some((Candidate { instance, readiness, pods }, lacks_zone))
    };
    let mut looked_at = wanted;
    while looked_at > 0 {
        let Some(mut found) = read_all(in_order(cx, waiting).take(looked_at).map(inspect)) else { break };
        let free = found.iter().filter(|(it, lacks_zone)| it.readiness == Readiness::Free && !lacks_zone).count();
        let usable = found.iter().filter(|(it, _)| matches!(it.readiness, Readiness::Free | Readiness::BrieflyHeld));
        if free >= wanted || usable.count() >= wanted.saturating_add(LOOK_AHEAD) || looked_at >= waiting.len() {
            found.sort_by_key(|(candidate, lacks_zone)| (candidate.readiness, *lacks_zone));
            return found.into_iter().map(|(candidate, _)| candidate).collect();
        }
        looked_at = looked_at.saturating_mul(4);
    }
    Vec::new()
}

/// Chooses up to `surplus` of the capacity to remove for good. Within a zone it spares the nodes whose pods are
/// protected or have disks. `None` until their pods have been read.
pub fn choose_to_remove<'a>(
    cx: &Context<'a>,
    instances: &[&'a Instance],
    mut surplus: i32,
) -> Option<Vec<&'a Instance>> {
    let mut costs = BTreeMap::new();
    if cx.target.is_some() && capacity(instances.iter().copied().filter(|it| is_cordoned(cx, it))) < surplus {
        let rules = PodRules::new(cx, false);
        let cost = |instance: &'a Instance| {
            let pods = departures(cx, instance, Purpose::Removal, rules)?;
            let has_disk = tightest_tie(cx, &pods)?.0 == ZoneTie::Fixed;
            Some((&instance.id, Cost { is_protected: Readiness::of(&pods) == Readiness::Protected, has_disk }))
        };
        costs.extend(read_all(instances.iter().copied().filter(|it| cx.is_ready(it)).map(cost))?);
    }
    let mut order = Order::new(cx, instances);
    let mut chosen = Vec::new();
    while let Some(next) = order.next(cx, surplus, &costs) {
        surplus -= next.weight;
        chosen.push(next);
    }
    Some(chosen)
}

pub fn in_order<'a>(cx: &Context<'a>, instances: &[&'a Instance]) -> impl Iterator<Item = &'a Instance> + use<'a> {
    let (mut order, cx) = (Order::new(cx, instances), *cx);
    std::iter::from_fn(move || order.next(&cx, i32::MAX, &BTreeMap::new()))
}

/// What the removal of a node would disturb.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    is_protected: bool,
    has_disk: bool,
}

/// First those that were chosen before, then those that are not Ready or do not serve, then the cheapest and oldest of
/// the fullest zone, so that Auto Scaling finds nothing to rebalance (ASG-13). The only node of a disk's zone goes last.
struct Order<'a> {
    left: Vec<&'a Instance>,
    in_zone: BTreeMap<&'a str, i32>,
    serving: BTreeSet<&'a String>,
}

impl<'a> Order<'a> {
    fn new(cx: &Context<'_>, instances: &[&'a Instance]) -> Self {
        let mut in_zone = BTreeMap::<&str, i32>::new();
        instances.iter().for_each(|instance| *in_zone.entry(&instance.zone).or_default() += 1);
        let serving = instances.iter().filter(|it| serves(cx, it)).map(|instance| &instance.id).collect();
        Self { left: instances.to_vec(), in_zone, serving }
    }

    fn next(&mut self, cx: &Context<'_>, heaviest: i32, costs: &BTreeMap<&String, Cost>) -> Option<&'a Instance> {
        let rank = |instance: &'a Instance| {
            let in_zone = self.in_zone.get(instance.zone.as_str()).copied();
            let cost = costs.get(&instance.id).copied().unwrap_or_default();
            let strands_pod = cost.has_disk && in_zone == Some(1);
            let chosen_before = (!is_draining(cx, instance), !is_cordoned(cx, instance));
            (
                chosen_before,
                cx.is_ready(instance),
                self.serving.contains(&instance.id),
                Reverse(in_zone),
                strands_pod,
                cost,
                instance.launched(),
                &instance.id,
            )
        };
        let fitting = self.left.iter().enumerate().filter(|(_, instance)| instance.weight <= heaviest);
        let (index, _) = fitting.min_by_key(|(_, instance)| rank(instance))?;
        let next = self.left.swap_remove(index);
        *self.in_zone.entry(&next.zone).or_default() -= 1;
        Some(next)
    }
}
