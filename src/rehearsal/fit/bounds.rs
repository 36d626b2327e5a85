//! Upper bounds on the room that pods have once a change is over. Whatever is in doubt counts for the pods: the best
//! instance type and zone, a group at its maximum, cordons lifted, Jobs finished, and lower priorities preempted.

use std::collections::{BTreeMap, BTreeSet};

use super::host::{Host, Obstacle, mismatch};
use super::new_nodes::{Templates, with_daemon_sets};
use super::replicas::{Demand, Replicas};
use super::topology::Rules;
use crate::api::Taint;
use crate::model::{DaemonSet, HOSTNAME_LABEL, PlannedType, PodNeeds, SchedulerNode};
use crate::rehearsal::capacity;
use crate::rehearsal::context::Context;

/// Kubernetes, the autoscalers and drover lift their own taints again.
const PASSING_TAINTS: [&str; 4] =
    ["node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/", "drover.dev/"];

/// The nodes have `room` for fewer pods of a workload than are moved.
pub struct Shortage<'a> {
    pub room: usize,
    pub obstacle: Obstacle<'a>,
}

/// Several workloads ask for more of a resource than all the nodes that they can run on have.
pub struct Excess<'a, 'c> {
    pub largest: &'c Replicas<'a>,
    pub requested: i64,
    pub available: i64,
}

/// A node that stays, or the template of a `planned` type in one zone.
#[derive(Clone)]
struct Candidate<'a, 'c> {
    host: Host<'c>,
    planned: Option<&'a PlannedType>,
}

pub struct Bounds<'a, 'c> {
    cx: &'c Context<'a>,
    demand: &'c Demand<'a>,
    templates: &'c Templates<'a>,
    rules: &'c Rules<'a>,
    /// By the priority below which pods are preempted. Each list has the same nodes in the same order.
    candidates: BTreeMap<i32, Vec<Candidate<'a, 'c>>>,
    /// By class, for each candidate.
    mismatches: BTreeMap<usize, Vec<Option<Obstacle<'a>>>>,
}

impl<'a, 'c> Bounds<'a, 'c> {
    pub fn new(
        cx: &'c Context<'a>,
        demand: &'c Demand<'a>,
        templates: &'c Templates<'a>,
        rules: &'c Rules<'a>,
    ) -> Self {
        Self { cx, demand, templates, rules, candidates: BTreeMap::new(), mismatches: BTreeMap::new() }
    }

