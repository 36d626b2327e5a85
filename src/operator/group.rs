//! The worker of one group: when a pass runs, and what is reported after it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use kube::api::DynamicObject;
use tokio::time::Instant;
use tracing::{Instrument, info_span, warn};

use super::failure::Failures;
use super::management::Handle;
use super::pass::ReconcileResult;
use super::store::{Entry, Trigger, is_edit};
use super::{Operator, events, watches};
use crate::api::{GroupStatus, ObjectRef};
use crate::inputs::management::CallError;
use crate::inputs::objects::{StoredGroup, group_resource, has_finalizer};
use crate::model::ClusterLock;
use crate::model::state::PlanId;
use crate::plan::Reason;
use crate::status::{self, Outcome, READY, ReconcileError, StatusContext, UP_TO_DATE, is_true};

/// Changes to nodes come in bursts, and one pass will do for each.
const DEBOUNCE: Duration = Duration::from_millis(200);

pub struct Worker {
    pub operator: Arc<Operator>,
    pub key: ObjectRef,
    pub seat: Arc<Entry<StoredGroup>>,
    pub cache: ReconcileCache,
}

/// What one pass leaves for the next. Losing it costs only time.
#[derive(Default)]
pub struct ReconcileCache {
    uid: Option<String>,
    failures: Failures,
    next_check: Option<Instant>,
    /// The group was at rest when the process began, and has not been checked since.
    unchecked: bool,
    /// AWS is changing, so a cached read would tell nothing.
    pub in_flight: bool,
    pub image_created: Option<Timestamp>,
    pub last_plan: Option<(PlanId, Timestamp)>,
    /// The turns that the last steps needed, as the next ones are likely to.
    pub locks: BTreeSet<ClusterLock>,
    /// Steps of the change in flight, to tell progress from repetition.
    pub recent_steps: VecDeque<String>,
    /// The role of each managed group or profile that the last pass saw, by its name.
    pub eks_roles: BTreeMap<String, String>,
}

impl ReconcileCache {
    /// A restart must not send a whole fleet to AWS at once, so a group at rest waits for its beat.
    fn of(group: &StoredGroup, resync: Duration) -> Self {
        let (meta, conditions) = (group.object.meta(), &group.status.conditions);
        let unchecked = has_finalizer(meta) && is_true(conditions, READY) && is_true(conditions, UP_TO_DATE);
        let next_check = unchecked.then(|| Instant::now() + resync.mul_f64(rand::random()));
        Self { uid: meta.uid.clone(), next_check, unchecked, ..Self::default() }
    }

    pub fn until_first_check(&self) -> Option<Duration> {
        self.next_check.filter(|_| self.unchecked)?.checked_duration_since(Instant::now())
    }

    pub fn note_check(&mut self) {
        self.unchecked = false;
    }

    /// Each group keeps a beat of its own, so those that start or are woken together are not checked together.
    fn until_next_check(&mut self, resync: Duration) -> Duration {
        let now = Instant::now();
        let next = match self.next_check {
            None => now + resync.mul_f64(rand::random()),
            Some(next) if next <= now + resync / 10 => now + resync,
            Some(next) => next,
        };
        *self.next_check.insert(next) - now
    }
}

pub async fn work(operator: Arc<Operator>, key: ObjectRef, seat: Arc<Entry<StoredGroup>>) {
    operator.listed().await;
    let span = info_span!("group", object = %key);
    let mut worker = Worker { operator, key, seat, cache: ReconcileCache::default() };
    while let Some(group) = worker.operator.groups.next(&worker.key) {
        if worker.cache.uid != group.object.meta().uid {
            worker.cache = ReconcileCache::of(&group, worker.operator.options.intervals.resync);
        }
        drop(group);
        let wait = Box::pin(worker.reconcile()).instrument(span.clone()).await;
        let poll = worker.operator.options.intervals.poll;
        worker.seat.rest(wait, if worker.cache.failures.any() { poll } else { DEBOUNCE }).await;
    }
    worker.operator.metrics.forget_group(&worker.key);
    worker.operator.sites.lock().values().for_each(|site| site.note_instances(&worker.key, BTreeSet::new()));
}

