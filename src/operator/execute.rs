//! Carries out a plan's steps, for as long as what they were planned from still holds.

use std::collections::BTreeSet;

use kube::api::{DynamicObject, ObjectMeta};
use tracing::{debug, info};

use super::events;
use super::group::Worker;
use super::pass::{Scene, locks_of};
use super::roster::is_edit;
use crate::inputs::objects::{cluster_resource, has_finalizer, trim};
use crate::inputs::observe::Examined;
use crate::model::{ClusterLock, Step, TargetStep};
use crate::plan::{Plan, Reason, Request};
use crate::status::ReconcileError;

const RECENT_STEPS: usize = 256;
/// Races for aws-auth that one pass may lose before it lets other groups have a go.
const SWAP_RETRIES: usize = 8;

pub enum Halt {
    /// The object or its TargetCluster is no longer as the plan assumed.
    Outdated,
    Failed(ReconcileError),
}

impl<E: Into<ReconcileError>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Worker {
    /// Stops at the first step that fails. Says too whether any step was new. `turns` are those that the caller holds.
    pub async fn execute(
        &mut self,
        scene: &Scene,
        request: &Request,
        examined: &mut Examined,
        locks: &BTreeSet<ClusterLock>,
    ) -> (bool, Option<Halt>) {
        let mut halt = match aws_auth_write(&examined.plan) {
            Some(_) => self.swap_aws_auth(scene, request, examined, locks).await.err(),
            None if examined.plan.steps.is_empty() => None,
            None => self.confirm(scene).await.err(),
        };
        let (mut new, swapped) = (Vec::new(), aws_auth_write(&examined.plan));
        for step in &examined.plan.steps {
            if halt.is_none() && Some(step) != swapped {
                halt = self.take_step(scene, request, step).await.err();
            }
            if halt.is_some() {
                break;
            }
            if self.note(step) {
                new.push(step);
            }
        }
        let metrics = &self.operator.metrics;
        if request.was_ready && request.deletion.is_none() && !new.is_empty() && !self.memory.in_flight {
            metrics.repaired(&self.key.kind.to_string());
        }
        for notice in new.iter().filter_map(|step| events::of_step(step)) {
            self.handle(&scene.group).publish(notice).await;
        }
        (!new.is_empty(), halt)
    }

    /// Plans again from the newest aws-auth, and makes the write that this plan starts with, if it still does. No other
    /// call comes between the read and the write, or a busy writer would win every race.
    async fn swap_aws_auth(
        &self,
        scene: &Scene,
        request: &Request,
        examined: &mut Examined,
        locks: &BTreeSet<ClusterLock>,
    ) -> Result<(), Halt> {
        let target = scene.link.target.clone()?;
        let _alone = scene.site.aws_auth.lock().await;
        tokio::try_join!(self.confirm(scene), self.may_go_on(scene, request))?;
        let mut retries = 0..SWAP_RETRIES;
        loop {
            examined.replan(request, target.aws_auth_fresh().await?);
            if !locks_of(&examined.plan).is_subset(locks) {
                return Err(Halt::Outdated);
            }
            let Some(write) = aws_auth_write(&examined.plan) else { return Ok(()) };
            match self.send(scene, write).await {
                Err(Halt::Failed(lost)) if lost.stall.reason == Reason::Retrying && retries.next().is_some() => {}
                result => return result,
            }
        }
    }

    /// A watch can lag or hang, so both objects are read again before anything is done in their name.
    async fn confirm(&self, scene: &Scene) -> Result<(), Halt> {
        let cluster = &scene.cluster.object.metadata;
        let handles = (self.handle(&scene.group), self.operator.management.handle(cluster_resource(), cluster));
        let live = tokio::try_join!(handles.0.read(), handles.1.read())?;
        let meta = |live: Option<DynamicObject>| live.map(|live| trim(live.metadata));
        holds(scene, meta(live.0).as_ref(), meta(live.1).as_ref())
    }

    pub async fn take_step(&self, scene: &Scene, request: &Request, step: &Step) -> Result<(), Halt> {
        self.may_go_on(scene, request).await?;
        self.send(scene, step).await
    }

    async fn may_go_on(&self, scene: &Scene, request: &Request) -> Result<(), Halt> {
        let (group, cluster) = (self.seat.object(), self.operator.clusters.get(&scene.cluster.name().to_owned()));
        holds(scene, group.as_deref().map(AsRef::as_ref), cluster.as_deref().map(AsRef::as_ref))?;
        let chosen_deletion = request.deletion.is_some_and(|deletion| !deletion.cascading);
        if !self.operator.is_in_shard(scene.cluster.name())
            || (chosen_deletion && self.handle(&scene.group).is_swept_away().await?)
        {
            return Err(Halt::Outdated);
        }
        Ok(())
    }

    async fn send(&self, scene: &Scene, step: &Step) -> Result<(), Halt> {
        let _writing = self.operator.management.leadership.writing().await?;
        match step {
            Step::Aws(step) => scene.link.aws.execute(step).await?,
            Step::Iam(step) => scene.link.aws.execute_iam(step).await?,
            Step::Target(step) => scene.link.target.clone()?.execute(step).await?,
        }
        if matches!(step, Step::Target(TargetStep::WriteAwsAuth(write)) if write.repair) {
            self.operator.metrics.aws_auth_repairs.inc();
        }
        Ok(())
    }

    /// Logs a step that was taken, and says whether it is new. An eviction is tried again for as long as it is refused.
    fn note(&mut self, step: &Step) -> bool {
        let (text, recent) = (step.to_string(), &mut self.memory.recent_steps);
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

fn holds(scene: &Scene, group: Option<&ObjectMeta>, cluster: Option<&ObjectMeta>) -> Result<(), Halt> {
    let same_group = group.is_some_and(|now| has_finalizer(now) && !is_edit(scene.group.object.meta(), now));
    let same_cluster = cluster.is_some_and(|now| !is_edit(&scene.cluster.object.metadata, now));
    if same_group && same_cluster { Ok(()) } else { Err(Halt::Outdated) }
}
