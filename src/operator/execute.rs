//! Carries out a plan's steps, for as long as what they were planned from still holds.

use std::collections::BTreeSet;

use kube::api::{DynamicObject, ObjectMeta};
use tracing::{debug, info};

use super::events;
use super::group::Worker;
use super::pass::{ReconcileContext, locks_of};
use super::store::is_edit;
use crate::inputs::objects::{cluster_resource, has_finalizer, trim};
use crate::inputs::observe::Observation;
use crate::model::{ClusterLock, Step, TargetStep};
use crate::plan::{Plan, Reason, Request};
use crate::status::ReconcileError;

const RECENT_STEPS: usize = 256;
/// Races for aws-auth that one pass may lose before it lets other groups have a go.
const SWAP_RETRIES: usize = 8;

pub enum StepError {
    /// The object or its TargetCluster is no longer as the plan assumed.
    Outdated,
    Failed(ReconcileError),
}

impl<E: Into<ReconcileError>> From<E> for StepError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Worker {
    /// Stops at the first step that fails. Says too whether any step was new. `turns` are those that the caller holds.
    pub async fn execute(
        &mut self,
        cx: &ReconcileContext,
        request: &Request,
        observation: &mut Observation,
        locks: &BTreeSet<ClusterLock>,
    ) -> (bool, Option<StepError>) {
        let mut error = match aws_auth_write(&observation.plan) {
            Some(_) => self.swap_aws_auth(cx, request, observation, locks).await.err(),
            None if observation.plan.steps.is_empty() => None,
            None => self.confirm(cx).await.err(),
        };
        let (mut new, swapped) = (Vec::new(), aws_auth_write(&observation.plan));
        for step in &observation.plan.steps {
            if error.is_none() && Some(step) != swapped {
                error = self.take_step(cx, request, step).await.err();
            }
            if error.is_some() {
                break;
            }
            if self.note(step) {
                new.push(step);
            }
        }
        let metrics = &self.operator.metrics;
        if request.was_ready && request.deletion.is_none() && !new.is_empty() && !self.cache.in_flight {
            metrics.repaired(&self.key.kind.to_string());
        }
        for spec in new.iter().filter_map(|step| events::of_step(step)) {
            self.handle(&cx.group).publish(spec).await;
        }
        (!new.is_empty(), error)
    }

    /// Plans again from the newest aws-auth, and makes the write that this plan starts with, if it still does. No other
    /// call comes between the read and the write, or a busy writer would win every race.
    async fn swap_aws_auth(
        &self,
        cx: &ReconcileContext,
        request: &Request,
        observation: &mut Observation,
        locks: &BTreeSet<ClusterLock>,
    ) -> Result<(), StepError> {
        let target = cx.clients.target.clone()?;
        let _alone = cx.site.aws_auth.lock().await;
        tokio::try_join!(self.confirm(cx), self.may_go_on(cx, request))?;
        let mut retries = 0..SWAP_RETRIES;
        loop {
            observation.replan(request, target.aws_auth_fresh().await?);
            if !locks_of(&observation.plan).is_subset(locks) {
                return Err(StepError::Outdated);
            }
            let Some(write) = aws_auth_write(&observation.plan) else { return Ok(()) };
            match self.send(cx, write).await {
                Err(StepError::Failed(lost)) if lost.stall.reason == Reason::Retrying && retries.next().is_some() => {}
                result => return result,
            }
        }
    }

    /// A watch can lag or hang, so both objects are read again before anything is done in their name.
    async fn confirm(&self, cx: &ReconcileContext) -> Result<(), StepError> {
        let cluster = &cx.cluster.object.metadata;
        let handles = (self.handle(&cx.group), self.operator.management.handle(cluster_resource(), cluster));
        let live = tokio::try_join!(handles.0.read(), handles.1.read())?;
        let meta = |live: Option<DynamicObject>| live.map(|live| trim(live.metadata));
        holds(cx, meta(live.0).as_ref(), meta(live.1).as_ref())
    }

    pub async fn take_step(&self, cx: &ReconcileContext, request: &Request, step: &Step) -> Result<(), StepError> {
        self.may_go_on(cx, request).await?;
        self.send(cx, step).await
    }

    async fn may_go_on(&self, cx: &ReconcileContext, request: &Request) -> Result<(), StepError> {
        let (group, cluster) = (self.seat.object(), self.operator.clusters.get(&cx.cluster.name().to_owned()));
        holds(cx, group.as_deref().map(AsRef::as_ref), cluster.as_deref().map(AsRef::as_ref))?;
        let chosen_deletion = request.deletion.is_some_and(|deletion| !deletion.cascading);
        if !self.operator.is_in_shard(cx.cluster.name())
            || (chosen_deletion && self.handle(&cx.group).namespace_or_crd_deleting().await?)
        {
            return Err(StepError::Outdated);
        }
        Ok(())
    }

    async fn send(&self, cx: &ReconcileContext, step: &Step) -> Result<(), StepError> {
        let _writing = self.operator.management.leadership.writing().await?;
        match step {
            Step::Aws(step) => cx.clients.aws.execute(step).await?,
            Step::Iam(step) => cx.clients.aws.execute_iam(step).await?,
            Step::Target(step) => cx.clients.target.clone()?.execute(step).await?,
        }
        if matches!(step, Step::Target(TargetStep::WriteAwsAuth(write)) if write.repair) {
            self.operator.metrics.aws_auth_repairs.inc();
        }
        Ok(())
    }

    /// Logs a step that was taken, and says whether it is new. An eviction is tried again for as long as it is refused.
    fn note(&mut self, step: &Step) -> bool {
        let (text, recent) = (step.to_string(), &mut self.cache.recent_steps);
        if recent.contains(&text) {
            debug!(step = text, "took a step again");
            return false;
        }
        info!(step = text, "took a step");
        recent.truncate(RECENT_STEPS);
        recent.push_front(text);
        true
    }
}

fn aws_auth_write(plan: &Plan) -> Option<&Step> {
    plan.steps.first().filter(|step| matches!(step, Step::Target(TargetStep::WriteAwsAuth(_))))
}

fn holds(cx: &ReconcileContext, group: Option<&ObjectMeta>, cluster: Option<&ObjectMeta>) -> Result<(), StepError> {
    let same_group = group.is_some_and(|now| has_finalizer(now) && !is_edit(cx.group.object.meta(), now));
    let same_cluster = cluster.is_some_and(|now| !is_edit(&cx.cluster.object.metadata, now));
    if same_group && same_cluster { Ok(()) } else { Err(StepError::Outdated) }
}
