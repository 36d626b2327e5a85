//! What the cause of a drain decides about it.

use super::departure::PodRules;
use super::zones::ZoneRoom;
use crate::api::Taint;
use crate::model::Instance;
use crate::plan::Context;
use crate::plan::verify::Verification;

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// The capacity goes for good, so pods may have nowhere to go.
    Removal,
    /// A change removes nodes that it had added for a while. The others have room for their pods.
    Surplus,
    /// New nodes take the pods, and the drain pauses if they do not.
    Handover(&'a ZoneRoom),
    /// Only the pods that these taints would evict must go. An emptied node gets the taints, and is uncordoned.
    Taints(&'a [&'a Taint]),
}

impl Purpose<'_> {
    pub fn is_handover(self) -> bool {
        matches!(self, Self::Handover(_))
    }
}

/// How the emptied instances are terminated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    OneByOne,
    /// One by one, and the group is short of a node until then, so each keeps its place in the batch to the end.
    InTurn,
    /// With their group.
    Together,
}

#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub purpose: Purpose<'a>,
    pub ending: Ending,
    /// How many nodes may lose pods at once. Unless they end `InTurn`, one whose pods are all held does not count.
    pub batch: i32,
    /// Without this, only the drains that have begun go on.
    pub may_begin: bool,
    /// A node that is not Ready serves nothing, so it need not wait for its turn.
    pub unready_go_at_once: bool,
    /// How many drains may begin now, whatever room the batch has.
    pub most_to_begin: i32,
    /// With this, a node's workloads must recover before it is finished, and before another drain begins.
    pub verification: Option<&'a Verification>,
}

impl<'a> Rules<'a> {
    pub fn new(purpose: Purpose<'a>, ending: Ending, batch: i32) -> Self {
        Self {
            purpose,
            ending,
            batch,
            may_begin: true,
            unready_go_at_once: true,
            most_to_begin: i32::MAX,
            verification: None,
        }
    }

    pub(super) fn for_pods(&self, cx: &Context<'_>) -> PodRules {
        PodRules::new(cx, matches!(self.purpose, Purpose::Handover(_) | Purpose::Surplus))
    }

    pub(super) fn needs_no_turn(&self, cx: &Context<'_>, instance: &Instance) -> bool {
        self.unready_go_at_once && !cx.is_ready(instance)
    }
}

/// What is left of `Rules::batch`.
pub(super) struct Allowance {
    left: i32,
    is_unused: bool,
}

impl Allowance {
    pub fn new(limit: i32) -> Self {
        Self { left: limit, is_unused: true }
    }

    pub fn left(&self) -> usize {
        usize::try_from(self.left).unwrap_or(0)
    }

    /// An instance that weighs more than the whole limit may go alone.
    pub fn fits(&self, instance: &Instance) -> bool {
        instance.weight <= self.left || (self.is_unused && self.left > 0)
    }

    pub fn is_unused(&self) -> bool {
        self.is_unused
    }

    pub fn take_all(&mut self) {
        (self.left, self.is_unused) = (0, false);
    }

    pub fn take(&mut self, instance: &Instance) {
        (self.left, self.is_unused) = (self.left.saturating_sub(instance.weight), false);
    }
}
