//! What the operator keeps for each object, beside the `Controller`'s queue. A `Controller` does not say why it runs a
//! reconcile, and its store cannot take the reply to a write, so both are kept here.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::UnboundedSender;
use kube::api::{DynamicObject, ObjectMeta};
use kube::runtime::reflector;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// An object's name in its `Controller`.
pub type QueueKey = reflector::ObjectRef<DynamicObject>;
/// Asks one `Controller` for reconciles.
pub type Queue = UnboundedSender<QueueKey>;

/// Why a reconcile runs before it is due. Of several triggers, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    /// Something changed in Kubernetes. The reconcile may start from cached reads of AWS.
    Cached,
    /// Something has probably changed in AWS, so the reconcile reads it again.
    Fresh,
    /// Someone edited the object or its TargetCluster.
    Edit,
}

/// When an object's next reconcile runs.
#[derive(Clone, Copy, Debug)]
pub struct Requeue {
    /// The wait if nothing triggers it.
    pub after: Duration,
    /// The least wait, unless the trigger is an edit.
    pub cooldown: Duration,
}

struct Schedule {
    trigger: Option<Trigger>,
    due: Instant,
    cooldown_ends: Instant,
}

/// One object, from when a watch first shows it until it is deleted.
pub struct Entry<T, C> {
    /// The newest version, from the watch or from the reply to a write. `None` once the object is deleted.
    object: Mutex<Option<Arc<T>>>,
    schedule: Mutex<Schedule>,
    triggered: Notify,
    queue: Queue,
    queue_key: QueueKey,
    /// Locked for the whole of a reconcile. A `Controller` runs one at a time for each name, so none waits here.
    pub cache: tokio::sync::Mutex<C>,
}

impl<T: AsRef<ObjectMeta>, C: Default> Entry<T, C> {
    /// An entry whose first reconcile is due at once.
    pub fn new(object: Arc<T>, queue: Queue, queue_key: QueueKey) -> Self {
        let now = Instant::now();
        Self {
            object: Mutex::new(Some(object)),
            schedule: Mutex::new(Schedule { trigger: None, due: now, cooldown_ends: now }),
            triggered: Notify::new(),
            queue,
            queue_key,
            cache: tokio::sync::Mutex::default(),
        }
    }

    pub fn object(&self) -> Option<Arc<T>> {
        self.object.lock().clone()
    }

    /// The newest version of `known`, unless it was deleted or another object has taken its name.
    pub fn latest(&self, known: &T) -> Option<Arc<T>> {
        self.object().filter(|latest| T::as_ref(latest).uid == known.as_ref().uid)
    }

    /// Takes a version from the watch, and returns the one that it replaces. A version older than the last write is
    /// ignored, unless it comes from a list: etcd may have been restored from a backup.
    pub fn record_watched(&self, object: Arc<T>, listed: bool) -> Option<Arc<T>> {
        let mut held = self.object.lock();
        if !listed && is_older(T::as_ref(&object), T::as_ref(held.as_ref()?)) {
            return None;
        }
        held.replace(object)
    }

    /// Takes the reply to a write, so that the next reconcile need not wait for the watch to show it.
    pub fn record_written(&self, written: Arc<T>) {
        let mut held = self.object.lock();
        let Some(old) = held.as_deref().map(T::as_ref) else { return };
        let new = T::as_ref(&written);
        if is_older(old, new) {
            if is_edit(old, new) {
                self.trigger(Trigger::Edit);
            }
            *held = Some(written);
        }
    }

    /// Asks for a reconcile, and records why.
    pub fn trigger(&self, trigger: Trigger) {
        let mut schedule = self.schedule.lock();
        if schedule.trigger < Some(trigger) {
            schedule.trigger = Some(trigger);
            self.triggered.notify_one();
            // The queue is closed only when the term has ended.
            let _ = self.queue.unbounded_send(self.queue_key.clone());
        }
    }

    pub fn take_trigger(&self) -> Option<Trigger> {
        self.schedule.lock().trigger.take()
    }

    /// Waits for a trigger of at least `least`, and leaves it for the next reconcile.
    pub async fn wait_for_trigger(&self, least: Trigger) {
        while self.schedule.lock().trigger < Some(least) {
            self.triggered.notified().await;
        }
    }

    pub fn requeue(&self, requeue: Requeue) {
        let (mut schedule, now) = (self.schedule.lock(), Instant::now());
        schedule.due = now + requeue.after;
        schedule.cooldown_ends = now + requeue.cooldown.min(requeue.after);
    }

    /// The time left until the next reconcile. Unlike a `Controller`'s debounce, the cooldown does not start again with
    /// each trigger, so busy nodes cannot put a reconcile off for ever.
    pub fn until_due(&self) -> Duration {
        let schedule = self.schedule.lock();
        let due = match schedule.trigger {
            Some(Trigger::Edit) => return Duration::ZERO,
            Some(Trigger::Cached | Trigger::Fresh) => schedule.cooldown_ends,
            None => schedule.due,
        };
        due.saturating_duration_since(Instant::now())
    }
}

