//! One pass over a group. A cached read may show that there is nothing to do; anything else takes a fresh one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tokio::time::timeout;
use tracing::info;

use super::cluster_context::ClusterContext;
use super::execute::StepError;
use super::group::{Worker, status_context};
use super::store::Trigger;
use crate::api::{Access, DeletionPolicy};
use crate::aws::Freshness;
use crate::inputs::clients::ClusterClients;
use crate::inputs::objects::{StoredCluster, StoredGroup, has_finalizer};
use crate::inputs::observe::{Observation, observe_and_plan};
use crate::inputs::request::RequestBuilder;
use crate::model::{AwsState, ClusterLock, GroupKind};
use crate::plan::{GroupHealth, Plan, Reason, Request};
use crate::resolve;
use crate::status::{self, Outcome, ReconcileError};

pub enum ReconcileResult {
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

impl ReconcileResult {
    pub fn failed(group: &Arc<StoredGroup>, cluster_generation: Option<i64>, failure: ReconcileError) -> Self {
        let result = Err((failure, None));
        Self::Report(Box::new(Report { group: group.clone(), cluster_generation, result, progressed: false }))
    }
}

/// What one pass works with.
pub struct ReconcileContext {
    pub group: Arc<StoredGroup>,
    pub cluster: Arc<StoredCluster>,
    pub clients: ClusterClients,
    pub site: Arc<ClusterContext>,
}

impl ReconcileContext {
    fn report(&self, result: Result<Plan, (ReconcileError, Option<Plan>)>, progressed: bool) -> ReconcileResult {
        let cluster_generation = self.cluster.object.metadata.generation;
        ReconcileResult::Report(Box::new(Report { group: self.group.clone(), cluster_generation, result, progressed }))
    }
}

impl Worker {
    pub async fn pass(&mut self) -> ReconcileResult {
        let mut wake = self.seat.take_wake();
        let Some(group) = self.seat.object() else { return ReconcileResult::Again };
        let (name, meta) = (group.object.cluster().to_owned(), group.object.meta());
        if meta.deletion_timestamp.is_some() && !has_finalizer(meta) {
            return ReconcileResult::Idle;
        }
        let Some(cluster) = self.operator.clusters.get(&name) else {
            let message = format!("there is no TargetCluster {name}; apply one, and this object carries on");
            return self
                .without_cluster(&group, None, ReconcileError::permanent(Reason::ClusterNotFound, message))
                .await;
        };
        if !self.operator.is_in_shard(&name) {
            return ReconcileResult::Idle;
        }
        let (site, generation) = (self.operator.site(&name), cluster.object.metadata.generation);
        let offer = site.next_offer();
        let clients = match site.clients(&cluster) {
            Some(Ok(clients)) => clients,
            Some(Err(mut failure)) => {
                failure.stall.message.insert_str(0, &format!("TargetCluster {name}: "));
                return self.without_cluster(&group, Some(&cluster), failure).await;
            }
            None => {
                timeout(self.operator.options.intervals.poll, offer).await.ok();
                self.seat.wake(wake.unwrap_or(Trigger::Cached));
                return ReconcileResult::Again;
            }
        };

        let seen = group.has_current_status() && group.status.observed_cluster_generation == generation;
        if self.cache.in_flight || !seen || meta.deletion_timestamp.is_some() {
            wake = wake.max(Some(Trigger::Fresh));
        }
        let urgent = wake >= Some(Trigger::Fresh);
        let mut cx = ReconcileContext { group, cluster, clients, site: site.clone() };
        if let Some(wait) = self.cache.until_first_check().filter(|_| !urgent)
            && self.is_surely_mapped(&cx).await
        {
            self.operator.metrics.show_group(&self.key, &cx.group.status, None);
            return ReconcileResult::Later(wait);
        }
        self.cache.note_check();
        let _place = tokio::select! {
            place = if urgent { site.urgent_permits.acquire() } else { site.drift_permits.acquire() } => place,
            () = self.seat.woken(Trigger::Fresh), if !urgent => return ReconcileResult::Again,
        };
        match self.converge(&mut cx, urgent).await {
            Ok(result) => result,
            Err(failure) => {
                self.restore_mappings(&cx).await;
                ReconcileResult::failed(&cx.group, generation, failure)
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
    ) -> ReconcileResult {
        let cluster = cluster.map(|cluster| &cluster.object);
        if group.object.meta().deletion_timestamp.is_some()
            && why.stall.reason == Reason::ClusterNotFound
            && resolve::policy(&group.object, cluster).deletion != Some(DeletionPolicy::AlwaysDelete)
            && self.handle(group).namespace_or_crd_deleting().await.unwrap_or(false)
            && self.release(group).await.is_ok()
        {
            return ReconcileResult::Idle;
        }
        ReconcileResult::failed(group, cluster.and_then(|cluster| cluster.metadata.generation), why)
    }

    async fn converge(&mut self, cx: &mut ReconcileContext, urgent: bool) -> Result<ReconcileResult, ReconcileError> {
        if !has_finalizer(cx.group.object.meta()) {
            match self.handle(&cx.group).set_finalizer(true).await {
                Ok(written) => cx.group = self.remember(&cx.group, written),
                Err(error) if error.is_conflict() => return Ok(ReconcileResult::Again),
                Err(error) => return Err(error.into()),
            }
        }
        let mut request = self.request(cx).await?;
        let mut locks = std::mem::take(&mut self.cache.locks);
        if !urgent {
            let plan = self.plan(cx, &mut request, Freshness::Cached).await?.plan;
            if self.changes_nothing(cx, &plan) {
                return Ok(cx.report(Ok(plan), false));
            }
            locks = locks_of(&plan);
        }
        let (mut observation, _held) = loop {
            let held = cx.site.take(&locks).await;
            let observation = self.plan(cx, &mut request, Freshness::Fresh).await?;
            self.cache.locks = locks_of(&observation.plan);
            if self.cache.locks.is_subset(&locks) {
                break (observation, held);
            }
            locks.extend(observation.plan.locks);
        };

        let (progressed, error) = self.execute(cx, &request, &mut observation, &locks).await;
        let plan = observation.plan;
        Ok(match error {
            Some(StepError::Outdated) => ReconcileResult::Again,
            Some(StepError::Failed(failure)) => cx.report(Err((failure, Some(plan))), progressed),
            None if plan.health == GroupHealth::Finalized => {
                self.release(&cx.group).await?;
                ReconcileResult::Idle
            }
            None => cx.report(Ok(plan), progressed),
        })
    }

    pub async fn request(&self, cx: &ReconcileContext) -> Result<Request, ReconcileError> {
        let (options, cluster) = (&self.operator.options, &cx.cluster.object);
        let shares_grants = cluster.spec.access == Access::Granted;
        let groups = if shares_grants { self.operator.groups_of(cx.cluster.name()) } else { Vec::new() };
        let builder = RequestBuilder { owner: &options.owner, cluster, cluster_arn: &cx.clients.arn, groups: &groups };
        let mut request = builder.request(&cx.group);
        request.settle = SignedDuration::try_from(options.settle).unwrap_or(SignedDuration::MAX);
        if let Some(deletion) = &mut request.deletion {
            deletion.cascading = self.handle(&cx.group).namespace_or_crd_deleting().await?;
        }
        Ok(request)
    }

    async fn plan(
        &mut self,
        cx: &ReconcileContext,
        request: &mut Request,
        freshness: Freshness,
    ) -> Result<Observation, ReconcileError> {
        (request.now, request.last_plan) = (Timestamp::now(), self.cache.last_plan.clone());
        let observation = observe_and_plan(&cx.clients, request, freshness).await?;
        self.wake_role_sharers(cx, &observation.aws_state);
        // A cluster that comes back wakes its groups, but one failed read of a cluster that is up must be retried.
        if let (Some(failure), Ok(target)) = (&observation.target_error, &cx.clients.target)
            && target.reachable_since().await.is_ok()
        {
            return Err(failure.clone());
        }
        cx.site.note_instances(&self.key, observation.aws_state.instance_ids());
        self.cache.image_created = observation.image_created();
        self.cache.last_plan = observation.plan.preview.id.clone().map(|id| {
            let unchanged = request.last_plan.clone().filter(|(last, _)| *last == id);
            unchanged.unwrap_or((id, request.now))
        });
        Ok(observation)
    }

    /// EKS may take a role's access entry with its last managed group or profile (AUTH-9), and no watch shows that.
    fn wake_role_sharers(&mut self, cx: &ReconcileContext, aws_state: &AwsState) {
        let run_by_eks =
            aws_state.revisions.iter().filter(|revision| !matches!(revision.kind, GroupKind::SelfManaged(_)));
        let now: BTreeMap<_, _> =
            run_by_eks.filter_map(|revision| Some((revision.name.clone(), revision.role_arn.clone()?))).collect();
        for (_, role) in self.cache.eks_roles.iter().filter(|(name, _)| !now.contains_key(*name)) {
            self.operator.groups.wake_where(Trigger::Fresh, |key, other| {
                *key != self.key
                    && other.object.cluster() == cx.cluster.name()
                    && other.status.facts.role_arn.as_ref() == Some(role)
            });
        }
        self.cache.eks_roles = now;
    }

    /// Neither in AWS nor in the status, which an old read must not set back.
    fn changes_nothing(&self, cx: &ReconcileContext, plan: &Plan) -> bool {
        let (before, at) = (&cx.group.status, status_context(&cx.group, cx.cluster.object.metadata.generation));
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
