use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;

use super::*;
use crate::aws::{AwsError, ErrorKind};

#[derive(Default)]
struct Calls(AtomicUsize);

impl Calls {
    async fn next(&self) -> Result<usize> {
        tokio::task::yield_now().await;
        Ok(self.0.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

#[tokio::test]
async fn callers_share_a_read_that_is_new_enough() {
    let (cache, calls, since) = (Cache::default(), Calls::default(), MonotonicTime::now());
    let both = futures::try_join!(cache.get(&(), since, calls.next()), cache.get(&(), since, calls.next()));
    assert_eq!(both, Ok((1, 1)));
    assert_eq!(cache.get(&(), MonotonicTime::EVER, calls.next()).await, Ok(1));
    assert_eq!(cache.get(&(), MonotonicTime::now(), calls.next()).await, Ok(2));
}

#[tokio::test]
async fn a_write_invalidates_a_read_that_it_overtook() {
    let (cache, calls) = (Cache::default(), Calls::default());
    let overtaken = async {
        cache.invalidate(&());
        calls.next().await
    };
    assert_eq!(cache.get(&(), MonotonicTime::EVER, overtaken).await, Ok(1));
    assert_eq!(cache.get(&(), MonotonicTime::EVER, calls.next()).await, Ok(2));
}

#[tokio::test]
async fn a_batch_asks_only_for_what_is_stale_and_remembers_what_is_absent() {
    let cache = Cache::<u8, Option<u8>>::default();
    cache.put(&1, MonotonicTime::now(), Some(10));
    let read = |keys: Vec<u8>| async move {
        assert_eq!(keys, [2, 3]);
        Ok([(2, 20)].into())
    };
    assert_eq!(cache.get_many(vec![1, 2, 3], MonotonicTime::EVER, read).await, Ok([(1, 10), (2, 20)].into()));
    assert_eq!(cache.held(&3, MonotonicTime::EVER), Some(None));
    cache.sweep(MonotonicTime::now().plus(LAG));
    assert_eq!(cache.last(&1), None);
}

#[test]
fn each_key_falls_due_once_a_cycle_and_not_all_at_once() {
    let (start, period) = (MonotonicTime::now(), Duration::from_secs(300));
    let due = |key: u32, check: u32| start.plus(period * check).last_due(&key, period * 10);
    let reads: Vec<_> =
        (0..10).map(|check| (0..1000).filter(|key| due(*key, check) != due(*key, check + 1)).count()).collect();
    assert_eq!(reads.iter().sum::<usize>(), 1000);
    assert!(reads.iter().all(|count| (50..150).contains(count)), "{reads:?}");
}

/// Scans a cache that last saw `a`, while every read gives `answer`.
async fn scan(
    listed: &[&str],
    interest: fn(MonotonicTime) -> Interest,
    fresh: bool,
    answer: Result<Option<u8>>,
) -> Result<Vec<u8>> {
    let cache = Resources::default();
    cache.put(&"a".to_owned(), MonotonicTime::ago(LAG), Some(Arc::new(1)));
    let listing = Listing { began: MonotonicTime::now(), names: listed.iter().map(ToString::to_string).collect() };
    let since = if fresh { MonotonicTime::now() } else { MonotonicTime::EVER };
    let read = |_| std::future::ready(answer.clone()).boxed();
    let names = listing.names.iter().cloned().chain(cache.expected("", |_, _| true)).collect();
    let found =
        Scan { cache: &cache, listing: &listing, interest: &|_, _| interest(since), read: &read }.run(names).await?;
    Ok(found.into_values().map(|value| *value).collect())
}

#[tokio::test]
async fn what_a_list_leaves_out_is_absent_only_once_a_describe_says_so() {
    assert_eq!(scan(&["a"], Interest::Own, false, Ok(None)).await, Ok(vec![1]));
    assert_eq!(scan(&[], Interest::Own, false, Ok(Some(2))).await, Ok(vec![2]));
    assert_eq!(scan(&[], Interest::Own, false, Ok(None)).await, Ok(vec![]));
}

#[tokio::test]
async fn a_failed_read_stalls_only_those_whose_resource_it_may_be() {
    let error = AwsError::new(ErrorKind::AccessDenied, "no");
    assert_eq!(scan(&["a"], Interest::Other, true, Err(error.clone())).await, Ok(vec![1]));
    assert_eq!(scan(&["a"], Interest::Own, true, Err(error.clone())).await, Err(error.clone()));
    assert_eq!(scan(&["a", "unseen"], Interest::Other, true, Err(error.clone())).await, Err(error));
}

#[test]
fn a_new_resource_is_looked_for_though_a_read_missed_it_and_a_deleted_one_is_not() {
    let cache = Cache::<String, Option<()>>::default();
    cache.invalidate(&"new".to_owned());
    cache.invalidate_deleted(&"deleted".to_owned());
    assert_eq!(cache.expected("del", |_, ()| false), ["deleted"]);
    assert_eq!(cache.expected("", |_, ()| false).len(), 2);
    for key in ["new", "deleted"].map(str::to_owned) {
        cache.put(&key, MonotonicTime::now().plus(LAG), None);
    }
    assert_eq!(cache.expected("", |_, ()| false), ["new"]);
}
