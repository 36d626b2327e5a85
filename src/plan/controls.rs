//! What people ask of a change with the annotations `paused`, `abort` and `promote`.

use super::APPROVED_ON_CLUSTER;
use crate::api::PROMOTE_ANNOTATION;
use crate::model::state::PlanId;

/// The step that a promotion names to lift a halt, and to pass nothing else.
pub const HALT_STEP: i32 = 0;
const BEFORE_PROMOTION: &str = "or put ";

#[derive(Clone, Debug, Default)]
pub struct Controls {
    pub pause: Option<Pause>,
    /// Plan ids, from the object and from its TargetCluster.
    pub aborted: Vec<String>,
    /// Those promotions that count, each as `PLAN/STEP`.
    pub promoted: Vec<String>,
    /// Only a promotion on the TargetCluster counts.
    pub is_promoted_on_cluster: bool,
}

#[derive(Clone, Debug)]
pub struct Pause {
    pub reason: String,
    /// The name of the TargetCluster, if that is what was paused.
    pub cluster: Option<String>,
}

impl Pause {
    pub fn message(&self) -> String {
        let reason = if self.reason.is_empty() { String::new() } else { format!(" ({})", self.reason) };
        match &self.cluster {
            Some(name) => format!("TargetCluster {name} is paused{reason}; `drover resume tc/{name}` goes on"),
            None => format!("the group is paused{reason}; `drover resume` goes on"),
        }
    }
}

impl Controls {
    pub fn aborts(&self, plan: &PlanId) -> bool {
        self.aborted.iter().any(|id| id == plan.as_str())
    }

    pub fn promotes(&self, plan: &PlanId, step: i32) -> bool {
        self.promoted.contains(&format!("{plan}/{step}"))
    }

    /// Whether any promotion names the plan.
    pub fn promotes_plan(&self, plan: &PlanId) -> bool {
        self.promoted.iter().any(|promotion| promotion.split('/').next() == Some(plan.as_str()))
    }

    /// How to promote. It ends a message, from which the command line reads what to put where.
    pub fn advice(&self, plan: &PlanId, step: i32) -> String {
        let object = if self.is_promoted_on_cluster { APPROVED_ON_CLUSTER } else { "this object" };
        format!(
            "run `drover promote`, {BEFORE_PROMOTION}{plan}/{step} in the annotation {PROMOTE_ANNOTATION} of {object}"
        )
    }
}

/// The promotion that a status message asks for, if it ends in `Controls::advice`.
pub fn promotion_in(message: &str) -> Option<&str> {
    let (_, advice) = message.rsplit_once(BEFORE_PROMOTION)?;
    advice.split(' ').next().filter(|_| advice.contains(PROMOTE_ANNOTATION))
}
