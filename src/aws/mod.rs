//! Reads AWS into the planner's plain types, and carries out its steps. SDK types stay in here.
//!
//! A `Connector` holds what a process shares. It makes one `Aws` for each cluster, whose cache remembers when every
//! read began. An observation names the oldest read that it accepts, so cached and fresh ones run the same code.

mod cache;
mod connect;
mod convert;
mod diagnostics;
mod error;
mod execute;
mod inventory;
mod observe;
mod owned;
mod read;
mod token;
mod transport;
mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

pub use self::cache::MonotonicTime;
use self::connect::Connection;
pub use self::connect::Connector;
pub use self::error::{AwsError, ErrorKind, is_throttle};
pub use self::read::scaling::SCALING_GROUPS_A_CALL;
use crate::api::{AssumeRole, ClusterInfo, Tags};
use crate::model::{AwsState, AwsStep, IamStep, Image, Lifecycle, Revision, RoleUses, Subnet, Template, TemplateUser};
use crate::plan::Request;

type Result<T, E = AwsError> = std::result::Result<T, E>;

/// Where a cluster is, and how to be sure that it is the right one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClusterAddress {
    pub eks_name: String,
    /// The cluster's region. It defaults to the pinned ARN's, or else to the process's.
    pub region: Option<String>,
    pub account_id: Option<String>,
    pub assume_role: Option<AssumeRole>,
    pub pinned_arn: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Reads come from the cluster's snapshot. They are new enough to notice drift, but not to act on.
    Cached,
    /// The group and its instances are read anew. What seldom changes, such as the cluster, a role, an access entry
    /// or a generated template, may come from a read that began at this time or later and is half a minute old at most.
    /// This process's own writes always void such a read.
    Recent(MonotonicTime),
    Fresh,
}

/// One attempt at one call.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The service as IAM spells it, such as `autoscaling`.
    pub service: &'static str,
    pub action: &'a str,
    pub latency: Duration,
    /// If the attempt failed, AWS's error code or `NoReply`.
    pub error: Option<&'a str>,
}

/// A function that is called for every AWS call; see `Connector::on_call`.
pub type CallHook = Arc<dyn Fn(Call<'_>) + Send + Sync>;

/// All the capacity of a cluster, whoever made it.
#[derive(Clone, Debug, PartialEq)]
pub struct Inventory {
    pub cluster: ClusterInfo,
    pub subnets: Vec<Subnet>,
    /// Managed groups, the Auto Scaling groups of no managed group, then Fargate profiles, each sorted by name.
    pub revisions: Vec<Revision>,
    pub templates: Vec<Template>,
    /// The images that those templates name, by id.
    pub images: BTreeMap<String, Image>,
}

/// A resource with one owner's and one cluster's tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owned {
    pub kind: ResourceKind,
    /// The resource's name. For an access entry, it is the principal's ARN.
    pub name: String,
    /// What steps identify the resource by: the id of a launch template, and the name of anything else.
    pub id: String,
    pub tags: Tags,
    /// How many instances a group has. It is 0 for other resources.
    pub instances: usize,
}

/// The kinds of resource, in an order in which they can be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceKind {
    ManagedGroup,
    ScalingGroup,
    FargateProfile,
    Template,
    AccessEntry,
    InstanceProfile,
    Role,
}

/// One cluster's account and region. Clones share the credentials and the cache.
#[derive(Clone)]
pub struct Aws(Arc<Connection>);

impl Aws {
    /// Describes the cluster. If it does not exist, the result is `None` for a pinned cluster, and the error
    /// `ClusterNotFound` for any other.
    pub async fn cluster(&self, freshness: Freshness) -> Result<Option<ClusterInfo>> {
        self.0.cluster(freshness).await
    }

    /// Reads everything that the planner needs for one object, except who uses its roles and templates.
    pub async fn observe(&self, request: &Request, freshness: Freshness) -> Result<AwsState> {
        let observing = Box::pin(observe::observe(&self.0, request, freshness));
        match freshness {
            Freshness::Cached => transport::low_priority(observing).await,
            Freshness::Recent(_) | Freshness::Fresh => observing.await,
        }
    }

    /// Adds to an observation what a plan that `needs_attachments` lacks.
    pub async fn add_attachments(&self, aws_state: &mut AwsState, freshness: Freshness) -> Result<()> {
        Box::pin(observe::add_attachments(&self.0, aws_state, freshness)).await
    }

    /// The IAM role or user that the calls are made as, once one has been made. A role is given without its path.
    pub fn principal_arn(&self) -> Option<String> {
        self.0.session.principal_arn()
    }

    /// Reads what uses each role now. `freshness` is that of the search in other regions. The result has an entry for every name.
    pub async fn role_uses(
        &self,
        aws_state: &AwsState,
        role_names: &BTreeSet<String>,
        freshness: Freshness,
    ) -> Result<BTreeMap<String, RoleUses>> {
        let mut uses = BTreeMap::new();
        for role in role_names {
            uses.insert(role.clone(), Box::pin(users::of_role(&self.0, aws_state, role, freshness)).await?);
        }
        Ok(uses)
    }

    /// Reads what launches from each template now. The result has an entry for every id.
    pub async fn template_users(
        &self,
        aws_state: &AwsState,
        ids: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, Vec<TemplateUser>>> {
        Box::pin(users::of_templates(&self.0, aws_state, ids)).await
    }

    /// The instances of these Auto Scaling groups that a terminating hook holds, each with its group's name.
    pub async fn waiting_to_terminate(&self, groups: Vec<String>) -> Result<BTreeMap<String, String>> {
        let mut waiting = BTreeMap::new();
        for (name, group) in self.0.read_scaling_groups(groups).await? {
            let instances = group.revision.all_instances().filter(|it| it.lifecycle == Lifecycle::TerminatingWait);
            waiting.extend(instances.map(|instance| (instance.id.clone(), name.clone())));
        }
        Ok(waiting)
    }

    pub async fn execute(&self, step: &AwsStep) -> Result<()> {
        Box::pin(self.0.execute(step)).await
    }

    pub async fn execute_iam(&self, step: &IamStep) -> Result<()> {
        Box::pin(self.0.execute_iam(step)).await
    }

    /// Signs a new bearer token for the cluster's own API, which takes no call to AWS.
    pub async fn token(&self) -> Result<SecretString> {
        self.0.token().await
    }

    pub async fn inventory(&self) -> Result<Inventory> {
        Box::pin(inventory::inventory(&self.0)).await
    }

    /// Lists the resources that carry this owner's tags, sorted by kind and name.
    pub async fn owned(&self, owner: &str) -> Result<Vec<Owned>> {
        Box::pin(owned::owned(&self.0, owner)).await
    }

    /// Like `owned`, for node groups and Fargate profiles alone, which takes far fewer calls.
    pub async fn owned_groups(&self, owner: &str) -> Result<Vec<Owned>> {
        Box::pin(owned::owned_groups(&self.0, owner)).await
    }
}
