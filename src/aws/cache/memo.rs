//! Remembered reads, each with the moment at which it began.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{LAG, Moment};
use crate::aws::{AwsError, Result};

pub struct Memo<K, V> {
    slots: Mutex<HashMap<K, Arc<Slot<V>>>>,
}

struct Slot<V> {
    /// Held while reading, so that callers share one read.
    flight: tokio::sync::Mutex<()>,
    state: Mutex<State<V>>,
}

struct State<V> {
    value: Option<(Moment, V)>,
    failure: Option<(Moment, AwsError)>,
    /// When this process last wrote to it. Earlier reads are void.
    written: Moment,
    wanted: Moment,
}

impl<V: Clone> State<V> {
    fn read_since(&self, since: Moment) -> Option<V> {
        let (began, value) = self.value.as_ref()?;
        (*began >= since && *began > self.written).then(|| value.clone())
    }

    fn put(&mut self, began: Moment, value: V) {
        if self.value.as_ref().is_none_or(|(held, _)| *held <= began) {
            self.value = Some((began, value));
            self.failure = None;
        }
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self { slots: Mutex::default() }
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Memo<K, V> {
    fn slot(&self, key: &K) -> Arc<Slot<V>> {
        let mut slots = self.slots.lock();
        if let Some(slot) = slots.get(key) {
            return slot.clone();
        }
        let state = State { value: None, failure: None, written: Moment::EVER, wanted: Moment::EVER };
        let slot = Arc::new(Slot { flight: tokio::sync::Mutex::default(), state: Mutex::new(state) });
        slots.insert(key.clone(), slot.clone());
        slot
    }

    /// The result of a read that began at `since` or later. `read` runs only if there is none.
    pub async fn get(&self, key: &K, since: Moment, read: impl Future<Output = Result<V>>) -> Result<V> {
        let asked = Moment::now();
        if let Some(value) = self.held(key, since) {
            return Ok(value);
        }
        let slot = self.slot(key);
        let _flight = slot.flight.lock().await;
        {
            let state = slot.state.lock();
            if let Some(value) = state.read_since(since) {
                return Ok(value);
            }
            if let Some((_, error)) = state.failure.as_ref().filter(|(ended, _)| *ended > asked) {
                return Err(error.clone());
            }
        }
        let began = Moment::now();
        let result = read.await;
        match &result {
            Ok(value) => slot.state.lock().put(began, value.clone()),
            Err(error) => self.fail(key, error.clone()),
        }
        result
    }

    /// What `get` would return without reading.
    pub fn held(&self, key: &K, since: Moment) -> Option<V> {
        let slot = self.slot(key);
        let mut state = slot.state.lock();
        state.wanted = Moment::now();
        state.read_since(since)
    }

    /// The last read and when it began, even if a write has overtaken it.
    pub fn last(&self, key: &K) -> Option<(Moment, V)> {
        self.slots.lock().get(key)?.state.lock().value.clone()
    }

    pub fn failed_since(&self, key: &K, since: Moment) -> bool {
        self.slot(key).state.lock().failure.as_ref().is_some_and(|(ended, _)| *ended >= since)
    }

    pub fn fail(&self, key: &K, error: AwsError) {
        self.slot(key).state.lock().failure = Some((Moment::now(), error));
    }

    /// Keeps the result of a read that began at `began`, unless a later one is held.
    pub fn put(&self, key: &K, began: Moment, value: V) {
        self.slot(key).state.lock().put(began, value);
    }

    /// Voids every read that has begun so far.
    pub fn invalidate(&self, key: &K) {
        self.slot(key).state.lock().written = Moment::now();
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
    pub fn wanted_since(&self, since: Moment) -> Vec<K> {
        self.keys(|_, state| state.wanted >= since)
    }

    /// Forgets what nobody has asked for, read or written at `since` or later.
    pub fn sweep(&self, since: Moment) {
        self.slots.lock().retain(|_, slot| {
            let state = slot.state.lock();
            let read = state.value.as_ref().map_or(Moment::EVER, |(began, _)| *began);
            Arc::strong_count(slot) > 1 || state.wanted.max(state.written).max(read) >= since
        });
    }
}

/// A memo of things that may not exist.
impl<K: Clone + Eq + Hash, V: Clone> Memo<K, Option<V>> {
    /// The keys to look for whatever a list says: those just written to, and those last seen as something `relevant`.
    pub fn expected(&self, relevant: impl Fn(&K, &V) -> bool) -> Vec<K> {
        let lately = Moment::ago(LAG);
        self.keys(|key, state| {
            state.written >= lately || matches!(&state.value, Some((_, Some(value))) if relevant(key, value))
        })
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
        since: Moment,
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
            let began = Moment::now();
            let read = read(stale.clone()).await?;
            for key in &stale {
                self.put(key, began, read.get(key).cloned());
            }
            found.extend(read);
        }
        Ok(found)
    }
}
