//! Runs kube-runtime's `Controller` for one kind, in one namespace or in all.
//!
//! Objects are watched untyped, so that one that does not decode stops no watch. Each is decoded once, into the
//! operator's store, and the `Controller`'s own store keeps only its name.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::channel::mpsc::unbounded;
use futures::future::ready;
use futures::{FutureExt, Stream, StreamExt, stream};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::runtime::controller::Action;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::{self, Event};
use kube::runtime::{Controller, WatchStreamExt};
use tracing::{error, warn};

use super::context::Operator;
use super::store::{Entry, Queue, QueueKey, Requeue, Store};
use crate::inputs::management;

/// Untyped objects are large, so few are held at once.
const PAGE_SIZE: u32 = 100;

/// What differs between the controllers of groups and of TargetClusters.
pub trait Reconciler: Copy + Send + Sync + 'static {
    type Key: Ord + Clone + Send + Sync + 'static;
    type Object: AsRef<ObjectMeta> + Send + Sync + 'static;
    type Cache: Default + Send + 'static;

    fn resource(self) -> ApiResource;

    fn store(operator: &Operator) -> &Store<Self::Key, Self::Object, Self::Cache>;

    fn key(self, meta: &ObjectMeta) -> Self::Key;

    fn decode(self, raw: DynamicObject) -> Self::Object;

    /// Triggers the reconciles that a change calls for. `old` is `None` for a new object, and `new` for a deleted one.
    fn on_change(operator: &Operator, old: Option<&Self::Object>, new: Option<&Self::Object>);

    fn reconcile(
        operator: &Arc<Operator>,
        key: &Self::Key,
        entry: &Entry<Self::Object, Self::Cache>,
    ) -> impl Future<Output = Requeue> + Send;

    /// Drops what is kept elsewhere for a deleted object.
    fn forget(operator: &Operator, key: &Self::Key);
}

#[derive(Debug, thiserror::Error)]
#[error("the reconcile panicked")]
struct Panicked;

/// Starts a controller that runs until the term ends. Its concurrency is unbounded: each cluster has limits of its own,
/// which a reconcile takes, so that a slow cluster holds up no other.
pub fn start<R: Reconciler>(operator: &Arc<Operator>, reconciler: R, namespace: Option<&str>) {
    let resource = reconciler.resource();
    let (queue, triggers) = unbounded();
    let mut writer = Writer::new(resource.clone());
    let reader = writer.as_reader();
    let mut handler =
        EventHandler { operator: operator.clone(), reconciler, queue, unlisted: BTreeSet::new(), synced: false };
    operator.unsynced.send_modify(|count| *count += 1);

    let objects = watch(operator, &resource, namespace, None).flat_map(move |event| {
        let event = handler.record(event);
        writer.apply_watcher_event(&event);
        let changed = match event {
            Event::Apply(object) => vec![object],
            // Listed objects enter the reflector's store only when the list ends.
            Event::InitDone => writer.as_reader().state().into_iter().map(Arc::unwrap_or_clone).collect(),
            Event::Init | Event::InitApply(_) | Event::Delete(_) => Vec::new(),
        };
        stream::iter(changed).map(Ok)
    });
    let controller = Controller::for_stream_with(objects, reader, resource).reconcile_on(triggers).run(
        move |object, operator| reconcile(reconciler, object, operator),
        error_policy,
        operator.clone(),
    );
    // A reconcile reports its own errors. All that is left here is requests for objects that have been deleted.
    operator.spawn(controller.for_each(|_| ready(())));
}

