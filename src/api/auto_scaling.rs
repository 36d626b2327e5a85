//! Auto Scaling group settings, under Auto Scaling's names.

use std::collections::{BTreeMap, BTreeSet};

use super::Tags;
use super::macros::{api_struct, open_enum};

api_struct! {
    #[derive(Eq)]
    pub struct AutoScalingSettings {
        /// Tags for the Auto Scaling group alone, such as the Cluster Autoscaler's options.
        pub tags: Tags,
        /// The units that each instance type counts for, 1 to 999. Sizes then count units. For all types or none.
        pub instance_weights: BTreeMap<String, i32>,
        /// Replace Spot instances that are at risk, early. Auto Scaling does not drain them.
        pub capacity_rebalance: Option<bool>,
        /// Seconds after which Auto Scaling replaces an instance, without draining it. 0, or at least 86400.
        #[schemars(range(max = 31_536_000))]
        pub max_instance_lifetime: Option<i32>,
        /// Seconds until a new instance counts in metrics.
        pub default_instance_warmup: Option<i32>,
        /// EC2, or a comma-separated list of EBS, ELB and VPC_LATTICE.
        #[schemars(pattern(r"^(EC2|EBS|ELB|VPC_LATTICE)(,(EC2|EBS|ELB|VPC_LATTICE))*$"), example = &"ELB")]
        pub health_check_type: Option<String>,
        /// Seconds before a new instance's health is checked.
        pub health_check_grace_period: Option<i32>,
        /// Shield new instances from scale-in. drover and the Cluster Autoscaler can still remove them.
        pub new_instances_protected_from_scale_in: Option<bool>,
        /// Processes to switch off. Default: AZRebalance, which does not drain.
        pub suspended_processes: Option<Vec<String>>,
        /// Group metrics to publish each minute, such as GroupInServiceInstances.
        pub enabled_metrics: Option<Vec<String>>,
        /// The order in which Auto Scaling picks instances when it scales in.
        pub termination_policies: Option<Vec<String>>,
        /// Load balancer target groups to register instances with.
        #[serde(rename = "targetGroupARNs")]
        #[schemars(length(max = 50))]
        pub target_group_arns: Option<Vec<String>>,
        /// Classic load balancers to register instances with.
        #[schemars(length(max = 50))]
        pub load_balancer_names: Option<Vec<String>>,
        /// Hooks that hold an instance as it launches or terminates.
        #[schemars(length(max = 50))]
        pub lifecycle_hooks: Option<Vec<LifecycleHook>>,
    }

    #[derive(Eq, PartialOrd, Ord)]
    #[schemars(extend("required" = ["name", "transition"]))]
    pub struct LifecycleHook {
        /// Unique in the group.
        #[schemars(pattern(r"^[A-Za-z0-9_/-]{1,255}$"), example = &"drain")]
        pub name: String,
        /// When the hook runs.
        pub transition: LifecycleTransition,
        /// What happens at the timeout. Default: ABANDON.
        #[schemars(extend("enum" = ["CONTINUE", "ABANDON"]))]
        pub default_result: Option<String>,
        /// In seconds. Default: 3600.
        #[schemars(range(min = 30, max = 7200))]
        pub heartbeat_timeout: Option<i32>,
        /// An SNS topic or SQS queue to notify, which needs roleARN, or a Lambda function, which takes none.
        #[serde(rename = "notificationTargetARN")]
        pub notification_target_arn: Option<String>,
        /// The role with which Auto Scaling notifies the target.
        #[serde(rename = "roleARN")]
        pub role_arn: Option<String>,
        /// Text to add to each notification.
        #[schemars(length(min = 1, max = 1023))]
        pub notification_metadata: Option<String>,
    }
}

open_enum! {
    pub enum LifecycleTransition {
        Launching = "autoscaling:EC2_INSTANCE_LAUNCHING",
        Terminating = "autoscaling:EC2_INSTANCE_TERMINATING",
    }
}

/// A hook has no default transition: the schema requires one. This is the empty word.
impl Default for LifecycleTransition {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl AutoScalingSettings {
    /// Returns the settings as AWS will report them: with its defaults filled in, and sets sorted.
    pub fn complete(self) -> Self {
        let set = |items: Option<Vec<String>>| Some(Vec::from_iter(BTreeSet::from_iter(items.unwrap_or_default())));
        let policies = self.termination_policies.filter(|policies| !policies.is_empty());
        Self {
            tags: self.tags,
            instance_weights: self.instance_weights,
            capacity_rebalance: self.capacity_rebalance.or(Some(false)),
            max_instance_lifetime: self.max_instance_lifetime.or(Some(0)),
            default_instance_warmup: self.default_instance_warmup,
            health_check_type: self.health_check_type.or_else(|| Some("EC2".to_owned())),
            health_check_grace_period: self.health_check_grace_period.or(Some(0)),
            new_instances_protected_from_scale_in: self.new_instances_protected_from_scale_in.or(Some(false)),
            suspended_processes: set(self.suspended_processes),
            enabled_metrics: set(self.enabled_metrics),
            termination_policies: policies.or_else(|| Some(vec!["Default".to_owned()])),
            target_group_arns: set(self.target_group_arns),
            load_balancer_names: set(self.load_balancer_names),
            lifecycle_hooks: Some(LifecycleHook::complete_all(self.lifecycle_hooks.unwrap_or_default())),
        }
    }
}

impl LifecycleHook {
    /// Fills in AWS's defaults (ASG-17), and sorts the hooks.
    pub fn complete_all(mut hooks: Vec<Self>) -> Vec<Self> {
        for hook in &mut hooks {
            hook.default_result.get_or_insert_with(|| "ABANDON".to_owned());
            hook.heartbeat_timeout.get_or_insert(3600);
        }
        hooks.sort();
        hooks
    }
}
