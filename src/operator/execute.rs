//! Carries out a plan's steps, for as long as what they were planned from still holds.

use kube::api::{DynamicObject, ObjectMeta};
use tokio::sync::OwnedMutexGuard;
use tracing::{debug, info};

use super::events;
use super::group::Worker;
use super::objects::{cluster_resource, has_finalizer, trim};
use super::pass::Scene;
use super::roster::is_edit;
use crate::plan::status::Failure;
use crate::plan::{Request, Step, TargetStep};

const RECENT_STEPS: usize = 256;

pub enum Halt {
    /// The object or its TargetCluster is no longer as the plan assumed.
    Outdated,
    Failed(Failure),
}

impl<E: Into<Failure>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Worker {
    /// Stops at the first step that fails. Says too whether any step was new. `for_first` is let go after one step.
    pub async fn execute(
        &mut self,
        scene: &Scene,
        request: &Request,
        steps: &[Step],
        mut for_first: Option<OwnedMutexGuard<()>>,
    ) -> (bool, Option<Halt>) {
        let mut new = Vec::new();
        let mut halt = if steps.is_empty() { None } else { self.confirm(scene).await.err() };
        for step in steps {
            if halt.is_none() {
                halt = self.take_step(scene, request, step).await.err();
            }
            drop(for_first.take());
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

    /// A watch can lag or hang, so both objects are read again before anything is done in their name.
    async fn confirm(&self, scene: &Scene) -> Result<(), Halt> {
        let cluster = &scene.cluster.object.metadata;
        let handles = (self.handle(&scene.group), self.operator.management.handle(cluster_resource(), cluster));
        let live = tokio::try_join!(handles.0.read(), handles.1.read())?;
        let meta = |live: Option<DynamicObject>| live.map(|live| trim(live.metadata));
        holds(scene, meta(live.0).as_ref(), meta(live.1).as_ref())
    }

    async fn take_step(&self, scene: &Scene, request: &Request, step: &Step) -> Result<(), Halt> {
        let (group, cluster) = (self.seat.object(), self.operator.clusters.get(&scene.cluster.name().to_owned()));
        holds(scene, group.as_deref().map(AsRef::as_ref), cluster.as_deref().map(AsRef::as_ref))?;
        let chosen_deletion = request.deletion.is_some_and(|deletion| !deletion.collateral);
        if !self.operator.is_in_shard(scene.cluster.name())
            || (chosen_deletion && self.handle(&scene.group).is_swept_away().await?)
        {
            return Err(Halt::Outdated);
        }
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

fn holds(scene: &Scene, group: Option<&ObjectMeta>, cluster: Option<&ObjectMeta>) -> Result<(), Halt> {
    let same_group = group.is_some_and(|now| has_finalizer(now) && !is_edit(scene.group.object.meta(), now));
    let same_cluster = cluster.is_some_and(|now| !is_edit(&scene.cluster.object.metadata, now));
    if same_group && same_cluster { Ok(()) } else { Err(Halt::Outdated) }
}