/// Lists and watches a kind. Errors are only logged: a `Controller` that saw one would back off from all its triggers.
pub fn watch(
    operator: &Arc<Operator>,
    resource: &ApiResource,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> impl Stream<Item = Event<DynamicObject>> + Send + use<> {
    let config = watcher::Config { label_selector: selector.map(str::to_owned), ..Default::default() };
    let api = management::api(&operator.management.client, resource, namespace);
    let kind = resource.kind.clone();
    watcher::watcher(api, config.page_size(PAGE_SIZE)).default_backoff().filter_map(move |event| {
        if let Err(error) = &event {
            warn!(kind, %error, "a watch of the management cluster failed and will be resumed");
        }
        ready(event.ok())
    })
}

/// The `Controller` runs this as a task of its own, so the lease is checked here as well.
async fn reconcile<R: Reconciler>(
    reconciler: R,
    object: Arc<DynamicObject>,
    operator: Arc<Operator>,
) -> Result<Action, Panicked> {
    let key = reconciler.key(&object.metadata);
    operator.while_leading(reconcile_if_due::<R>(&operator, &key)).await.unwrap_or(Ok(Action::await_change()))
}

/// The `Controller` calls for every event, drover's own status writes included. The entry says whether there is work.
async fn reconcile_if_due<R: Reconciler>(operator: &Arc<Operator>, key: &R::Key) -> Result<Action, Panicked> {
    operator.wait_until_synced().await;
    let Some(entry) = R::store(operator).entry(key) else { return Ok(Action::await_change()) };
    if entry.until_due().is_zero() {
        // A panic that left this task would stop the whole `Controller`.
        let requeue = AssertUnwindSafe(Box::pin(R::reconcile(operator, key, &entry))).catch_unwind().await;
        if entry.object().is_none() {
            R::forget(operator, key);
            return Ok(Action::await_change());
        }
        entry.requeue(requeue.map_err(|_| Panicked)?);
    }
    Ok(Action::requeue(entry.until_due()))
}

fn error_policy(object: Arc<DynamicObject>, error: &Panicked, operator: Arc<Operator>) -> Action {
    error!(name = object.metadata.name.as_deref(), %error, "the object will be reconciled again");
    Action::requeue(operator.options.intervals.poll)
}

/// Keeps the operator's store in step with one watch.
struct EventHandler<R: Reconciler> {
    operator: Arc<Operator>,
    reconciler: R,
    queue: Queue,
    /// The known objects that the list in progress has not shown yet.
    unlisted: BTreeSet<R::Key>,
    /// Whether the first list has ended.
    synced: bool,
}

impl<R: Reconciler> EventHandler<R> {
    /// Returns the event with only the object's name left in it.
    fn record(&mut self, event: Event<DynamicObject>) -> Event<DynamicObject> {
        match event {
            Event::Init => {
                self.unlisted = R::store(&self.operator).keys_of(&self.queue);
                Event::Init
            }
            Event::InitApply(raw) => {
                self.unlisted.remove(&self.reconciler.key(&raw.metadata));
                Event::InitApply(self.apply(raw, true))
            }
            Event::InitDone => {
                for key in std::mem::take(&mut self.unlisted) {
                    self.remove(&key);
                }
                if !std::mem::replace(&mut self.synced, true) {
                    self.operator.unsynced.send_modify(|count| *count -= 1);
                }
                Event::InitDone
            }
            Event::Apply(raw) => Event::Apply(self.apply(raw, false)),
            Event::Delete(raw) => {
                self.remove(&self.reconciler.key(&raw.metadata));
                Event::Delete(name_only(&raw))
            }
        }
    }

    fn apply(&self, raw: DynamicObject, listed: bool) -> DynamicObject {
        let (store, key, name) = (R::store(&self.operator), self.reconciler.key(&raw.metadata), name_only(&raw));
        let object = Arc::new(self.reconciler.decode(raw));
        match store.entry(&key) {
            Some(entry) => {
                if let Some(old) = entry.record_watched(object.clone(), listed) {
                    R::on_change(&self.operator, Some(&old), Some(&object));
                }
            }
            None => {
                let queue_key = QueueKey::from_obj_with(&name, self.reconciler.resource());
                store.insert(key, Entry::new(object.clone(), self.queue.clone(), queue_key));
                R::on_change(&self.operator, None, Some(&object));
            }
        }
        name
    }

    fn remove(&self, key: &R::Key) {
        if let Some(old) = R::store(&self.operator).remove(key) {
            R::forget(&self.operator, key);
            R::on_change(&self.operator, Some(&old), None);
        }
    }
}

fn name_only(raw: &DynamicObject) -> DynamicObject {
    let (name, namespace) = (raw.metadata.name.clone().unwrap_or_default(), raw.metadata.namespace.clone());
    let metadata = ObjectMeta { name: Some(name), namespace, ..ObjectMeta::default() };
    DynamicObject { types: None, metadata, data: serde_json::Value::Null }
}
