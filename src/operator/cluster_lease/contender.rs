//! Whether this process may take a cluster's Lease, from what it has seen of it. Nothing here does I/O.
//!
//! A holder is a process of an install. Another install waits for the Lease to run out. A later process of the same
//! install waits a quarter of that, which is long enough to see whether the earlier one still renews it. If it does,
//! the install was copied from a backup, and counts as another.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::time::Instant;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The Lease is this process's, free or lapsed, and this is what to write.
    Take(LeaseSpec),
    /// An earlier process of this install held it a moment ago.
    Wait,
    HeldBy {
        holder: String,
        /// The holder has been seen to renew it.
        is_alive: bool,
    },
}

pub struct Contender {
    holder: String,
    install: String,
    duration: Duration,
    rival: Option<Rival>,
    /// A read has failed, so the age of a Lease says nothing of its holder.
    was_interrupted: bool,
}

/// Another holder's Lease, as it was last read.
struct Rival {
    lease: LeaseSpec,
    first_seen: Instant,
    last_changed: Instant,
    /// How long it had stood still when it was first seen. Only this relies on the two clocks agreeing.
    head_start: Duration,
    /// When a read of it last failed.
    unread_until: Option<Instant>,
}

impl Contender {
    pub fn new(process: &str, install: &str, duration: Duration) -> Self {
        Self {
            holder: format!("{process}@{install}"),
            install: install.to_owned(),
            duration,
            rival: None,
            was_interrupted: false,
        }
    }

    pub fn judge(&mut self, live: Option<&LeaseSpec>, now: Instant, clock: Timestamp) -> Verdict {
        // The holder of a deleted Lease may still be writing, so its last claim stands until it runs out.
        if let Some(live) = live {
            self.note(live, now, clock);
        }
        let Some(rival) = &self.rival else { return Verdict::Take(self.claim(live, clock)) };
        let holder = rival.lease.holder_identity.clone().unwrap_or_default();
        let duration = rival.lease.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        let duration = duration.map_or(self.duration, Duration::from_secs);
        let (seen_renewing, patience) = (rival.last_changed - rival.first_seen, duration / 4);
        let is_predecessor =
            holder.rsplit_once('@').is_some_and(|it| it.1 == self.install) && seen_renewing <= patience;
        let still = match rival.unread_until {
            Some(unread_until) => now - rival.last_changed.max(unread_until),
            None => (now - rival.last_changed).saturating_add(rival.head_start),
        };
        if still >= if is_predecessor { patience } else { duration } {
            Verdict::Take(self.claim(live, clock))
        } else if is_predecessor {
            Verdict::Wait
        } else {
            Verdict::HeldBy { holder, is_alive: !seen_renewing.is_zero() }
        }
    }

    /// The Lease could not be read. Its holder may not have been able to renew it either, so its time starts again.
    pub fn interrupt(&mut self, now: Instant) {
        if let Some(rival) = &mut self.rival {
            rival.unread_until = Some(now);
        }
        self.was_interrupted = true;
    }

    fn note(&mut self, live: &LeaseSpec, now: Instant, clock: Timestamp) {
        if live.holder_identity.as_ref().is_none_or(|holder| holder.is_empty() || *holder == self.holder) {
            self.rival = None;
        } else if let Some(rival) = &mut self.rival {
            if rival.lease != *live {
                (rival.lease, rival.last_changed, rival.head_start) = (live.clone(), now, Duration::ZERO);
            }
        } else {
            let age = live.renew_time.as_ref().and_then(|time| Duration::try_from(clock.duration_since(time.0)).ok());
            let (head_start, unread_until) = (age.unwrap_or_default(), self.was_interrupted.then_some(now));
            self.rival =
                Some(Rival { lease: live.clone(), first_seen: now, last_changed: now, head_start, unread_until });
        }
    }