    /// Whether the replicas would not fit even if no other pod were moved.
    pub fn shortage(&mut self, replicas: &Replicas<'a>) -> Option<Shortage<'a>> {
        let priority = replicas.preempts_below();
        self.prepare(replicas.class, priority);
        let terms = self.anti_affinity(replicas);
        let mut rooms = Vec::new();
        for (candidate, mismatch) in self.candidates[&priority].iter().zip(&self.mismatches[&replicas.class]) {
            let taken =
                || terms.iter().find(|term| self.domain(candidate, term.key).is_some_and(|it| term.taken.contains(it)));
            let obstacle = mismatch.clone().or_else(|| candidate.host.lack_of_room(replicas.needs));
            let obstacle = obstacle.or_else(|| taken().map(|term| Obstacle::AntiAffinity(term.key)));
            rooms.push((candidate, obstacle.map_or_else(|| room_on(&candidate.host, replicas.needs), |it| (0, it))));
        }
        let total = total(rooms.iter().map(|(candidate, (room, _))| (*candidate, *room)));
        // The new nodes are what the plan can change.
        let nearest = rooms.iter().map(|(it, (room, obstacle))| (*room > 0, it.planned.is_some(), obstacle)).max();
        let mut least = (total, nearest.map_or(Obstacle::NoNode, |(_, _, obstacle)| obstacle.clone()));
        let usable = || rooms.iter().filter(|(_, (room, _))| *room > 0).map(|(candidate, _)| *candidate);
        for term in terms.iter().filter(|term| term.selects_itself) {
            let domains = if term.key == HOSTNAME_LABEL {
                Some(self::total(usable().map(|candidate| (candidate, 1))))
            } else {
                let domains: Option<BTreeSet<_>> = usable().map(|candidate| self.domain(candidate, term.key)).collect();
                domains.and_then(|domains| i64::try_from(domains.len()).ok())
            };
            if let Some(domains) = domains.filter(|domains| *domains < least.0) {
                least = (domains, Obstacle::AntiAffinity(term.key));
            }
        }
        let room = usize::try_from(least.0).ok().filter(|room| *room < replicas.pods.len())?;
        Some(Shortage { room, obstacle: least.1 })
    }

    /// Adds up the pods that can run only where this class can.
    pub fn excess(&mut self, class: usize, priority: i32, resource: &str) -> Option<Excess<'a, 'c>> {
        let classes = 0..self.demand.classes.len();
        classes.clone().for_each(|class| self.prepare(class, priority));
        let own = &self.mismatches[&class];
        let is_within = |other| self.mismatches[&other].iter().zip(own).all(|(it, own)| it.is_some() || own.is_none());
        let confined: Vec<_> = classes.map(is_within).collect();
        let counts = |it: &&Replicas<'_>| confined[it.class] && it.doubt.is_none() && it.preempts_below() <= priority;
        let rivals = self.demand.replicas.iter().filter(counts);
        let requested = rivals.clone().map(|replicas| replicas.total(resource)).fold(0, i64::saturating_add);
        let usable = self.candidates[&priority].iter().zip(own).filter(|(_, mismatch)| mismatch.is_none());
        let available = total(usable.map(|(candidate, _)| (candidate, candidate.host.free.get(resource).max(0))));
        let largest = rivals.max_by_key(|replicas| replicas.total(resource))?;
        (requested > available).then_some(Excess { largest, requested, available })
    }

    fn prepare(&mut self, class: usize, priority: i32) {
        if !self.candidates.contains_key(&priority) {
            let candidates = [self.staying(priority), self.planned(priority)].concat();
            self.candidates.insert(priority, candidates);
        }
        let of_candidate = |Candidate { host, planned }: &Candidate<'_, '_>| {
            let is_unknown = |key: &String| planned.is_some() && self.templates.unknown_labels.contains(key);
            let is_passing = |taint: &Taint| {
                let is_in_doubt = planned.is_some() && self.templates.unknown_taints.contains(&taint);
                is_in_doubt || taint.has_startup_key() || PASSING_TAINTS.iter().any(|it| taint.key.starts_with(it))
            };
            mismatch(&self.demand.classes[class], host.node, is_unknown, is_passing)
        };
        self.mismatches.entry(class).or_insert_with(|| self.candidates[&priority].iter().map(of_candidate).collect());
    }

    /// Whether a pod is sure to stay on its node.
    fn stays(&self, pod: usize, priority: i32) -> bool {
        let found = self.cx.pod(pod);
        let lasts = found.pod.workload.is_some() && found.pod.deletion.is_none();
        lasts && found.needs.priority >= priority && !self.cx.is_moved(pod) && !self.cx.change.touches(found)
    }

    fn staying(&self, priority: i32) -> Vec<Candidate<'a, 'c>> {
        let cx = self.cx;
        let mut hosts: Vec<_> = cx.nodes.iter().map(Host::empty).collect();
        for (pod, node) in cx.node_of.iter().enumerate() {
            if let Some(node) = node.filter(|_| self.stays(pod, priority)) {
                hosts[node].add(&cx.pod(pod).needs);
            }
        }
        hosts
            .into_iter()
            .filter(|host| !cx.is_leaving(host.node))
            .map(|host| Candidate { host, planned: None })
            .collect()
    }

    fn planned(&self, priority: i32) -> Vec<Candidate<'a, 'c>> {
        let cx = self.cx;
        let Some(nodes) = &cx.change.new_nodes else { return Vec::new() };
        let on_old_nodes =
            cx.view.pods.iter().filter(|pod| cx.change.removes_host_of(pod) && pod.needs.priority >= priority);
        let controllers: BTreeSet<_> = on_old_nodes.filter_map(|it| it.pod.controller.as_ref()).collect();
        let is_certain = |it: &&DaemonSet| {
            let mut keys = it.needs.filter.requirements().map(|requirement| &requirement.key);
            controllers.contains(&it.uid) && !keys.any(|key| self.templates.unknown_labels.contains(key))
        };
        let daemon_sets: Vec<_> = cx.view.daemon_sets.iter().filter(is_certain).collect();
        let requests = self.demand.replicas.iter().flat_map(|replicas| replicas.needs.requests.iter());
        let resources: BTreeSet<_> = requests.map(|(name, _)| name).collect();

        let mut candidates = Vec::new();
        for (planned, in_zones) in &self.templates.types {
            for node in in_zones {
                let mut host = with_daemon_sets(node, daemon_sets.iter().copied());
                for name in &resources {
                    let most = capacity::at_most(cx, nodes, planned, name).unwrap_or(i64::MAX / 2);
                    let beyond_expected = most.saturating_sub(node.allocatable.get(name)).max(0);
                    host.free.set(name, host.free.get(name).saturating_add(beyond_expected));
                }
                candidates.push(Candidate { host, planned: Some(*planned) });
            }
        }
        candidates
    }

    fn anti_affinity(&self, replicas: &Replicas<'a>) -> Vec<AntiAffinity<'a, 'c>> {
        let (cx, rules) = (self.cx, self.rules);
        let own = replicas.pods.first().into_iter().flat_map(|pod| &rules.own[*pod]).copied();
        let of_rule = |rule: usize| {
            let key = rules.all[rule].term.topology_key.as_str();
            let staying =
                rules.selected[rule].iter().copied().filter(|pod| self.stays(*pod, replicas.preempts_below()));
            let taken = staying.filter_map(|pod| cx.nodes[cx.node_of[pod]?].labels.get(key)).collect();
            AntiAffinity {
                key,
                taken,
                selects_itself: replicas.pods.iter().all(|pod| rules.selecting[*pod].contains(&rule)),
            }
        };
        own.filter(|rule| rules.all[*rule].spread.is_none()).map(of_rule).collect()
    }

    fn domain(&self, candidate: &Candidate<'a, 'c>, key: &str) -> Option<&'c String> {
        let node: &'c SchedulerNode = candidate.host.node;
        node.labels.get(key).filter(|_| candidate.planned.is_none() || !self.templates.unknown_labels.contains(key))
    }
}

