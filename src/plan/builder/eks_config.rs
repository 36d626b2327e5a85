//! The one UpdateNodegroupConfig call that a plan makes for a managed group, in a form that EKS takes.

use crate::api::{DEFAULT_UPDATE_STRATEGY, IntOrPercent};
use crate::model::{ManagedConfigChange, Resize, Revision, Sizes};

const MOST_UNAVAILABLE: i32 = 100;

/// The nearest value that EKS takes for a group of at most `max` nodes (EKS-20).
pub fn max_unavailable_for_eks(amount: IntOrPercent, max: i32) -> IntOrPercent {
    match amount {
        IntOrPercent::Count(count) => IntOrPercent::Count(count.min(max).clamp(1, MOST_UNAVAILABLE)),
        IntOrPercent::Percent(0) => IntOrPercent::Count(1),
        IntOrPercent::Percent(_) => amount,
    }
}

/// The call to make now for what a plan has gathered, if any. `ends_instances` says that the plan's other calls do.
pub fn call_for(
    revision: &Revision,
    gathered: &ManagedConfigChange,
    ends_instances: bool,
) -> Option<ManagedConfigChange> {
    let group = revision.managed().filter(|_| !gathered.is_empty() && revision.takes_updates())?;
    let Sizes { min, max, desired } = revision.sizes();
    let mut change = gathered.clone();
    let makes_room =
        |sizes: Resize| sizes.min < min || sizes.max > max || sizes.desired.is_some_and(|to| to != desired);
    match change.sizes {
        // Sizes that a rollout or the workloads wait for go alone, so that a label which EKS refuses cannot hold them up.
        Some(sizes) if makes_room(sizes) || revision.stored().has_rollout() => {
            change = ManagedConfigChange { sizes: Some(sizes), ..ManagedConfigChange::default() };
        }
        Some(_) => {}
        // With no desired size, EKS may go back to its own older copy of it (EKS-44).
        None if ends_instances => return None,
        None if group.sizes.desired != desired && (min..=max).contains(&desired) => {
            change.sizes = Some(Resize { min, max, desired: Some(desired) });
        }
        None => {}
    }
    if let Some(amount) = change.max_unavailable.or(group.max_unavailable) {
        let allowed = max_unavailable_for_eks(amount, change.sizes.map_or(max, |sizes| sizes.max));
        change.max_unavailable = Some(allowed).filter(|allowed| *allowed != amount).or(change.max_unavailable);
    }
    // EKS may not keep the half of `updateConfig` that it is not sent (EKS-39).
    if change.max_unavailable.is_some() || change.update_strategy.is_some() {
        let live_strategy = group.update_strategy.clone().filter(|strategy| strategy != DEFAULT_UPDATE_STRATEGY);
        change.update_strategy = change.update_strategy.or(live_strategy);
        change.max_unavailable = change.max_unavailable.or(group.max_unavailable);
    }
    Some(change)
}
