//! Facts of the account and region that rarely change: subnets, instance types and images.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{AmiType, Architecture, KubernetesVersion, Tags};

/// What to look up for one object; see `plan::reads`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CatalogQuery {
    pub instance_types: BTreeSet<String>,
    pub image_ids: BTreeSet<String>,
    pub releases: BTreeSet<ReleaseQuery>,
    /// The images of those releases are wanted too, for their age.
    pub dates_releases: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReleaseQuery {
    pub ami_type: AmiType,
    pub version: KubernetesVersion,
    /// The release to look up. Without one, the recommended release is.
    pub release_version: Option<String>,
}

/// The answers to `CatalogQuery`. What does not exist is left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    /// Every subnet of the cluster's VPC.
    pub subnets: Vec<Subnet>,
    /// The security groups that carry the cluster's tag. They are read only for a group of nodes.
    pub security_groups: Vec<TaggedSecurityGroup>,
    pub instance_types: BTreeMap<String, InstanceType>,
    /// The names of all the region's types, for a suggestion. Read only when a needed type does not exist.
    pub known_instance_types: Vec<String>,
    pub images: BTreeMap<String, Image>,
    pub releases: BTreeMap<ReleaseQuery, Release>,
    /// How many groups or profiles of the object's kind the cluster has.
    pub groups_of_kind: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    /// Its route table, or the VPC's main one, routes to an internet gateway.
    pub public: bool,
    pub maps_public_ip: bool,
    /// A route leads out of the VPC, or the VPC has an endpoint for ECR.
    pub has_way_out: bool,
    /// Of IPv4.
    pub free_addresses: Option<i32>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaggedSecurityGroup {
    pub id: String,
    /// The security groups from which it admits DNS queries.
    pub dns_sources: BTreeSet<String>,
    /// It admits DNS queries from itself and from no range of addresses, and running nodes have it without the cluster
    /// security group. That is how terraform-aws-eks sets nodes up.
    pub guards_dns: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InstanceType {
    /// Its architecture, if EKS has images for that.
    pub architecture: Option<Architecture>,
    pub zones: BTreeSet<String>,
    /// Bare metal counts as Nitro.
    pub is_nitro: bool,
    pub addresses_per_interface: Option<i32>,
    /// Of its first network card.
    pub interfaces: i32,
    pub vcpus: i32,
    pub memory_mib: i64,
    pub gpus: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub id: String,
    pub name: String,
    pub architecture: Option<Architecture>,
    pub windows: bool,
    pub root_device: Option<String>,
    pub created: Option<jiff::Timestamp>,
}

impl Image {
    /// The type and the Kubernetes version, if it is named as EKS names its own images.
    pub fn as_stock(&self) -> Option<(AmiType, KubernetesVersion)> {
        AmiType::of_image_name(&self.name)
    }
}

/// An EKS-optimised image, from SSM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub image_id: String,
    /// In the form that EKS takes (AMI-6). Windows publishes none (AMI-5): there it comes from the image's name.
    pub release_version: Option<String>,
}