/// Whether the object changed in a way that a reconcile must see. Its status and finalizers do not count.
pub fn is_edit(old: &ObjectMeta, new: &ObjectMeta) -> bool {
    (&old.uid, old.generation, &old.annotations, &old.deletion_timestamp)
        != (&new.uid, new.generation, &new.annotations, &new.deletion_timestamp)
}

/// Whether `one` is an earlier version of the same object as `other`.
fn is_older(one: &ObjectMeta, other: &ObjectMeta) -> bool {
    let version = |meta: &ObjectMeta| meta.resource_version.as_ref().and_then(|text| text.parse::<u128>().ok());
    one.uid == other.uid && matches!((version(one), version(other)), (Some(one), Some(other)) if one < other)
}

/// The entries of all groups, or of all TargetClusters.
pub struct Store<K, T, C> {
    entries: Mutex<BTreeMap<K, Arc<Entry<T, C>>>>,
}

impl<K, T, C> Default for Store<K, T, C> {
    fn default() -> Self {
        Self { entries: Mutex::default() }
    }
}

impl<K: Ord + Clone, T: AsRef<ObjectMeta>, C: Default> Store<K, T, C> {
    pub fn insert(&self, key: K, entry: Entry<T, C>) {
        self.entries.lock().insert(key, Arc::new(entry));
    }

    /// Returns the object's last version. A reconcile that is still running finds its entry empty.
    pub fn remove(&self, key: &K) -> Option<Arc<T>> {
        let entry = self.entries.lock().remove(key)?;
        let removed = entry.object.lock().take();
        entry.trigger(Trigger::Edit);
        removed
    }

    pub fn entry<Q: Ord + ?Sized>(&self, key: &Q) -> Option<Arc<Entry<T, C>>>
    where
        K: Borrow<Q>,
    {
        self.entries.lock().get(key).cloned()
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<Arc<T>>
    where
        K: Borrow<Q>,
    {
        self.entry(key)?.object()
    }

    pub fn filter(&self, wanted: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.entries.lock().values().filter_map(|entry| entry.object()).filter(|object| wanted(object)).collect()
    }

    /// The keys of the objects that belong to the `Controller` behind `queue`.
    pub fn keys_of(&self, queue: &Queue) -> BTreeSet<K> {
        let entries = self.entries.lock();
        entries.iter().filter(|(_, entry)| entry.queue.same_receiver(queue)).map(|(key, _)| key.clone()).collect()
    }

    pub fn trigger<Q: Ord + ?Sized>(&self, key: &Q, trigger: Trigger)
    where
        K: Borrow<Q>,
    {
        if let Some(entry) = self.entry(key) {
            entry.trigger(trigger);
        }
    }

    pub fn trigger_where(&self, trigger: Trigger, wanted: impl Fn(&K, &T) -> bool) {
        for (key, entry) in self.entries.lock().iter() {
            if entry.object().is_some_and(|object| wanted(key, &object)) {
                entry.trigger(trigger);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::channel::mpsc::unbounded;

    use super::*;
    use crate::inputs::objects::cluster_resource;

    struct Object(ObjectMeta);

    impl AsRef<ObjectMeta> for Object {
        fn as_ref(&self) -> &ObjectMeta {
            &self.0
        }
    }

    fn object(uid: &str, version: u32, generation: i64) -> Arc<Object> {
        Arc::new(Object(ObjectMeta {
            uid: Some(uid.into()),
            resource_version: Some(version.to_string()),
            generation: Some(generation),
            ..ObjectMeta::default()
        }))
    }

    fn entry() -> Entry<Object, ()> {
        Entry::new(object("first", 9, 1), unbounded().0, QueueKey::new_with("a", cluster_resource()))
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write_but_a_list_does() {
        let entry = entry();
        entry.record_written(object("first", 11, 1));
        assert_eq!(entry.take_trigger(), None);
        assert!(entry.record_watched(object("first", 10, 1), false).is_none());
        assert!(entry.record_watched(object("first", 10, 1), true).is_some());
    }

    #[test]
    fn an_edit_first_seen_in_the_reply_to_a_write_is_a_trigger() {
        let entry = entry();
        entry.record_written(object("first", 11, 2));
        entry.trigger(Trigger::Cached);
        assert_eq!(entry.take_trigger(), Some(Trigger::Edit));
    }

    #[test]
    fn a_late_reply_does_not_replace_an_object_that_was_created_again() {
        let entry = entry();
        entry.record_watched(object("second", 12, 1), true);
        entry.record_written(object("first", 13, 1));
        assert_eq!(entry.object().unwrap().0.uid.as_deref(), Some("second"));
        assert!(entry.latest(&object("first", 9, 1)).is_none());
    }

    #[test]
    fn only_an_edit_cuts_the_cooldown_short() {
        let entry = entry();
        assert!(entry.until_due().is_zero());
        entry.requeue(Requeue { after: Duration::from_hours(4), cooldown: Duration::from_hours(2) });
        assert!(entry.until_due() > Duration::from_hours(3));
        entry.trigger(Trigger::Fresh);
        assert!((Duration::from_hours(1)..=Duration::from_hours(2)).contains(&entry.until_due()));
        entry.trigger(Trigger::Edit);
        assert!(entry.until_due().is_zero());
    }
}