/// One term of some replicas' required anti-affinity.
struct AntiAffinity<'a, 'c> {
    key: &'a str,
    /// The values of the key where a pod that it selects is sure to stay.
    taken: BTreeSet<&'c String>,
    selects_itself: bool,
}

/// How many such pods a host has room for, and what keeps out one more.
fn room_on<'a>(host: &Host<'_>, needs: &'a PodNeeds) -> (i64, Obstacle<'a>) {
    let by_resources = needs.requests.iter().map(|(name, each)| (host.free.get(name) / each, Obstacle::Resource(name)));
    let by_ports = needs.host_ports.iter().map(|port| (1, Obstacle::HostPort(port.port)));
    by_resources.chain(by_ports).min().unwrap_or((i64::MAX, Obstacle::NoNode))
}

/// The sum over the nodes that stay, and over as many of the best new node as the group may have.
fn total<'r, 'a: 'r, 'c: 'r>(amounts: impl Iterator<Item = (&'r Candidate<'a, 'c>, i64)>) -> i64 {
    let (mut staying, mut new) = (0_i64, 0);
    for (candidate, amount) in amounts {
        match candidate.planned {
            Some(planned) => new = new.max(amount.saturating_mul(i64::try_from(planned.most).unwrap_or(i64::MAX))),
            None => staying = staying.saturating_add(amount),
        }
    }
    staying.saturating_add(new)
}
