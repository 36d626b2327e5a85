//! Settings that come from managed node groups, under EKS's names.

use super::RepairCondition;
use super::macros::api_struct;
use super::settings::DURATION;

/// The `updateStrategy` of a group that names none (EKS-20).
pub const DEFAULT_UPDATE_STRATEGY: &str = "DEFAULT";

api_struct! {
    #[derive(Eq)]
    pub struct NodeRepair {
        /// Default: true, once nodeRepair is given.
        pub enabled: Option<bool>,
        /// Stop repairing when more nodes than this are unhealthy.
        #[schemars(range(min = 1))]
        pub max_unhealthy_node_threshold_count: Option<i32>,
        /// Stop repairing when more than this share of nodes is unhealthy.
        #[schemars(range(min = 1, max = 100))]
        pub max_unhealthy_node_threshold_percentage: Option<i32>,
        /// How many nodes to repair at once.
        #[schemars(range(min = 1))]
        pub max_parallel_nodes_repaired_count: Option<i32>,
        /// What share of the unhealthy nodes to repair at once.
        #[schemars(range(min = 1, max = 100))]
        pub max_parallel_nodes_repaired_percentage: Option<i32>,
        /// What EKS does for particular faults, in place of its own rules.
        #[schemars(length(max = 100))]
        pub overrides: Option<Vec<RepairOverride>>,
        /// How long a node may be NotReady, or an instance have no Node, before it is replaced. Default: 10m.
        #[schemars(pattern(DURATION), length(min = 2), example = &"10m")]
        pub after: Option<String>,
        /// Further conditions of a Node that count as unhealthy.
        #[schemars(length(max = 50))]
        pub conditions: Option<Vec<RepairCondition>>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    #[schemars(extend("required" = [
        "nodeMonitoringCondition", "nodeUnhealthyReason", "minRepairWaitTimeMins", "repairAction",
    ]))]
    pub struct RepairOverride {
        /// A condition of the node monitoring agent, such as AcceleratedHardwareReady.
        #[schemars(length(min = 1))]
        pub node_monitoring_condition: String,
        /// The reason that the agent gives, such as NvidiaXID13Error.
        #[schemars(length(min = 1))]
        pub node_unhealthy_reason: String,
        /// Minutes to wait before the repair.
        #[schemars(range(min = 1))]
        pub min_repair_wait_time_mins: i32,
        /// The repair.
        #[schemars(extend("enum" = ["Replace", "Reboot", "NoAction"]))]
        pub repair_action: String,
    }

    #[derive(Eq)]
    pub struct WarmPool {
        /// Default: true, once warmPoolConfig is given.
        pub enabled: Option<bool>,
        /// The fewest instances that wait in the pool. Default: 0.
        pub min_size: Option<i32>,
        /// The most instances in the group and the pool together. Default: scaling.max.
        pub max_group_prepared_capacity: Option<i32>,
        /// The state in which instances wait. Default: STOPPED.
        #[schemars(extend("enum" = ["STOPPED", "RUNNING", "HIBERNATED"]))]
        pub pool_state: Option<String>,
        /// Put an instance back in the pool on a scale-in. Default: false.
        pub reuse_on_scale_in: Option<bool>,
    }
}

impl WarmPool {
    /// Auto Scaling's word for a pool that may fill the group up to its maximum.
    pub const UP_TO_MAXIMUM: i32 = -1;

    /// Returns a pool with AWS's defaults filled in. One that is off has no other setting.
    pub fn complete(pool: Option<&Self>) -> Self {
        let Some(pool) = pool.filter(|pool| pool.enabled != Some(false)).cloned() else {
            return Self { enabled: Some(false), ..Self::default() };
        };
        Self {
            enabled: Some(true),
            min_size: pool.min_size.or(Some(0)),
            max_group_prepared_capacity: pool.max_group_prepared_capacity.filter(|most| *most != Self::UP_TO_MAXIMUM),
            pool_state: pool.pool_state.or(Some("STOPPED".to_owned())),
            reuse_on_scale_in: pool.reuse_on_scale_in.or(Some(false)),
        }
    }

    /// Whether an instance that has run is resumed later, which Bottlerocket cannot be (EKS-38).
    pub fn resumes_instances(&self) -> bool {
        self.pool_state.as_deref() == Some("HIBERNATED") || self.reuse_on_scale_in == Some(true)
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }
}
