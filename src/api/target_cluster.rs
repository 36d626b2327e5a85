//! The TargetCluster kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::macros::{api_struct, is_unset};
use super::settings::ROLE_ARN;
use super::{
    Access, Approval, Freeze, Kind, Mode, NodeAuth, PrometheusCheck, ReleaseSettings, Settings, Tags, Taint,
    TargetClusterStatus, Window,
};

/// How to reach the cluster, and the defaults and limits for its groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "eks.drover.dev", version = "v1alpha1", kind = "TargetCluster", shortname = "tc")]
#[kube(status = "TargetClusterStatus", derive = "PartialEq", derive = "Default")]
#[kube(doc = "An existing EKS cluster whose capacity drover runs.")]
#[serde(rename_all = "camelCase")]
pub struct TargetClusterSpec {
    /// The cluster's name in EKS. It cannot change. Default: this object's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[0-9A-Za-z][A-Za-z0-9_-]*$"), length(max = 100), example = &"prod")]
    pub eks_name: Option<String>,
    /// The cluster's region. It can be added later, and cannot change. Default: the operator's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[a-z]+(-[a-z]+)+-[0-9]+$"), length(max = 32), example = &"us-east-1")]
    pub region: Option<String>,
    /// Act in no account but this one. In quotes.
    #[serde(rename = "accountID", skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[0-9]{12}$"), example = &"123456789012")]
    pub account_id: Option<String>,
    /// A role to assume for everything in this cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assume_role: Option<AssumeRole>,
    /// The role that the command line assumes, unless your credentials are of the cluster's account. Default: assumeRole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_role: Option<AssumeRole>,
    /// A kubeconfig with static credentials. Default: the endpoint, CA and a token from AWS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubeconfig_secret_ref: Option<SecretRef>,
    /// How node roles are let into the cluster. Default: Auto, which follows its authentication mode.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub node_auth: NodeAuth,
    /// Settings that groups inherit.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub defaults: Defaults,
    /// When, and how many at once, groups may replace nodes.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub disruption: DisruptionSettings,
    /// Which releases autoUpdate, and a new group with no pin, may take. Default: the one that AWS recommends.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub releases: ReleaseSettings,
    /// Prometheus queries that groups can name in rollout.verify.checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub checks: Vec<PrometheusCheck>,
    /// Open lets in any group that RBAC allows. Granted lets in only what grants lists. Default: Open.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub access: Access,
    /// What each namespace may ask for, under access Granted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
    /// Observe plans and reports for every group but changes nothing. Default: Manage.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub mode: Mode,
}

api_struct! {
    #[derive(Eq, Hash)]
    #[schemars(extend("required" = ["arn"]))]
    pub struct AssumeRole {
        /// The role's ARN.
        #[schemars(pattern(ROLE_ARN), example = &"arn:aws:iam::123456789012:role/drover")]
        pub arn: String,
        /// The external id that the role's trust policy asks for.
        #[serde(rename = "externalID")]
        #[schemars(length(min = 2, max = 1224))]
        pub external_id: Option<String>,
    }

    #[derive(Eq, Hash)]
    #[schemars(extend("required" = ["namespace", "name"]))]
    pub struct SecretRef {
        /// The Secret's namespace.
        #[schemars(length(min = 1, max = 63))]
        pub namespace: String,
        /// The Secret's name.
        #[schemars(length(min = 1, max = 253))]
        pub name: String,
        /// The key within the Secret. Default: kubeconfig, or token for a check.
        pub key: Option<String>,
    }

    pub struct Defaults {
        /// AWS tags for groups of every kind.
        pub tags: Tags,
        /// Defaults for each NodeGroup.
        pub node_group: Settings,
        /// Defaults for each SelfManagedNodeGroup.
        pub self_managed_node_group: Settings,
        /// Defaults for each FargateProfile.
        pub fargate_profile: Settings,
    }

    pub struct DisruptionSettings {
        /// How many groups may replace or evict at once. 0 holds them all. Default: 1.
        pub max_groups: Option<i32>,
        /// When such a change may start. Default: at any time.
        #[schemars(length(max = 50))]
        pub windows: Vec<Window>,
        /// Times in which changes stand still, as under a pause.
        #[schemars(length(max = 50))]
        pub freezes: Vec<Freeze>,
        /// Manual holds every group's disruptive plans until they are approved on this object. Default: Automatic.
        pub approval: Approval,
    }

    #[schemars(extend("required" = ["namespaces"]))]
    pub struct Grant {
        /// The namespaces that this grant is for. A namespace has at most one grant.
        #[schemars(length(min = 1), inner(pattern(r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")))]
        pub namespaces: Vec<String>,
        /// The most that scaling.max may add up to in each namespace. Default: no limit.
        pub max_nodes: Option<i32>,
        /// The most groups, of all three kinds together, in each namespace. Default: no limit.
        pub max_groups: Option<i32>,
        /// The most GiB that all the volumes of one node may add up to. Default: no limit.
        pub max_disk_size: Option<i32>,
        /// Spec fields allowed beyond the safe set, such as bootstrap or ec2.metadataOptions. * allows all.
        pub fields: Vec<String>,
        /// Roles and instance profiles allowed. Default: only the cluster's defaults.
        #[serde(rename = "roleARNs")]
        pub role_arns: Vec<String>,
        /// Subnets allowed. Default: only the cluster's defaults.
        #[serde(rename = "subnetIDs")]
        pub subnet_ids: Vec<String>,
        /// Images allowed. Default: only the cluster's defaults.
        #[serde(rename = "amiIDs")]
        pub ami_ids: Vec<String>,
        /// Instance types allowed; a trailing * matches any ending. Default: all.
        pub instance_types: Vec<String>,
        /// What label keys may start with, such as team-a.example.com/.
        pub label_prefixes: Vec<String>,
        /// Taints that each node group must carry.
        pub required_taints: Vec<Taint>,
        /// Namespaces of the target cluster that Fargate selectors may name. Default: none.
        pub fargate_namespaces: Vec<String>,
    }
}

/// The limits of a namespace's grant. Where there is no grant to keep to, there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caps {
    pub nodes: Option<i32>,
    pub groups: Option<i32>,
    pub disk_size: Option<i32>,
}

impl TargetCluster {
    pub fn eks_name(&self) -> &str {
        self.spec.eks_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}

impl SecretRef {
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or("kubeconfig")
    }
}

impl Defaults {
    pub fn of(&self, kind: Kind) -> &Settings {
        match kind {
            Kind::NodeGroup => &self.node_group,
            Kind::SelfManagedNodeGroup => &self.self_managed_node_group,
            Kind::FargateProfile => &self.fargate_profile,
        }
    }
}
