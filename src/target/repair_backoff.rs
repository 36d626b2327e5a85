//! Memory of recent aws-auth repairs, so that a fight with another writer slows down and is reported.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// EKS and people remove a mapping now and then. More often than this, it is a program.
pub(super) const FREE_REPAIRS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_secs(2);
/// Nodes cannot sign in meanwhile. This is well short of the five minutes after which their pods are evicted.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(300);

/// By what was repaired, so that a fight over one role delays no other role's repair.
#[derive(Default)]
pub(super) struct RepairBackoff(HashMap<String, Streak>);

struct Streak {
    repairs: u32,
    last: Instant,
    has_reminder: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Pause {
    pub until: Instant,
    /// Nobody has been told of this pause before.
    pub is_new: bool,
}

impl RepairBackoff {
    pub fn pause(&mut self, repair: &str, now: Instant) -> Option<Pause> {
        let streak = self.0.get_mut(repair)?;
        let doublings = streak.repairs.checked_sub(FREE_REPAIRS)?;
        let until = streak.last + LONGEST_PAUSE.min(FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(doublings)));
        (now < until).then(|| Pause { until, is_new: !std::mem::replace(&mut streak.has_reminder, true) })
    }

    pub fn record(&mut self, repair: &str, now: Instant) {
        self.0.retain(|_, streak| now.duration_since(streak.last) < FORGOTTEN_AFTER);
        let repairs = self.0.get(repair).map_or(0, |streak| streak.repairs).saturating_add(1);
        self.0.insert(repair.to_owned(), Streak { repairs, last: now, has_reminder: false });
    }
}
