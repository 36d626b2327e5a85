//! The `draining` annotation of a node: when its drain began, and whose pods have left it.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;

use super::DRAINING;
use crate::model::digest::digest;
use crate::model::{Node, PendingPod, Pod};

pub struct DrainAnnotation {
    pub started: Timestamp,
    controllers: BTreeSet<String>,
}

fn mark(controller: &String) -> String {
    digest(controller, 8)
}

impl DrainAnnotation {
    pub fn new(started: Timestamp) -> Self {
        Self { started, controllers: BTreeSet::new() }
    }

    pub fn of(node: &Node) -> Option<Self> {
        let mut words = node.annotations.get(DRAINING)?.split_whitespace();
        Some(Self { started: words.next()?.parse().ok()?, controllers: words.map(str::to_owned).collect() })
    }

    pub fn add(&mut self, pods: &[&Pod]) {
        self.controllers.extend(pods.iter().filter_map(|pod| pod.controller.as_ref().map(mark)));
    }

    /// Whether `pod` stands in for one that this drain evicted.
    pub fn explains(&self, pod: &PendingPod) -> bool {
        pod.created >= self.started && pod.controller.as_ref().is_some_and(|uid| self.controllers.contains(&mark(uid)))
    }
}

impl fmt::Display for DrainAnnotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.started)?;
        self.controllers.iter().try_for_each(|controller| write!(f, " {controller}"))
    }
}
