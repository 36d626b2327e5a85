//! Cached reads, each with the time at which it began.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{LAG, MonotonicTime};
use crate::aws::{AwsError, Result};

pub struct Cache<K, V> {
    slots: Mutex<BTreeMap<K, Arc<Slot<V>>>>,
}

struct Slot<V> {
    /// Held while reading, so that callers share one read.
    read_lock: tokio::sync::Mutex<()>,
    state: Mutex<State<V>>,
}

struct State<V> {
    value: Option<(MonotonicTime, V)>,
    failure: Option<(MonotonicTime, AwsError)>,
    /// When this process last wrote to the resource. Reads that began earlier are invalid.
    written: MonotonicTime,
    /// That write was a deletion.
    deleted: bool,
    wanted: MonotonicTime,
}

impl<V: Clone> State<V> {
    fn read_since(&self, since: MonotonicTime) -> Option<V> {
        let (began, value) = self.value.as_ref()?;
        (*began >= since && *began > self.written).then(|| value.clone())
    }

    fn put(&mut self, began: MonotonicTime, value: V) {
        if self.value.as_ref().is_none_or(|(held, _)| *held <= began) {
            self.value = Some((began, value));
            self.failure = None;
        }
    }
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { slots: Mutex::default() }
    }
}

impl<K: Clone + Ord + Hash, V: Clone> Cache<K, V> {
    fn slot(&self, key: &K) -> Arc<Slot<V>> {
        let mut slots = self.slots.lock();
        if let Some(slot) = slots.get(key) {
            return slot.clone();
        }
        let state = State {
            value: None,
            failure: None,
            written: MonotonicTime::EVER,
            deleted: false,
            wanted: MonotonicTime::EVER,
        };
        let slot = Arc::new(Slot { read_lock: tokio::sync::Mutex::default(), state: Mutex::new(state) });
        slots.insert(key.clone(), slot.clone());
        slot
    }

    /// The result of a read that began at `since` or later. `read` runs only if there is none.
    pub async fn get(&self, key: &K, since: MonotonicTime, read: impl Future<Output = Result<V>>) -> Result<V> {
        let asked = MonotonicTime::now();
        if let Some(value) = self.held(key, since) {
            return Ok(value);
        }
        let slot = self.slot(key);
        let _reading = slot.read_lock.lock().await;
        {
            let state = slot.state.lock();
            if let Some(value) = state.read_since(since) {
                return Ok(value);
            }
            if let Some((_, error)) = state.failure.as_ref().filter(|(ended, _)| *ended > asked) {
                return Err(error.clone());
            }
        }
        let began = MonotonicTime::now();
        let result = read.await;
        match &result {
            Ok(value) => slot.state.lock().put(began, value.clone()),
            Err(error) => self.fail(key, error.clone()),
        }
        result
    }

    /// What `get` would return without reading.
    pub fn held(&self, key: &K, since: MonotonicTime) -> Option<V> {
        let slot = self.slot(key);
        let mut state = slot.state.lock();
        state.wanted = MonotonicTime::now();
        state.read_since(since)
    }

    /// The last read and when it began, even if a write has overtaken it.
    pub fn last(&self, key: &K) -> Option<(MonotonicTime, V)> {
        self.slots.lock().get(key)?.state.lock().value.clone()
    }

    pub fn failed_since(&self, key: &K, since: MonotonicTime) -> bool {
        self.slot(key).state.lock().failure.as_ref().is_some_and(|(ended, _)| *ended >= since)
    }

    pub fn fail(&self, key: &K, error: AwsError) {
        self.slot(key).state.lock().failure = Some((MonotonicTime::now(), error));
    }

    /// Keeps the result of a read that began at `began`, unless a later one is held.
    pub fn put(&self, key: &K, began: MonotonicTime, value: V) {
        self.slot(key).state.lock().put(began, value);
    }

    /// Invalidates every read that has begun so far.
    pub fn invalidate(&self, key: &K) {
        self.record_write(key, false);
    }

