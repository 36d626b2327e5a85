//! One live managed group, Auto Scaling group or Fargate profile.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::state::GroupTags;
use super::{Fetched, ManagedConfigChange, TemplateVersionId};
use crate::api::{
    AmiType, AutoScalingSettings, CapacityType, DRAIN_HOOK, FargateSelector, IntOrPercent, Kind, KubernetesVersion,
    Labels, LifecycleHook, NodeRepair, Tags, Taint, VersionChoice, WarmPool,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub name: String,
    pub arn: String,
    pub state: State,
    pub created: Timestamp,
    pub tags: GroupTags,
    pub subnet_ids: BTreeSet<String>,
    /// With its path. An Auto Scaling group's is that of its template's instance profile, if it has one.
    pub role_arn: Option<String>,
    /// Health issues that EKS reports.
    pub issues: Vec<Issue>,
    pub kind: GroupKind,
}

/// An Auto Scaling group is `Active` or `Deleting`. A status that drover does not know reads as `Updating`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Creating,
    Active,
    Updating,
    Degraded,
    Deleting,
    CreateFailed,
    DeleteFailed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum GroupKind {
    Managed(Box<ManagedGroup>),
    SelfManaged(Box<ScalingGroup>),
    /// Sorted, without repeats.
    Fargate(Vec<FargateSelector>),
}

