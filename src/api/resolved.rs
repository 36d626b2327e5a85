//! A group after defaults and validation: everything that the planner knows of a manifest.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde::Serialize;

use super::{
    Adopt, AmiType, Approval, AutoScalingSettings, AutoUpdate, Bootstrap, CapacityType, DeletionPolicy,
    DrainTimeoutAction, Ec2Settings, FargateSelector, Iam, IntOrPercent, KubernetesVersion, Labels, Mode, NodeRepair,
    ObjectRef, RehearsalMode, RenewalPolicy, Spot, StepPolicy, Strategy, Tags, Taint, VerifyPolicy, WarmPool,
};

/// How a group is handled. It resolves even from an invalid spec, so that such an object can still be deleted.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Policy {
    /// `Observe` if either the group or its TargetCluster says so.
    pub mode: Mode,
    /// Unset means `Retain` for what was adopted and `Delete` otherwise, which only the live group can tell.
    pub deletion: Option<DeletionPolicy>,
    pub adopt: Option<Adopt>,
    pub rollout: RolloutPolicy,
    pub renewal: RenewalPolicy,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RolloutPolicy {
    pub strategy: Strategy,
    /// Unset means one node, or whatever an adopted managed group already has.
    pub max_unavailable: Option<IntOrPercent>,
    pub max_surge: IntOrPercent,
    pub ready_timeout: SignedDuration,
    /// False when `ready_timeout` is a built-in.
    pub ready_timeout_given: bool,
    pub drain_timeout: SignedDuration,
    pub on_drain_timeout: DrainTimeoutAction,
    pub approval: Approval,
    pub drain: DrainPolicy,
    pub steps: Vec<StepPolicy>,
    pub verify: VerifyPolicy,
    pub rehearsal: RehearsalMode,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DrainPolicy {
    pub load_balancer_delay: SignedDuration,
    pub volume_detach_timeout: SignedDuration,
    pub wait_for_pods: SignedDuration,
    pub restart_singletons: bool,
}

impl Default for RolloutPolicy {
    fn default() -> Self {
        Self {
            strategy: Strategy::Rolling,
            max_unavailable: None,
            max_surge: IntOrPercent::Count(1),
            ready_timeout: SignedDuration::from_mins(15),
            ready_timeout_given: false,
            drain_timeout: SignedDuration::from_mins(15),
            on_drain_timeout: DrainTimeoutAction::Wait,
            approval: Approval::Automatic,
            drain: DrainPolicy {
                load_balancer_delay: SignedDuration::from_secs(60),
                volume_detach_timeout: SignedDuration::from_mins(2),
                wait_for_pods: SignedDuration::from_hours(1),
                restart_singletons: false,
            },
            steps: Vec::new(),
            verify: VerifyPolicy::default(),
            rehearsal: RehearsalMode::Hold,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ResolvedGroup {
    pub object: ObjectRef,
    pub subnets: SubnetChoice,
    pub tags: Tags,
    pub iam: Iam,
    pub capacity: Capacity,
    pub origins: Origins,
}

/// Where a group's settings come from, by their top-level fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Origins {
    pub own: BTreeSet<String>,
    pub inherited: BTreeMap<String, serde_json::Value>,
    /// A grant limits what the group's namespace may set.
    pub is_tenant: bool,
}

impl ResolvedGroup {
    pub fn node_spec(&self) -> Option<&NodeSpec> {
        match &self.capacity {
            Capacity::Nodes(node_spec) => Some(node_spec),
            Capacity::Fargate(_) => None,
        }
    }
}

/// With neither ids nor tags, the cluster's own subnets are the candidates.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SubnetChoice {
    pub ids: BTreeSet<String>,
    pub tags: Tags,
    pub zones: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Capacity {
    Nodes(Box<NodeSpec>),
    /// Sorted, without repeats.
    Fargate(Vec<FargateSelector>),
}

/// The settings of a NodeGroup or a SelfManagedNodeGroup.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeSpec {
    pub size: Size,
    /// In the user's order. Empty only beside an existing template, which may name the type.
    pub instance_types: Vec<String>,
    pub capacity_type: CapacityType,
    /// The Spot settings as given. Only the self-managed kind has them.
    pub spot: Option<Spot>,
    pub ami_type: AmiType,
    /// False when `ami_type` is only the standard image of the instance types' architecture. See `new_ami_type`.
    pub ami_type_given: bool,
    pub ami_id: Option<String>,
    pub kubernetes_version: Option<KubernetesVersion>,
    pub release_version: Option<String>,
    pub auto_update: AutoUpdate,
    /// These and the taints include what `kubeletExtraArgs`, `nodeConfig` and `bottlerocket` gave.
    pub labels: Labels,
    /// As given, and sorted by key and effect. Those with a well-known key are startup taints too.
    pub taints: Vec<Taint>,
    pub startup_taints: Vec<Taint>,
    pub template: TemplateSource,
    /// As given. With this and `disk_type` unset, the built-in disk applies.
    pub disk_size: Option<i32>,
    pub disk_type: Option<String>,
    pub key_name: Option<String>,
    pub source_security_group_ids: BTreeSet<String>,
    pub monitoring: bool,
    pub public_ip: Option<bool>,
    pub security_group_ids: BTreeSet<String>,
    /// As given. Unset means that it is attached.
    pub attach_cluster_security_group: Option<bool>,
    /// As given, without built-ins.
    pub ec2: Ec2Settings,
    /// As given, without built-ins. A NodeGroup has tags alone.
    pub auto_scaling_group: AutoScalingSettings,
    pub node_repair: Option<NodeRepair>,
    pub warm_pool: Option<WarmPool>,
    pub update_strategy: Option<String>,
    /// With labels and taints taken out, so that editing those never replaces nodes.
    pub bootstrap: Bootstrap,
    /// The paths of the fields that the object sets itself. An inherited value that it cannot use is skipped, and its own
    /// is refused.
    pub own_fields: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Size {
    pub min: i32,
    pub max: i32,
    /// The size at creation: given, inherited or built in, and within the bounds.
    pub initial: i32,
    /// `desired` in the object's own spec. Only a change of this resizes a live group.
    pub desired: Option<i32>,
    /// Hold the group at `initial`.
    pub enforce: bool,
}

impl Size {
    /// The same bounds, as far as they ask a group of `size` for no further node.
    pub fn bounds_only(self, size: i32) -> Self {
        Self { min: self.min.min(size), desired: None, enforce: false, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum TemplateSource {
    Generated,
    Eks,
    Existing { template: TemplateHandle, version: VersionChoice },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum TemplateHandle {
    Id(String),
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum VersionChoice {
    Number(i64),
    Latest,
    Default,
}

/// As AWS spells it.
impl std::fmt::Display for VersionChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Latest => f.write_str("$Latest"),
            Self::Default => f.write_str("$Default"),
        }
    }
}

impl VersionChoice {
    /// No version means the default one (ASG-5, EKS-7).
    pub fn parse(text: Option<&str>) -> Option<Self> {
        match text {
            None | Some("" | "$Default") => Some(Self::Default),
            Some("$Latest") => Some(Self::Latest),
            Some(number) => number.parse().ok().map(Self::Number),
        }
    }
}

impl NodeSpec {
    /// The type of image that a new group gets.
    pub fn new_ami_type(&self) -> AmiType {
        if self.ami_type_given || self.ami_id.is_some() {
            return self.ami_type;
        }
        AmiType::for_instance_types(&self.instance_types)
    }

    /// The security groups of a generated template, beside those of its network interfaces.
    pub fn security_groups(&self, cluster_group: Option<&String>) -> BTreeSet<String> {
        let attached = cluster_group.filter(|_| self.attach_cluster_security_group != Some(false));
        self.security_group_ids.iter().chain(attached).cloned().collect()
    }

    /// Whether an agent lifts this taint, so that only registration may set it.
    pub fn is_startup_taint(&self, taint: &Taint) -> bool {
        taint.has_startup_key() || self.startup_taints.iter().any(|startup| startup.slot() == taint.slot())
    }

    /// The taints that a node keeps for life.
    pub fn lasting_taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| !self.is_startup_taint(taint))
    }

    /// Every taint that a node registers with, sorted.
    pub fn registered_taints(&self) -> Vec<Taint> {
        let all: BTreeSet<_> = self.taints.iter().chain(&self.startup_taints).collect();
        all.into_iter().cloned().collect()
    }

    /// The Kubernetes version that `releaseVersion` starts with. Bottlerocket's releases have none (AMI-6).
    pub fn version_in_release(&self) -> Option<KubernetesVersion> {
        let release = self.release_version.as_ref().filter(|_| self.ami_type.os() != super::Os::Bottlerocket)?;
        let mut parts = release.split(['.', '-']);
        format!("{}.{}", parts.next()?, parts.next()?).parse().ok()
    }
}