    fn claim(&self, live: Option<&LeaseSpec>, clock: Timestamp) -> LeaseSpec {
        let own = live.filter(|live| live.holder_identity.as_ref() == Some(&self.holder));
        LeaseSpec {
            holder_identity: Some(self.holder.clone()),
            lease_duration_seconds: i32::try_from(self.duration.as_secs()).ok(),
            acquire_time: own.map_or(Some(MicroTime(clock)), |own| own.acquire_time.clone()),
            renew_time: Some(MicroTime(clock)),
            ..LeaseSpec::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a process of the install `here` makes of a Lease that it reads every five seconds for two minutes, and that
    /// was last renewed at the second that `renewed` gives.
    fn verdicts(holder: &str, renewed: impl Fn(i64) -> Option<i64>) -> String {
        let (mut contender, start) = (Contender::new("me", "here", Duration::from_mins(1)), Instant::now());
        let at = |second| Timestamp::from_second(10_000 + second).unwrap();
        let mut story = String::new();
        for second in (0..120).step_by(5) {
            let live = renewed(second).map(|renewed| LeaseSpec {
                holder_identity: Some(holder.to_owned()),
                lease_duration_seconds: Some(60),
                renew_time: Some(MicroTime(at(renewed))),
                ..LeaseSpec::default()
            });
            match contender.judge(live.as_ref(), start + Duration::from_secs(second as u64), at(second)) {
                Verdict::Take(_) => return format!("{story}take"),
                Verdict::Wait => story.push('.'),
                Verdict::HeldBy { is_alive, .. } => story.push(if is_alive { 'H' } else { 'h' }),
            }
        }
        story
    }

    #[test]
    fn an_absent_own_or_long_lapsed_lease_is_taken_at_once() {
        assert_eq!(verdicts("", |_| None), "take");
        assert_eq!(verdicts("me@here", Some), "take");
        assert_eq!(verdicts("old@there", |_| Some(-3600)), "take");
    }

    #[test]
    fn another_install_keeps_the_lease_until_a_minute_after_it_stops() {
        assert_eq!(verdicts("first@there", Some), format!("h{}", "H".repeat(23)));
        assert_eq!(verdicts("first@there", |second| Some(second.min(10))), format!("h{}take", "H".repeat(13)));
    }

    #[test]
    fn an_outage_of_the_cluster_is_not_the_holders_silence() {
        for was_seen_before in [true, false] {
            let (mut contender, start) = (Contender::new("me", "here", Duration::from_mins(1)), Instant::now());
            let at = |second: u32| {
                (start + Duration::from_secs(second.into()), Timestamp::from_second(second.into()).unwrap())
            };
            let holder_identity = Some("first@there".to_owned());
            let live = LeaseSpec { holder_identity, renew_time: Some(MicroTime(at(0).1)), ..LeaseSpec::default() };
            if was_seen_before {
                contender.judge(Some(&live), at(0).0, at(0).1);
            }
            contender.interrupt(at(300).0);
            let mut takes =
                |second| matches!(contender.judge(Some(&live), at(second).0, at(second).1), Verdict::Take(_));
            assert_eq!([takes(305), takes(355), takes(365)], [false, false, true]);
        }
    }

    #[test]
    fn a_restart_waits_a_quarter_of_that() {
        assert_eq!(verdicts("old@here", |_| Some(0)), "...take");
    }

    #[test]
    fn a_copy_of_this_install_that_still_runs_is_another_install() {
        assert_eq!(verdicts("first@here", Some), format!("....{}", "H".repeat(20)));
        assert_eq!(verdicts("first@here", |second| Some(second.min(20))), format!("....{}take", "H".repeat(12)));
    }

    #[test]
    fn neither_a_clock_that_is_ahead_nor_a_deletion_changes_the_wait() {
        assert_eq!(verdicts("first@there", |_| Some(3600)), format!("{}take", "h".repeat(12)));
        assert_eq!(verdicts("first@there", |second| (second == 0).then_some(0)), format!("{}take", "h".repeat(12)));
    }
}
