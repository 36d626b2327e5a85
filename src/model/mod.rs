//! What the planner reads and what it asks for, as plain types: AWS, the cluster, drover's own tags, and steps.

pub mod aws_auth;
mod catalog;
mod cluster;
mod describe;
pub mod digest;
mod iam;
mod identity;
mod lookup;
mod revision;
pub mod state;
mod step;
pub mod tags;
mod template;

pub use aws_auth::AwsAuthMap;
pub use catalog::*;
pub use cluster::*;
pub use describe::list;
pub use iam::*;
pub use identity::Identity;
pub use lookup::*;
pub use revision::*;
pub use step::*;
pub use template::*;

use crate::api::{ClusterInfo, Kind, Tags};

/// What AWS holds that bears on one object.
#[derive(Clone, Debug, PartialEq)]
pub struct AwsState {
    pub cluster: ClusterInfo,
    /// EKS no longer has the cluster. Only its name, ARN, partition, region and account are then meaningful.
    pub cluster_gone: bool,
    /// Resources of the object's kind that carry its `object` and `cluster` tags under any owner, that bear a name
    /// which drover would give them (`Identity::could_name`), or that `adopt` names.
    pub revisions: Vec<Revision>,
    /// Templates with the object's tags under any owner or with its generated name, the one that the spec names,
    /// and those that the revisions use.
    pub templates: Vec<Template>,
    /// The cluster's managed groups, Fargate profiles and drover-tagged Auto Scaling groups, this object's too. Those
    /// that are active and have no rollout may be left out, unless the request has `max_nodes`.
    pub peers: Vec<PeerGroup>,
    pub access: Access,
    pub catalog: Catalog,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PeerGroup {
    pub kind: Kind,
    pub name: String,
    pub state: State,
    /// Its maximum size.
    pub max: i32,
    pub tags: Tags,
}
