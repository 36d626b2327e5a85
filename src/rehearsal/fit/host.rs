//! A node that pods are placed on, and what can keep a pod off it.

use super::replicas::Class;
use crate::api::Taint;
use crate::model::{CPU, HostPort, MEMORY, PodNeeds, Requirement, Resources, SchedulerNode};

/// In the order in which they are tried, so the greatest is that of the node which came nearest to taking the pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle<'a> {
    NoNode,
    Label(&'a Requirement),
    Taint(Taint),
    Volume(&'a Requirement),
    Resource(&'a str),
    HostPort(i32),
    /// With the topology key.
    AntiAffinity(&'a str),
    Spread(&'a str),
}

#[derive(Clone)]
pub struct Host<'c> {
    pub node: &'c SchedulerNode,
    pub free: Resources,
    pub ports: Vec<&'c HostPort>,
}

impl<'c> Host<'c> {
    pub fn empty(node: &'c SchedulerNode) -> Self {
        Self { node, free: node.allocatable.clone(), ports: Vec::new() }
    }

    pub fn add(&mut self, needs: &'c PodNeeds) {
        self.free.subtract(&needs.requests);
        self.ports.extend(&needs.host_ports);
    }

    pub fn lack_of_room<'a>(&self, needs: &'a PodNeeds) -> Option<Obstacle<'a>> {
        let is_taken = |port: &&HostPort| self.ports.iter().any(|taken| taken.conflicts_with(port));
        let taken_port = || needs.host_ports.iter().find(is_taken).map(|port| Obstacle::HostPort(port.port));
        self.free.lacks(&needs.requests).map(Obstacle::Resource).or_else(taken_port)
    }

    /// The scheduler prefers the node with the least of its CPU and memory requested.
    pub fn load(&self) -> i64 {
        let free_share = |name| self.free.get(name).saturating_mul(100) / self.node.allocatable.get(name).max(1);
        -free_share(CPU) - free_share(MEMORY)
    }
}

/// What keeps a class of pods off a node, however empty it is. A requirement on a label that `is_unknown` is taken to
/// be met, and a taint that `may_go` to be gone.
pub fn mismatch<'a>(
    class: &Class<'a>,
    node: &SchedulerNode,
    is_unknown: impl Fn(&String) -> bool,
    may_go: impl Fn(&Taint) -> bool,
) -> Option<Obstacle<'a>> {
    let is_met = |it: &Requirement| is_unknown(&it.key) || it.is_met_by_node(&node.name, &node.labels);
    let taint = || node.taints.iter().find(|taint| !may_go(taint) && class.filter.is_kept_off_by(taint));
    let volume = || class.volumes.iter().find_map(|selector| selector.unmet(is_met));
    let label = class.filter.unmet(is_met).map(Obstacle::Label);
    label.or_else(|| taint().cloned().map(Obstacle::Taint)).or_else(|| volume().map(Obstacle::Volume))
}
