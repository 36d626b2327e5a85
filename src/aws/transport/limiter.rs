//! Paces the calls to one service once AWS has throttled them.
//!
//! The SDK's adaptive mode can drop to one retry in ten seconds after a single throttle at a quiet time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const SECOND: Duration = Duration::from_secs(1);
/// The share of the throttled rate to go on with, which leaves room for the account's other clients.
const BACK_OFF: f64 = 0.7;
/// The lowest rate, in calls a second.
const SLOWEST: f64 = 4.0;
/// How fast the rate recovers. It is back where it was throttled after about nine seconds, and climbs ever faster from
/// there.
const RECOVERY: f64 = 0.005;
/// How long after the last throttle pacing ends.
const CALM: Duration = Duration::from_secs(60);

tokio::task_local! {
    static LOW_PRIORITY: ();
}

/// Runs `work` so that its calls wait behind all others.
pub async fn low_priority<T>(work: impl Future<Output = T>) -> T {
    LOW_PRIORITY.scope((), work).await
}

#[derive(Debug, Default)]
pub struct Limiter {
    /// Low-priority calls wait here first, so that at most one of them is in `queue`.
    low_priority_queue: tokio::sync::Mutex<()>,
    /// Calls wait here in order of arrival.
    queue: tokio::sync::Mutex<()>,
    adaptive_rate: Mutex<AdaptiveRate>,
}

impl Limiter {
    pub async fn wait_for_turn(&self) {
        let _alone = match LOW_PRIORITY.try_get() {
            Ok(()) => Some(self.low_priority_queue.lock().await),
            Err(_) => None,
        };
        let _first = self.queue.lock().await;
        let wait = self.adaptive_rate.lock().admit(Instant::now());
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
    }

    pub fn record(&self, throttled: bool) {
        self.adaptive_rate.lock().record(Instant::now(), throttled);
    }
}

#[derive(Debug, Default)]
struct AdaptiveRate {
    /// When AWS took each call of the last second.
    accepted: VecDeque<Instant>,
    /// When the rate was last cut, and to what.
    cut: Option<(Instant, f64)>,
    last_start: Option<Instant>,
}

impl AdaptiveRate {
    fn rate(&self, now: Instant) -> Option<f64> {
        let (at, rate) = self.cut?;
        let since = now.saturating_duration_since(at);
        (since < CALM).then(|| rate * (1.0 + RECOVERY * since.as_secs_f64().powi(2)))
    }

    /// How long the next call must wait.
    fn admit(&mut self, now: Instant) -> Duration {
        let due = self.rate(now).zip(self.last_start).map(|(rate, last)| last + SECOND.div_f64(rate));
        let start = due.map_or(now, |due| due.max(now));
        self.last_start = Some(start);
        start - now
    }

    fn record(&mut self, now: Instant, throttled: bool) {
        while self.accepted.front().is_some_and(|at| now.saturating_duration_since(*at) > SECOND) {
            self.accepted.pop_front();
        }
        if !throttled {
            self.accepted.push_back(now);
        } else if self.cut.is_none_or(|(at, _)| now.saturating_duration_since(at) >= SECOND) {
            // Calls that were in flight together are throttled together: that is one signal.
            let rate = self.rate(now).unwrap_or(f64::MAX).min(self.accepted.len() as f64);
            self.cut = Some((now, (rate * BACK_OFF).max(SLOWEST)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_waits_before_a_throttle_or_long_after_it() {
        let (mut adaptive_rate, now) = (AdaptiveRate::default(), Instant::now());
        assert_eq!([adaptive_rate.admit(now), adaptive_rate.admit(now)], [Duration::ZERO; 2]);
        adaptive_rate.record(now, true);
        assert_eq!(adaptive_rate.admit(now), Duration::from_millis(250));
        assert_eq!([adaptive_rate.admit(now + CALM), adaptive_rate.admit(now + CALM)], [Duration::ZERO; 2]);
    }

    #[tokio::test]
    async fn an_edit_waits_behind_one_drift_check_at_most() {
        let (limiter, order) = (Limiter::default(), Mutex::new(String::new()));
        let call = async |name: char| {
            limiter.wait_for_turn().await;
            order.lock().push(name);
        };
        let busy = limiter.queue.lock().await;
        let checks = low_priority(futures::future::join_all("abc".chars().map(&call)));
        futures::join!(checks, call('!'), async { drop(busy) });
        assert_eq!(*order.lock(), "a!bc");
    }

    #[test]
    fn an_eager_caller_settles_near_the_limit_and_is_seldom_throttled() {
        let (mut adaptive_rate, start) = (AdaptiveRate::default(), Instant::now());
        let (mut now, mut tokens, mut throttles) = (start, 10.0_f64, 0);
        for _ in 0..2000 {
            let wait = adaptive_rate.admit(now) + Duration::from_millis(1);
            now += wait;
            tokens = (tokens + wait.as_secs_f64() * 10.0).min(10.0);
            let throttled = tokens < 1.0;
            if throttled {
                throttles += 1;
            } else {
                tokens -= 1.0;
            }
            adaptive_rate.record(now, throttled);
        }
        assert!(throttles < 60, "{throttles} of 2000 calls were throttled");
        assert!(now - start < Duration::from_secs(250), "2000 calls took {:?}", now - start);
    }
}
