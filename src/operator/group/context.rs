//! What the parts of a group's reconcile work with.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::SignedDuration;
use kube::api::DynamicObject;

use crate::api::{Access, Mode, ObjectRef, ReleasePolicy};
use crate::inputs::clients::ClusterClients;
use crate::inputs::moves;
use crate::inputs::objects::{StoredCluster, StoredGroup};
use crate::inputs::request::RequestBuilder;
use crate::operator::cluster_context::ClusterContext;
use crate::operator::cluster_lease::{self, Standing};
use crate::operator::context::{GroupEntry, Operator};
use crate::operator::management::Handle;
use crate::operator::store::is_edit;
use crate::operator::triggers;
use crate::plan::{Request, Stall};
use crate::status::ReconcileError;

/// The group that is being reconciled.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub operator: &'a Operator,
    pub key: &'a ObjectRef,
    pub entry: &'a GroupEntry,
}

impl Group<'_> {
    /// Stores the reply to a write, ahead of the watch. The reply may be the first sign of someone else's edit.
    pub fn record_written(self, known: &StoredGroup, written: DynamicObject) -> Arc<StoredGroup> {
        let stored = Arc::new(StoredGroup::decode(self.key.kind, written));
        self.entry.record_written(stored.clone());
        if is_edit(known.object.meta(), stored.object.meta()) {
            triggers::related_to_group(self.operator, &stored);
        }
        stored
    }
}

/// A group whose TargetCluster has clients, with the versions of both objects that this reconcile plans from.
pub struct ReconcileContext<'a> {
    pub group: Group<'a>,
    pub stored: Arc<StoredGroup>,
    pub cluster: Arc<StoredCluster>,
    pub clients: ClusterClients,
    pub cluster_context: Arc<ClusterContext>,
    /// Why the cluster's Lease could not be read when the reconcile began.
    pub lease_error: Option<Stall>,
}

impl ReconcileContext<'_> {
    pub fn operator(&self) -> &Operator {
        self.group.operator
    }

    pub fn handle(&self) -> Handle<'_> {
        self.operator().management.group(&self.stored)
    }

    pub fn cluster_generation(&self) -> Option<i64> {
        self.cluster.object.metadata.generation
    }

    /// A group that is only observed needs no Lease, and counts as holding it.
    pub async fn lease(&self) -> Standing {
        match &self.clients.target {
            _ if !cluster_lease::is_needed(&self.stored, Some(&self.cluster.object)) => Standing::Held,
            Ok(target) => self.cluster_context.lease.standing(self.operator(), self.cluster.name(), target).await,
            Err(error) => Standing::Unknown(error.stall.clone()),
        }
    }

    /// The cluster's objects that exist and are not only observed.
    pub fn managed_objects(&self) -> BTreeSet<String> {
        let groups = self.operator().groups_of(self.cluster.name()).into_iter();
        let managed = groups.filter(|group| group.status.facts.mode != Some(Mode::Observe));
        managed.map(|group| group.object.object_ref().to_string()).collect()
    }

    /// Builds the planner's request.
    pub async fn request(&self) -> Result<Request, ReconcileError> {
        let (options, cluster) = (&self.operator().options, &self.cluster.object);
        let needs_all = cluster.spec.access == Access::Granted || ReleasePolicy::from(cluster).limits_releases();
        let mut groups = self.operator().groups_of(self.cluster.name());
        groups.retain(|other| needs_all || moves::are_related(&self.stored, other));
        let builder =
            RequestBuilder { owner: &options.owner, cluster, cluster_arn: &self.clients.arn, groups: &groups };
        let mut request = builder.request(&self.stored);
        request.settle = SignedDuration::try_from(options.settle).unwrap_or(SignedDuration::MAX);
        if request.releases.has_earlier_clusters {
            request.earlier_clusters = self.operator().earlier_clusters(cluster);
        }
        let soaks_here =
            |later: &StoredCluster| later.object.spec.releases.soak.is_some() && later.object.comes_after(cluster);
        request.soaks_releases = !self.operator().clusters.filter(soaks_here).is_empty();
        request.lease_error.clone_from(&self.lease_error);
        if let Some(deletion) = &mut request.deletion {
            deletion.cascading = self.handle().namespace_or_crd_deleting().await?;
        }
        Ok(request)
    }
}