impl Worker {
    /// Returns how long to wait for the next.
    async fn reconcile(&mut self) -> Duration {
        let (intervals, started) = (self.operator.options.intervals, Instant::now());
        // A fault in drover that one object brings out must not go unseen, nor stop the others.
        let result = AssertUnwindSafe(self.pass()).catch_unwind().await.unwrap_or_else(|_| {
            let failure = ReconcileError::permanent(Reason::Retrying, "drover met a fault of its own; see its log");
            self.seat.object().map_or(ReconcileResult::Again, |group| ReconcileResult::failed(&group, None, failure))
        });
        let report = match result {
            ReconcileResult::Again => return intervals.poll,
            ReconcileResult::Later(wait) => return wait,
            ReconcileResult::Idle => {
                self.operator.metrics.forget_group(&self.key);
                return intervals.resync;
            }
            ReconcileResult::Report(report) => report,
        };
        self.operator.metrics.reconciled(&self.key.kind.to_string(), report.result.is_err(), started.elapsed());

        let cache = &mut self.cache;
        if report.progressed {
            cache.failures.clear();
        }
        let outcome = match &report.result {
            Ok(plan) => {
                cache.failures.clear();
                cache.in_flight = status::is_in_flight(plan);
                Outcome::Done { plan, progressed: report.progressed }
            }
            Err((failure, plan)) => {
                // Losing one race is routine.
                if cache.failures.any() || failure.stall.reason != Reason::Retrying {
                    warn!(reason = %failure.stall.reason, error = failure.stall.message, "the pass failed");
                }
                cache.in_flight |= plan.is_some();
                Outcome::Failed { failure, streak: cache.failures.add(), plan: plan.as_ref() }
            }
        };
        if !cache.in_flight {
            cache.recent_steps.clear();
        }
        let group = self.seat.object().filter(|now| now.object.meta().uid == report.group.object.meta().uid);
        let Some(group) = group else { return Duration::ZERO };
        let (status, wait) = status::conclude(
            &group.status,
            outcome,
            intervals,
            status_context(&report.group, report.cluster_generation),
        );
        self.operator.metrics.show_group(&self.key, &status, self.cache.image_created);
        match self.write_status(&group, &status).await {
            Ok(()) if self.cache.in_flight || self.cache.failures.any() => wait,
            Ok(()) => wait.min(self.cache.until_next_check(intervals.resync)),
            Err(error) => {
                warn!(%error, "cannot write the status");
                wait.min(intervals.poll)
            }
        }
    }

    async fn write_status(&self, group: &StoredGroup, status: &GroupStatus) -> Result<(), CallError> {
        let meta = group.object.meta();
        if *status == group.status || (meta.deletion_timestamp.is_some() && !has_finalizer(meta)) {
            return Ok(());
        }
        let handle = self.handle(group);
        self.remember(group, handle.write_status(status).await?);
        let (before, after) = (&group.status.conditions, &status.conditions);
        if is_true(before, READY) != is_true(after, READY) {
            self.operator.clusters.wake(&group.object.cluster().to_owned(), Trigger::Cached);
        }
        events::announce(&self.operator.metrics, &handle, before, after).await;
        Ok(())
    }

    pub fn handle<'a>(&'a self, group: &'a StoredGroup) -> Handle<'a> {
        self.operator.management.handle(group_resource(self.key.kind), group.object.meta())
    }

    /// Takes in what the API server has just said of the object, ahead of the watch.
    pub fn remember(&self, known: &StoredGroup, raw: DynamicObject) -> Arc<StoredGroup> {
        let group = Arc::new(StoredGroup::decode(self.key.kind, raw));
        self.seat.remember(group.clone());
        if is_edit(known.object.meta(), group.object.meta()) {
            watches::wake_neighbours(&self.operator, &group);
        }
        group
    }
}

pub fn status_context(group: &StoredGroup, cluster_generation: Option<i64>) -> StatusContext {
    StatusContext {
        generation: group.object.meta().generation,
        cluster_generation,
        now: Timestamp::now(),
        jitter: rand::random(),
    }
}
