//! One pass over a group. A cached read may show that there is nothing to do; anything else takes a fresh one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tokio::time::timeout;
use tracing::info;

use super::execute::Halt;
use super::group::{Worker, status_context};
use super::roster::Wake;
use super::site::Site;
use crate::api::{Access, DeletionPolicy};
use crate::aws::Freshness;
use crate::inputs::clients::Link;
use crate::inputs::objects::{StoredCluster, StoredGroup, has_finalizer};
use crate::inputs::observe::{Examined, examine};
use crate::inputs::request::Setting;
use crate::model::{AwsState, ClusterLock, GroupKind};
use crate::plan::{GroupHealth, Plan, Reason, Request};
use crate::resolve;
use crate::status::{self, Outcome, ReconcileError};

pub enum Ending {
    /// The object is another shard's, or has been let go.
    Idle,
    /// Its first drift check is not due yet.
    Later(std::time::Duration),
    /// What the pass relied on has changed, or is not there yet.
    Again,
    Report(Box<Report>),
}

pub struct Report {
    /// As the pass saw it.
    pub group: Arc<StoredGroup>,
    pub cluster_generation: Option<i64>,
    /// A failure comes with the plan, if it was one of its steps that failed.
    pub result: Result<Plan, (ReconcileError, Option<Plan>)>,
    pub progressed: bool,
}

impl Ending {
    pub fn failed(group: &Arc<StoredGroup>, cluster_generation: Option<i64>, failure: ReconcileError) -> Self {
        let result = Err((failure, None));
        Self::Report(Box::new(Report { group: group.clone(), cluster_generation, result, progressed: false }))
    }
}

/// What one pass works with.
pub struct Scene {
    pub group: Arc<StoredGroup>,
    pub cluster: Arc<StoredCluster>,
    pub link: Link,
    pub site: Arc<Site>,
}

impl Scene {
    fn report(&self, result: Result<Plan, (ReconcileError, Option<Plan>)>, progressed: bool) -> Ending {
        let cluster_generation = self.cluster.object.metadata.generation;
        Ending::Report(Box::new(Report { group: self.group.clone(), cluster_generation, result, progressed }))
    }
}

impl Worker {
    pub async fn pass(&mut self) -> Ending {
        let mut wake = self.seat.take_wake();
        let Some(group) = self.seat.object() else { return Ending::Again };
        let (name, meta) = (group.object.cluster().to_owned(), group.object.meta());
        if meta.deletion_timestamp.is_some() && !has_finalizer(meta) {
            return Ending::Idle;
        }
        let Some(cluster) = self.operator.clusters.get(&name) else {
            let message = format!("there is no TargetCluster {name}; apply one, and this object carries on");
            return self
                .without_cluster(&group, None, ReconcileError::permanent(Reason::ClusterNotFound, message))
                .await;
        };
        if !self.operator.is_in_shard(&name) {
            return Ending::Idle;
        }
        let (site, generation) = (self.operator.site(&name), cluster.object.metadata.generation);
        let offer = site.next_offer();
        let link = match site.link(&cluster) {
            Some(Ok(link)) => link,
            Some(Err(mut failure)) => {
                failure.stall.message.insert_str(0, &format!("TargetCluster {name}: "));
                return self.without_cluster(&group, Some(&cluster), failure).await;
            }
            None => {
                timeout(self.operator.options.intervals.poll, offer).await.ok();
                self.seat.wake(wake.unwrap_or(Wake::Look));
                return Ending::Again;
            }
        };

        let seen = group.has_current_status() && group.status.observed_cluster_generation == generation;
        if self.memory.in_flight || !seen || meta.deletion_timestamp.is_some() {
            wake = wake.max(Some(Wake::Refresh));
        }
        let urgent = wake >= Some(Wake::Refresh);
        let mut scene = Scene { group, cluster, link, site: site.clone() };
        if let Some(wait) = self.memory.until_first_check().filter(|_| !urgent)
            && self.is_surely_mapped(&scene).await
        {
            self.operator.metrics.show_group(&self.key, &scene.group.status, None);
            return Ending::Later(wait);
        }
        self.memory.note_check();
        let _place = tokio::select! {
            place = if urgent { site.urgent_lane.acquire() } else { site.drift_lane.acquire() } => place,
            () = self.seat.woken(Wake::Refresh), if !urgent => return Ending::Again,
        };
        match self.converge(&mut scene, urgent).await {
            Ok(ending) => ending,
            Err(failure) => {
                self.restore_mappings(&scene).await;
                Ending::failed(&scene.group, generation, failure)
            }
        }
    }

    /// A namespace that is being deleted would keep the nodes anyway, so it is not held up for a cluster that is not
    /// to be had.
    async fn without_cluster(
        &self,
        group: &Arc<StoredGroup>,
        cluster: Option<&StoredCluster>,
        why: ReconcileError,
    ) -> Ending {
        let cluster = cluster.map(|cluster| &cluster.object);
        if group.object.meta().deletion_timestamp.is_some()
            && why.stall.reason == Reason::ClusterNotFound
            && resolve::policy(&group.object, cluster).deletion != Some(DeletionPolicy::AlwaysDelete)
            && self.handle(group).is_swept_away().await.unwrap_or(false)
            && self.release(group).await.is_ok()
        {
            return Ending::Idle;
        }
        Ending::failed(group, cluster.and_then(|cluster| cluster.metadata.generation), why)
    }

