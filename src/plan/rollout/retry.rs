//! When a change that failed is tried again.

use crate::api::RolloutPolicy;
use crate::model::Revision;
use crate::model::state::{RetryKey, TargetHash};
use crate::plan::{Context, Reason, Stall};

/// A longer timeout or another strategy is reason to try a failed change again.
pub fn key(cx: &Context<'_>, target_hash: &TargetHash) -> RetryKey {
    let policy = &cx.request.policy.rollout;
    // The built-in for bare metal is longer, but it is not an edit.
    let timeout =
        if policy.ready_timeout_given { policy.ready_timeout } else { RolloutPolicy::default().ready_timeout };
    RetryKey::of(&(target_hash, timeout.as_secs(), policy.strategy, policy.on_drain_timeout))
}

/// Refuses a change that has failed before under the same settings.
pub fn check(cx: &Context<'_>, revision: &Revision, target_hash: &TargetHash) -> Result<(), Stall> {
    let Some(failed) = &revision.stored().failed else { return Ok(()) };
    if failed.retry_key != key(cx, target_hash) {
        return Ok(());
    }
    let (reason, what) =
        if failed.rolled_back { (Reason::RolledBack, "was rolled back") } else { (Reason::RolloutFailed, "failed") };
    let message = format!("the change {what}: {}; edit the spec, or run `drover roll` to try again", failed.cause);
    Err(Stall::new(reason, message))
}
