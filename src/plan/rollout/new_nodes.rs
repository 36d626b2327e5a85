//! Whether the new nodes of a change have missed `readyTimeout`, which is the cause for a rollback.

use jiff::Timestamp;

use super::active::ActiveRollout;
use super::transition::Failure;
use crate::model::{Instance, Issue, Revision};
use crate::plan::{health, nodes};

/// Why the first new nodes have failed, if they have. Until one is Ready, any missing instance counts.
pub fn first_nodes_failure(active: &ActiveRollout<'_>, group: &Revision, new: &[&Instance]) -> Option<Failure> {
    let missing_since = health::is_short(group).then_some(active.record.progressed);
    later_nodes_failure(active, group, new, missing_since)
}

/// Since when Auto Scaling has been failing to launch, given what the record says. Late in a change a launch may be
/// asked for long after the last progress, so its timeout needs a start of its own.
pub fn launches_failing_since(
    active: &ActiveRollout<'_>,
    group: &Revision,
    stored: Option<Timestamp>,
) -> Option<Timestamp> {
    health::launch_failure(group).map(|_| stored.unwrap_or(active.cx.request.now))
}

/// Why new nodes have failed, if they have: one does not serve in time, or none has launched since `missing_since`.
pub fn later_nodes_failure(
    active: &ActiveRollout<'_>,
    group: &Revision,
    new: &[&Instance],
    missing_since: Option<Timestamp>,
) -> Option<Failure> {
    let ActiveRollout { cx, record, .. } = *active;
    // A node that has served and was cordoned or put in standby since proves nothing against the change.
    let unproven: Vec<_> = new.iter().copied().filter(|instance| !nodes::has_served(cx, instance)).collect();
    let not_ready = health::ready_timeout_cause(cx, group, new.iter().copied(), record.started);
    if let Some(cause) = not_ready.or_else(|| health::serving_timeout_cause(cx, group, &unproven, record.started)) {
        return Some(Failure::harmful(cause));
    }
    let launches = group.all_instances().filter_map(Instance::launched);
    let waiting_since = launches.fold(missing_since?.max(record.progressed), Ord::max);
    let timeout = cx.request.policy.rollout.ready_timeout;
    if !cx.is_overdue(waiting_since, timeout) {
        return None;
    }
    let silent = || format!("Auto Scaling launched no instance within {timeout:#}");
    Some(Failure::harmless(health::launch_failure(group).unwrap_or_else(silent)))
}

/// A failure that EKS reports. It uses one code both for nodes that do not join and for some that do not launch.
pub fn failure_in_eks(group: &Revision, cause: String, issues: &[Issue]) -> Failure {
    let is_of_joining = |issue: &Issue| {
        let message = issue.message.to_lowercase();
        issue.code == "NodeCreationFailure" && !["capacity", "quota", "limit"].iter().any(|word| message.contains(word))
    };
    let has_launched = group.launch_failure().is_none();
    if has_launched && issues.iter().any(is_of_joining) { Failure::harmful(cause) } else { Failure::harmless(cause) }
}