impl GroupKind {
    /// The kind of object that describes such a group.
    pub fn api_kind(&self) -> Kind {
        match self {
            Self::Managed(_) => Kind::NodeGroup,
            Self::SelfManaged(_) => Kind::SelfManagedNodeGroup,
            Self::Fargate(_) => Kind::FargateProfile,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ManagedGroup {
    /// As EKS reports them; `desired` can lag behind the Auto Scaling group's (EKS-16).
    pub sizes: Sizes,
    pub instance_types: Vec<String>,
    pub capacity_type: CapacityType,
    /// The type of EKS-optimised image, unless it is `CUSTOM` or one that drover does not know.
    pub ami_type: Option<AmiType>,
    /// The name of a type that is newer than drover.
    pub unknown_ami_type: Option<String>,
    pub version: Option<KubernetesVersion>,
    pub release_version: Option<String>,
    pub template: Option<TemplateRef>,
    pub disk_size: Option<i32>,
    pub remote_access: Option<RemoteAccess>,
    pub labels: Labels,
    /// Sorted by key and effect.
    pub taints: Vec<Taint>,
    pub max_unavailable: Option<IntOrPercent>,
    pub update_strategy: Option<String>,
    pub node_repair: Option<NodeRepair>,
    pub warm_pool: Option<WarmPool>,
    /// The newest update of type `VersionUpdate`.
    pub last_version_update: Fetched<Option<Update>>,
    /// The update of its configuration that EKS accepted a moment ago, and then failed.
    pub failed_config: Option<FailedConfig>,
    pub scaling_group: Option<ScalingGroup>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FailedConfig {
    pub change: ManagedConfigChange,
    pub errors: Vec<Issue>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RemoteAccess {
    pub key_name: Option<String>,
    pub source_security_group_ids: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub id: String,
    pub status: UpdateStatus,
    pub errors: Vec<Issue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateStatus {
    InProgress,
    Successful,
    /// Cancelled too.
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub min: i32,
    pub max: i32,
    pub desired: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateRef {
    pub id: String,
    pub version: VersionChoice,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingGroup {
    pub name: String,
    pub sizes: Sizes,
    pub tags: Tags,
    /// The keys of the tags that it gives its instances.
    pub propagated: BTreeSet<String>,
    /// What it launches, unless it uses a launch configuration.
    pub launch: Option<Launch>,
    /// A setting of its mixed instances policy that `launch` cannot hold.
    pub unsupported_override: Option<UnsupportedOverride>,
    /// Its options, less `tags` and `instance_weights`. A managed group's hooks are read only with `attachments`.
    pub options: AutoScalingSettings,
    /// drover's own lifecycle hook, which is not among the options.
    pub drain_hook: Option<LifecycleHook>,
    /// Its settings that no spec can hold.
    pub unmanaged: Vec<Unmanaged>,
    /// Its scaling policies, scheduled actions and notifications. They are read only for a replacement.
    pub attachments: Fetched<Vec<Unmanaged>>,
    /// The AWS service that runs it, and refuses every other writer (ASG-26).
    pub operator: Option<String>,
    pub instances: Vec<Instance>,
    /// Why the newest launch failed, if it did.
    pub launch_failure: Fetched<Option<String>>,
}

impl ScalingGroup {
    /// A group with no tag, option or instance.
    pub fn new(name: String, sizes: Sizes, launch: Option<Launch>) -> Self {
        Self {
            name,
            sizes,
            tags: Tags::new(),
            propagated: BTreeSet::new(),
            launch,
            unsupported_override: None,
            options: AutoScalingSettings::default(),
            drain_hook: None,
            unmanaged: Vec::new(),
            attachments: Fetched::Skipped,
            operator: None,
            instances: Vec::new(),
            launch_failure: Fetched::Skipped,
        }
    }

    pub fn set_hooks(&mut self, hooks: Vec<LifecycleHook>) {
        let (own, others): (Vec<_>, Vec<_>) = hooks.into_iter().partition(|hook| hook.name == DRAIN_HOOK);
        (self.drain_hook, self.options.lifecycle_hooks) = (own.into_iter().next(), Some(others));
    }
}

/// A setting in AWS that drover neither sets nor copies. It stays as long as its group or template does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Unmanaged {
    pub setting: String,
    pub value: String,
}

impl Unmanaged {
    pub fn new(setting: impl Into<String>, value: impl ToString) -> Self {
        Self { setting: setting.into(), value: value.to_string() }
    }
}

/// What a mixed instances policy can have beyond instance types, their weights and one share of Spot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnsupportedOverride {
    InstanceRequirements,
    LaunchTemplate,
    Image,
    DistributionSegments,
}

/// What an Auto Scaling group launches.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub template: TemplateRef,
    pub mixed_policy: Option<MixedInstancesPolicy>,
}

/// A mixed instances policy, with AWS's defaults filled in (ASG-2).
#[derive(Clone, Debug, PartialEq)]
pub struct MixedInstancesPolicy {
    pub instance_types: Vec<String>,
    /// For every type or for none (ASG-4).
    pub weights: BTreeMap<String, i32>,
    pub on_demand_base: i32,
    pub on_demand_percentage: i32,
    pub spot_strategy: String,
    /// Only with `lowest-price` (ASG-1).
    pub spot_pools: Option<i32>,
    pub spot_max_price: Option<String>,
}

pub const DEFAULT_SPOT_STRATEGY: &str = "price-capacity-optimized";
pub const ALL_ON_DEMAND: (i32, i32) = (0, 100);

impl MixedInstancesPolicy {
    /// The policy that drover gives a group which buys no Spot, less its instance types.
    pub fn on_demand() -> Self {
        Self {
            instance_types: Vec::new(),
            weights: BTreeMap::new(),
            on_demand_base: ALL_ON_DEMAND.0,
            on_demand_percentage: ALL_ON_DEMAND.1,
            spot_strategy: DEFAULT_SPOT_STRATEGY.to_owned(),
            spot_pools: None,
            spot_max_price: None,
        }
    }

    /// The on-demand base, and the on-demand percentage above it.
    pub fn share(mixed_policy: Option<&Self>) -> (i32, i32) {
        mixed_policy.map_or(ALL_ON_DEMAND, |mixed_policy| {
            on_demand_share(mixed_policy.on_demand_base, mixed_policy.on_demand_percentage)
        })
    }
}

/// At 100%, the base makes no difference.
pub fn on_demand_share(base: i32, percentage: i32) -> (i32, i32) {
    if percentage == 100 { ALL_ON_DEMAND } else { (base, percentage) }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub id: String,
    pub zone: String,
    pub instance_type: String,
    pub weight: i32,
    pub lifecycle: Lifecycle,
    /// The template id and version that it was launched from. In a managed group that is EKS's own copy (LT-6).
    pub template: Option<TemplateVersionId>,
    /// What EC2 says of the instance, once EC2 shows it.
    pub ec2: Option<Ec2Instance>,
}

impl Instance {
    pub fn launched(&self) -> Option<Timestamp> {
        self.ec2.as_ref().map(|ec2| ec2.launched)
    }

    /// An instance that EC2 does not show yet has only just been launched.
    pub fn was_launched_before(&self, time: Timestamp) -> bool {
        self.launched().is_some_and(|launched| launched < time)
    }

    /// A kubelet registers under the instance's private DNS name, or under its id.
    pub fn node_names(&self) -> Vec<String> {
        let dns_name = self.ec2.as_ref().and_then(|ec2| ec2.dns_name.clone());
        dns_name.into_iter().chain([self.id.clone()]).collect()
    }
}

/// An instance's lifecycle state in its Auto Scaling group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lifecycle {
    Pending,
    /// A launch hook holds it.
    PendingWait,
    InService,
    /// In standby, or entering it.
    Standby,
    /// A termination hook holds it, so its pods still run.
    TerminatingWait,
    Terminating,
    Detaching,
    /// In the warm pool.
    Warm,
    /// A state that drover does not know, as AWS spells it.
    Other(String),
}

impl Lifecycle {
    /// Whether the instance is on its way out of the group, and so no longer counts towards the desired size.
    pub fn is_leaving(&self) -> bool {
        match self {
            Self::TerminatingWait | Self::Terminating | Self::Detaching => true,
            Self::Pending | Self::PendingWait | Self::InService | Self::Standby | Self::Warm | Self::Other(_) => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ec2Instance {
    pub image_id: String,
    pub launched: Timestamp,
    pub dns_name: Option<String>,
    pub tags: Tags,
    /// The tags of each volume that lives and dies with the instance, by volume id. Pods' volumes are not among them.
    pub volumes: BTreeMap<String, Tags>,
}