    /// Like `invalidate`, and the resource is no longer `expected` once a read has missed it.
    pub fn invalidate_deleted(&self, key: &K) {
        self.record_write(key, true);
    }

    fn record_write(&self, key: &K, deleted: bool) {
        let slot = self.slot(key);
        let mut state = slot.state.lock();
        (state.written, state.deleted) = (MonotonicTime::now(), deleted);
    }

    fn keys(&self, keep: impl Fn(&K, &State<V>) -> bool) -> Vec<K> {
        self.slots
            .lock()
            .iter()
            .filter(|(key, slot)| keep(key, &slot.state.lock()))
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// The keys that were asked for at `since` or later.
    pub fn wanted_since(&self, since: MonotonicTime) -> Vec<K> {
        self.keys(|_, state| state.wanted >= since)
    }

    /// Forgets what nobody has asked for, read or written at `since` or later.
    pub fn sweep(&self, since: MonotonicTime) {
        self.slots.lock().retain(|_, slot| {
            let state = slot.state.lock();
            let read = state.value.as_ref().map_or(MonotonicTime::EVER, |(began, _)| *began);
            Arc::strong_count(slot) > 1 || state.wanted.max(state.written).max(read) >= since
        });
    }
}

/// A cache of resources that may not exist.
impl<K: Clone + Ord + Hash, V: Clone> Cache<K, Option<V>> {
    /// Whether the resource was just written to and the last read missed it, so that AWS may still come to show it.
    pub fn is_awaited(&self, key: &K) -> bool {
        !self.was_found(key) && self.slot(key).state.lock().written >= MonotonicTime::ago(LAG)
    }

    /// Whether the last read found the resource.
    pub fn was_found(&self, key: &K) -> bool {
        self.last(key).is_some_and(|(_, value)| value.is_some())
    }

    /// The keys last seen as something `relevant`.
    pub fn keys_of(&self, relevant: impl Fn(&V) -> bool) -> Vec<K> {
        self.keys(|_, state| matches!(&state.value, Some((_, Some(value))) if relevant(value)))
    }

    pub fn invalidate_if(&self, relevant: impl Fn(&V) -> bool) {
        self.keys_of(relevant).iter().for_each(|key| self.invalidate(key));
    }

    /// Like `get` for many keys, with one `read` of those that need it. Whatever that leaves out does not exist.
    pub async fn get_many<F>(
        &self,
        keys: Vec<K>,
        since: MonotonicTime,
        read: impl FnOnce(Vec<K>) -> F,
    ) -> Result<HashMap<K, V>>
    where
        F: Future<Output = Result<HashMap<K, V>>>,
    {
        let mut found = HashMap::new();
        let mut stale = Vec::new();
        for key in keys {
            match self.held(&key, since) {
                Some(value) => found.extend(value.map(|value| (key, value))),
                None => stale.push(key),
            }
        }
        if !stale.is_empty() {
            let began = MonotonicTime::now();
            let read = read(stale.clone()).await?;
            for key in &stale {
                self.put(key, began, read.get(key).cloned());
            }
            found.extend(read);
        }
        Ok(found)
    }
}

/// A cache of resources by their names.
impl<V: Clone> Cache<String, Option<V>> {
    /// The names with this prefix to look for whatever a list says: those just written to, and those last seen as
    /// something `relevant`.
    pub fn expected(&self, prefix: &str, relevant: impl Fn(&String, &V) -> bool) -> Vec<String> {
        let (lately, slots) = (MonotonicTime::ago(LAG), self.slots.lock());
        let is_expected = |name: &String, state: &State<Option<V>>| match &state.value {
            Some((_, Some(value))) => state.written >= lately || relevant(name, value),
            Some((began, None)) if state.deleted && *began > state.written => false,
            _ => state.written >= lately,
        };
        let named = slots.range(prefix.to_owned()..).take_while(|(name, _)| name.starts_with(prefix));
        named.filter(|(name, slot)| is_expected(name, &slot.state.lock())).map(|(name, _)| name.clone()).collect()
    }
}