    async fn converge(&mut self, scene: &mut Scene, urgent: bool) -> Result<Ending, ReconcileError> {
        if !has_finalizer(scene.group.object.meta()) {
            match self.handle(&scene.group).set_finalizer(true).await {
                Ok(written) => scene.group = self.remember(&scene.group, written),
                Err(error) if error.is_conflict() => return Ok(Ending::Again),
                Err(error) => return Err(error.into()),
            }
        }
        let mut request = self.request(scene).await?;
        let mut locks = std::mem::take(&mut self.memory.locks);
        if !urgent {
            let plan = self.plan(scene, &mut request, Freshness::Cached).await?.plan;
            if self.changes_nothing(scene, &plan) {
                return Ok(scene.report(Ok(plan), false));
            }
            locks = locks_of(&plan);
        }
        let (mut examined, _held) = loop {
            let held = scene.site.take(&locks).await;
            let examined = self.plan(scene, &mut request, Freshness::Fresh).await?;
            self.memory.locks = locks_of(&examined.plan);
            if self.memory.locks.is_subset(&locks) {
                break (examined, held);
            }
            locks.extend(examined.plan.locks);
        };

        let (progressed, halt) = self.execute(scene, &request, &mut examined, &locks).await;
        let plan = examined.plan;
        Ok(match halt {
            Some(Halt::Outdated) => Ending::Again,
            Some(Halt::Failed(failure)) => scene.report(Err((failure, Some(plan))), progressed),
            None if plan.health == GroupHealth::Finalized => {
                self.release(&scene.group).await?;
                Ending::Idle
            }
            None => scene.report(Ok(plan), progressed),
        })
    }

    pub async fn request(&self, scene: &Scene) -> Result<Request, ReconcileError> {
        let (options, cluster) = (&self.operator.options, &scene.cluster.object);
        let shares_grants = cluster.spec.access == Access::Granted;
        let groups = if shares_grants { self.operator.groups_of(scene.cluster.name()) } else { Vec::new() };
        let setting = Setting { owner: &options.owner, cluster, cluster_arn: &scene.link.arn, groups: &groups };
        let mut request = setting.request(&scene.group);
        request.settle = SignedDuration::try_from(options.settle).unwrap_or(SignedDuration::MAX);
        if let Some(deletion) = &mut request.deletion {
            deletion.cascading = self.handle(&scene.group).is_swept_away().await?;
        }
        Ok(request)
    }

    async fn plan(
        &mut self,
        scene: &Scene,
        request: &mut Request,
        freshness: Freshness,
    ) -> Result<Examined, ReconcileError> {
        (request.now, request.last_plan) = (Timestamp::now(), self.memory.last_plan.clone());
        let examined = examine(&scene.link, request, freshness).await?;
        self.wake_role_sharers(scene, &examined.aws_state);
        // A cluster that comes back wakes its groups, but one failed read of a cluster that is up must be retried.
        if let (Some(failure), Ok(target)) = (&examined.blind, &scene.link.target)
            && target.reachable_since().await.is_ok()
        {
            return Err(failure.clone());
        }
        scene.site.note_instances(&self.key, examined.aws_state.instance_ids());
        self.memory.image_made = examined.image_made();
        self.memory.last_plan = examined.plan.preview.id.clone().map(|id| {
            let unchanged = request.last_plan.clone().filter(|(last, _)| *last == id);
            unchanged.unwrap_or((id, request.now))
        });
        Ok(examined)
    }

    /// EKS may take a role's access entry with its last managed group or profile (AUTH-9), and no watch shows that.
    fn wake_role_sharers(&mut self, scene: &Scene, aws_state: &AwsState) {
        let run_by_eks =
            aws_state.revisions.iter().filter(|revision| !matches!(revision.kind, GroupKind::SelfManaged(_)));
        let now: BTreeMap<_, _> =
            run_by_eks.filter_map(|revision| Some((revision.name.clone(), revision.role_arn.clone()?))).collect();
        for (_, role) in self.memory.eks_roles.iter().filter(|(name, _)| !now.contains_key(*name)) {
            self.operator.groups.wake_where(Wake::Refresh, |key, other| {
                *key != self.key
                    && other.object.cluster() == scene.cluster.name()
                    && other.status.facts.role_arn.as_ref() == Some(role)
            });
        }
        self.memory.eks_roles = now;
    }

    /// Neither in AWS nor in the status, which an old read must not set back.
    fn changes_nothing(&self, scene: &Scene, plan: &Plan) -> bool {
        let (before, at) =
            (&scene.group.status, status_context(&scene.group, scene.cluster.object.metadata.generation));
        let outcome = Outcome::Done { plan, progressed: false };
        !status::is_in_flight(plan)
            && status::conclude(before, outcome, self.operator.options.intervals, at).0 == *before
    }

    async fn release(&self, group: &StoredGroup) -> Result<(), ReconcileError> {
        // The status may have been written since the pass began.
        let latest = self.seat.object().filter(|latest| latest.object.meta().uid == group.object.meta().uid);
        let Some(latest) = latest else { return Ok(()) };
        match self.handle(&latest).set_finalizer(false).await {
            Err(error) if error.code() != Some(404) => return Err(error.into()),
            _ => info!("released"),
        }
        Ok(())
    }
}

/// Only steps need a turn.
pub fn locks_of(plan: &Plan) -> BTreeSet<ClusterLock> {
    if plan.steps.is_empty() { BTreeSet::new() } else { plan.locks.clone() }
}
