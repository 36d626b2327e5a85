//! The steps of a change of nodes, and how its effect on workloads is judged.

use jiff::SignedDuration;
use serde::Serialize;

use super::macros::api_struct;
use super::settings::DURATION;
use super::{Approval, FailureAction, IntOrPercent, SecretRef};

pub const MAX_STEPS: usize = 10;
const DNS_LABEL: &str = r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$";

api_struct! {
    #[derive(Eq)]
    #[schemars(extend("required" = ["nodes"]))]
    pub struct StepSpec {
        /// How many nodes are new by the end of this step: a number or a percentage.
        pub nodes: Option<IntOrPercent>,
        /// How long the workloads are watched before the next step. Default: 0s.
        #[schemars(pattern(DURATION), length(min = 2), example = &"30m")]
        pub soak: Option<String>,
        /// Manual holds the next step until someone promotes this one. Default: Automatic.
        pub approval: Option<Approval>,
    }

    #[derive(Eq)]
    pub struct VerifySpec {
        /// What follows when a workload or a check fails on the new nodes. Ignore verifies nothing. Default: RollBack.
        pub on_failure: Option<FailureAction>,
        /// How long a pod on a new node may be unready or restarting, on top of its startup probe. Default: 10m.
        #[schemars(pattern(DURATION), length(min = 2), example = &"20m")]
        pub timeout: Option<String>,
        /// The namespaces whose workloads count. Default: all.
        #[schemars(length(max = 500), inner(pattern(DNS_LABEL)))]
        pub namespaces: Option<Vec<String>>,
        /// The names of the TargetCluster's checks that must pass too.
        #[schemars(length(max = 10), inner(pattern(DNS_LABEL)))]
        pub checks: Option<Vec<String>>,
    }

    #[schemars(extend("required" = ["name", "url", "query"]))]
    pub struct PrometheusCheck {
        /// What a group's rollout.verify.checks calls it.
        #[schemars(pattern(DNS_LABEL), example = &"errors")]
        pub name: String,
        /// The address of Prometheus, without /api/v1/query.
        #[schemars(pattern(r"^https?://[!-~]+$"), length(max = 1024), example = &"https://prometheus.example")]
        pub url: String,
        /// A Secret with a bearer token. Its key is token, unless another is given.
        pub token_secret_ref: Option<SecretRef>,
        /// An instant query. $newNodes and $oldNodes stand for regular expressions of the nodes' names.
        #[schemars(length(min = 1, max = 4096))]
        pub query: String,
        /// The check fails if a value is above this.
        pub max: Option<f64>,
        /// The check fails if a value is below this.
        pub min: Option<f64>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct StepPolicy {
    pub nodes: IntOrPercent,
    pub soak: SignedDuration,
    pub approval: Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VerifyPolicy {
    pub on_failure: FailureAction,
    pub timeout: SignedDuration,
    /// With none, every namespace counts.
    pub namespaces: Vec<String>,
    pub checks: Vec<PrometheusCheck>,
}

impl Default for VerifyPolicy {
    fn default() -> Self {
        Self {
            on_failure: FailureAction::RollBack,
            timeout: SignedDuration::from_mins(10),
            namespaces: Vec::new(),
            checks: Vec::new(),
        }
    }
}

impl VerifyPolicy {
    pub fn is_on(&self) -> bool {
        self.on_failure != FailureAction::Ignore
    }
}
