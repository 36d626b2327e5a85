//! The annotations with which a Node records drover's cordon and drain.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;

use crate::model::digest::digest;
use crate::model::{Instance, Node, PendingPod, Pod};
use crate::plan::Context;

/// On a node that drover cordoned.
pub const CORDONED: &str = "drover.dev/cordoned";
/// The value of `CORDONED` when someone else had cordoned the node first, so that their cordon outlasts drover's.
pub const ALREADY: &str = "already";
pub const DRAINING: &str = "drover.dev/draining";

pub fn is_cordoned(cx: &Context<'_>, instance: &Instance) -> bool {
    cx.node(instance).is_some_and(|node| node.annotations.contains_key(CORDONED))
}

pub fn is_draining(cx: &Context<'_>, instance: &Instance) -> bool {
    cx.node(instance).is_some_and(|node| node.annotations.contains_key(DRAINING))
}

/// The value of `DRAINING`: when the drain began, and hashes of the controllers whose pods it has evicted.
pub struct DrainAnnotation {
    pub started: Timestamp,
    controllers: BTreeSet<String>,
}

impl DrainAnnotation {
    pub fn new(started: Timestamp) -> Self {
        Self { started, controllers: BTreeSet::new() }
    }

    pub fn of(node: &Node) -> Option<Self> {
        let mut words = node.annotations.get(DRAINING)?.split_whitespace();
        Some(Self { started: words.next()?.parse().ok()?, controllers: words.map(str::to_owned).collect() })
    }

    pub fn add(&mut self, evicted: &[&Pod]) {
        self.controllers.extend(evicted.iter().filter_map(|pod| pod.controller.as_deref().map(hash)));
    }

    /// Whether `pod` replaces one that this drain evicted.
    pub fn is_replacement(&self, pod: &PendingPod) -> bool {
        pod.created >= self.started && pod.controller.as_ref().is_some_and(|uid| self.controllers.contains(&hash(uid)))
    }
}

impl fmt::Display for DrainAnnotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.started)?;
        self.controllers.iter().try_for_each(|controller| write!(f, " {controller}"))
    }
}

fn hash(controller_uid: &str) -> String {
    digest(&controller_uid, 8)
}
