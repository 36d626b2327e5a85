//! The reconcile of a group: `converge` observes, plans and executes, and `report` writes the status.

mod context;
mod converge;
mod execute;
mod mappings;
mod release;
mod report;

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use tokio::time::Instant;
use tracing::{Instrument, info_span};

use self::context::Group;
use self::report::ReconcileResult;
use super::cache::ReconcileCache;
use super::context::{GroupEntry, Operator};
use super::controller::Reconciler;
use super::store::{Requeue, Store};
use super::triggers;
use crate::api::{Kind, ObjectRef};
use crate::inputs::objects::{StoredGroup, group_resource};
use crate::plan::Reason;
use crate::status::ReconcileError;

/// Changes to nodes come in bursts, and one reconcile will do for each burst.
const COOLDOWN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct GroupReconciler(pub Kind);

impl Reconciler for GroupReconciler {
    type Key = ObjectRef;
    type Object = StoredGroup;
    type Cache = ReconcileCache;

    fn resource(self) -> ApiResource {
        group_resource(self.0)
    }

    fn store(operator: &Operator) -> &Store<ObjectRef, StoredGroup, ReconcileCache> {
        &operator.groups
    }

    fn key(self, meta: &ObjectMeta) -> ObjectRef {
        let (namespace, name) = (meta.namespace.clone().unwrap_or_default(), meta.name.clone().unwrap_or_default());
        ObjectRef { kind: self.0, namespace, name }
    }

    fn decode(self, raw: DynamicObject) -> StoredGroup {
        StoredGroup::decode(self.0, raw)
    }

    fn on_change(operator: &Operator, old: Option<&StoredGroup>, new: Option<&StoredGroup>) {
        if let Some(group) = new.or(old) {
            operator.index_group(&group.object.object_ref());
        }
        triggers::on_group_change(operator, old, new);
    }

    async fn reconcile(operator: &Arc<Operator>, key: &ObjectRef, entry: &GroupEntry) -> Requeue {
        let (intervals, mut cache) = (operator.options.intervals, entry.cache.lock().await);
        if let Some(stored) = entry.object()
            && cache.uid != stored.object.meta().uid
        {
            *cache = ReconcileCache::new(&stored, intervals.resync);
        }
        let span = info_span!("group", object = %key);
        let after = reconcile(Group { operator, key, entry }, &mut cache).instrument(span).await;
        Requeue { after, cooldown: if cache.failures.any() { intervals.poll } else { COOLDOWN } }
    }

    fn forget(operator: &Operator, key: &ObjectRef) {
        operator.metrics.forget_group(key);
        for context in operator.cluster_contexts.lock().values() {
            context.set_instances(key, BTreeSet::new());
        }
    }
}

/// Returns how long to wait for the next reconcile.
async fn reconcile(group: Group<'_>, cache: &mut ReconcileCache) -> Duration {
    let (operator, started) = (group.operator, Instant::now());
    // A panic is shown in the status of the group that caused it.
    let result = AssertUnwindSafe(converge::run(group, cache)).catch_unwind().await.unwrap_or_else(|_| {
        let error = ReconcileError::permanent(Reason::Retrying, "drover hit an internal error; see the operator's log");
        group.entry.object().map_or(ReconcileResult::Retry, |stored| ReconcileResult::failed(&stored, None, error))
    });
    match result {
        ReconcileResult::Retry => operator.options.intervals.poll,
        ReconcileResult::NotDue(wait) => wait,
        ReconcileResult::Unmanaged => {
            operator.metrics.forget_group(group.key);
            operator.options.intervals.resync
        }
        ReconcileResult::Report(report) => {
            operator.metrics.reconciled(&group.key.kind.to_string(), report.result.is_err(), started.elapsed());
            report::publish(group, cache, &report).await
        }
    }
}
