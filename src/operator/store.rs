//! The objects that the watches have shown, each with one worker that can be woken.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::api::ObjectMeta;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

/// Why a worker is woken. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    /// Something in Kubernetes changed. What was last read from AWS will do for a first look.
    Cached,
    /// Its nodes or its neighbours changed, so AWS has too.
    Fresh,
    /// Someone edited it or its TargetCluster.
    Edit,
}

pub struct Entry<T> {
    /// `None` once the object is gone.
    object: Mutex<Option<Arc<T>>>,
    wake: Mutex<Option<Trigger>>,
    bell: Notify,
}

impl<T: AsRef<ObjectMeta>> Entry<T> {
    pub fn object(&self) -> Option<Arc<T>> {
        self.object.lock().clone()
    }

    pub fn wake(&self, why: Trigger) {
        let mut wake = self.wake.lock();
        *wake = (*wake).max(Some(why));
        self.bell.notify_one();
    }

    pub fn take_wake(&self) -> Option<Trigger> {
        self.wake.lock().take()
    }

    /// Waits for a wake of at least `least`, and leaves it to be taken.
    pub async fn woken(&self, least: Trigger) {
        while *self.wake.lock() < Some(least) {
            self.bell.notified().await;
        }
    }

    /// Waits for `wait` or a wake. During the first `quiet` of it, only an edit is heard.
    pub async fn rest(&self, wait: Duration, quiet: Duration) {
        if timeout(quiet.min(wait), self.woken(Trigger::Edit)).await.is_err() {
            timeout(wait.saturating_sub(quiet), self.woken(Trigger::Cached)).await.ok();
        }
    }

    /// Keeps the reply to a write, so that the next pass need not wait for the watch to show it.
    pub fn remember(&self, written: Arc<T>) {
        let mut held = self.object.lock();
        let meta = (*written).as_ref();
        if let Some(old) = held.as_deref().map(T::as_ref).filter(|old| old.uid == meta.uid && is_older(old, meta)) {
            if is_edit(old, meta) {
                self.wake(Trigger::Edit);
            }
            *held = Some(written);
        }
    }
}

/// A change by someone else that a pass must see. Status and finalizers are drover's own.
pub fn is_edit(old: &ObjectMeta, new: &ObjectMeta) -> bool {
    (&old.uid, old.generation, &old.annotations, &old.deletion_timestamp)
        != (&new.uid, new.generation, &new.annotations, &new.deletion_timestamp)
}

fn is_older(one: &ObjectMeta, other: &ObjectMeta) -> bool {
    let version = |meta: &ObjectMeta| meta.resource_version.as_ref().and_then(|text| text.parse::<u128>().ok());
    one.uid == other.uid && matches!((version(one), version(other)), (Some(one), Some(other)) if one < other)
}

pub struct Store<K, T> {
    seats: Mutex<BTreeMap<K, Arc<Entry<T>>>>,
}

pub struct Admitted<T> {
    pub seat: Arc<Entry<T>>,
    pub previous: Option<Arc<T>>,
    /// The caller starts its worker.
    pub new_seat: bool,
}

impl<K, T> Default for Store<K, T> {
    fn default() -> Self {
        Self { seats: Mutex::default() }
    }
}

impl<K: Ord + Clone, T: AsRef<ObjectMeta>> Store<K, T> {
    /// An object that is deleted and made again keeps its seat, so two passes never work on one name at once.
    /// `None` when the watch lags behind a write. A list is always believed, since etcd may have been restored.
    pub fn admit(&self, key: K, object: Arc<T>, listed: bool) -> Option<Admitted<T>> {
        let mut seats = self.seats.lock();
        let new_seat = !seats.contains_key(&key);
        let vacant = || Arc::new(Entry { object: Mutex::new(None), wake: Mutex::new(None), bell: Notify::new() });
        let seat = seats.entry(key).or_insert_with(vacant).clone();
        let mut held = seat.object.lock();
        if !listed && held.as_deref().is_some_and(|held| is_older((*object).as_ref(), held.as_ref())) {
            return None;
        }
        let previous = held.replace(object);
        drop(held);
        Some(Admitted { seat, previous, new_seat })
    }

    pub fn remove(&self, key: &K) -> Option<Arc<T>> {
        let seat = self.seat(key)?;
        let removed = seat.object.lock().take();
        seat.wake(Trigger::Edit);
        removed
    }

    /// For the seat's worker: the object to work on, or `None` with the seat given up.
    pub fn next(&self, key: &K) -> Option<Arc<T>> {
        let mut seats = self.seats.lock();
        let object = seats.get(key)?.object();
        if object.is_none() {
            seats.remove(key);
        }
        object
    }

    pub fn seat(&self, key: &K) -> Option<Arc<Entry<T>>> {
        self.seats.lock().get(key).cloned()
    }

    pub fn get(&self, key: &K) -> Option<Arc<T>> {
        self.seat(key)?.object()
    }

    pub fn filter(&self, wanted: impl Fn(&K, &T) -> bool) -> Vec<(K, Arc<T>)> {
        let seats = self.seats.lock();
        let objects = seats.iter().filter_map(|(key, seat)| Some((key, seat.object()?)));
        objects.filter(|(key, object)| wanted(key, object)).map(|(key, object)| (key.clone(), object)).collect()
    }

    pub fn wake(&self, key: &K, why: Trigger) {
        if let Some(seat) = self.seat(key) {
            seat.wake(why);
        }
    }

    pub fn wake_where(&self, why: Trigger, wanted: impl Fn(&K, &T) -> bool) {
        for (key, seat) in self.seats.lock().iter() {
            if seat.object().is_some_and(|object| wanted(key, &object)) {
                seat.wake(why);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

    #[test]
    fn a_lagging_watch_does_not_undo_a_write_but_a_list_does() {
        let roster = Store::default();
        let seat = roster.admit("a", object("u", 9, 1), true).unwrap().seat;
        seat.remember(object("u", 11, 1));
        assert_eq!(seat.take_wake(), None);
        assert!(roster.admit("a", object("u", 10, 1), false).is_none());
        assert!(roster.admit("a", object("u", 10, 1), true).is_some());
    }

    #[test]
    fn an_edit_first_seen_in_the_reply_to_a_write_wakes_the_worker() {
        let seat = Store::default().admit("a", object("u", 9, 1), true).unwrap().seat;
        seat.remember(object("u", 11, 2));
        seat.wake(Trigger::Cached);
        assert_eq!(seat.take_wake(), Some(Trigger::Edit));
    }

    #[test]
    fn an_object_made_again_at_once_keeps_its_one_worker() {
        let roster = Store::default();
        let seat = roster.admit("a", object("first", 9, 1), true).unwrap().seat;
        roster.remove(&"a");
        assert!(!roster.admit("a", object("second", 12, 1), false).unwrap().new_seat);
        seat.remember(object("first", 13, 1));
        assert_eq!(roster.next(&"a").unwrap().0.uid.as_deref(), Some("second"));

        roster.remove(&"a");
        assert!(roster.next(&"a").is_none());
        assert!(roster.admit("a", object("third", 20, 1), false).unwrap().new_seat);
    }
}
