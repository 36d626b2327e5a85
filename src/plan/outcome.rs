//! What the planner answers.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Reason;
use crate::api::{Disruption, GroupFacts, PlanStep};
use crate::model::state::PlanId;
use crate::model::{ClusterLock, Step};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// What to do now. Always empty in `Observe` mode.
    pub steps: Vec<Step>,
    pub locks: BTreeSet<ClusterLock>,
    pub preview: Preview,
    pub health: GroupHealth,
    /// Every node matches the spec.
    pub up_to_date: bool,
    pub facts: GroupFacts,
    /// When time alone changes the plan: a window opens, a plan has settled.
    pub wake: Option<Timestamp>,
}

/// Every change between the live group and the spec, whatever gate holds it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preview {
    /// Only a disruptive plan has one.
    pub id: Option<PlanId>,
    pub disruption: Disruption,
    pub changes: Vec<PlanStep>,
    /// How many nodes the disruption touches.
    pub nodes: i32,
    /// The user data before and after. It may hold secrets, so it is for `drover plan` alone.
    pub user_data: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GroupHealth {
    /// The spec is applied and its nodes serve.
    Ready(String),
    /// Under way: look again soon.
    Progressing(Reason, String),
    /// A gate, or `Observe`, holds a change. The group is `Ready` if `serving`.
    Gated { reason: Reason, message: String, serving: bool },
    /// It needs a person. A stall that can clear by itself, such as a blocked drain, still has steps.
    Stalled(Stall),
    /// Deletion is complete: let the object go once the steps have run.
    Finalized,
}

impl GroupHealth {
    pub fn progressing(reason: Reason, message: impl Into<String>) -> Self {
        Self::Progressing(reason, message.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stall {
    pub reason: Reason,
    /// The cause and the fix, with no request id or clock time.
    pub message: String,
}

impl Stall {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}
