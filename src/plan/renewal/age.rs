//! When a node is replaced so that it does not pass `maxNodeAge`.

use jiff::{SignedDuration, Timestamp};

use crate::api::DisruptionPolicy;
use crate::model::Instance;
use crate::model::digest::digest;
use crate::plan::Context;

/// The time that is set aside for each node of the group, since all may fall due together.
const FOR_EACH_NODE: SignedDuration = SignedDuration::from_mins(15);
/// How many openings of a window are searched for one that no freeze covers.
const MOST_OPENINGS: usize = 2000;

/// The latest time at which the replacement of an instance should begin, in a group of `size`.
pub fn latest_start(cx: &Context<'_>, instance: &Instance, size: i32) -> Option<Timestamp> {
    let (age, launched) = (cx.request.policy.renewal.max_node_age?, instance.launched()?);
    // Up to a tenth more, by the instance's id, so that nodes which were launched together drift apart.
    let share = i32::from_str_radix(&digest(&instance.id, 2), 16).unwrap_or(0);
    let lead = (age / 10 + age / 2560 * share).saturating_add(FOR_EACH_NODE.saturating_mul(size)).min(age / 2);
    let mut deadline = launched.saturating_add(age).ok()?;
    for _ in 0..=cx.request.disruption.freezes.len() {
        let latest = deadline.saturating_sub(lead).ok()?;
        let freezes = [deadline, latest].into_iter().filter_map(|time| cx.request.disruption.freeze_at(time));
        match freezes.filter_map(|freeze| Some(freeze.parse().ok()?.0)).filter(|from| *from < deadline).min() {
            Some(from) => deadline = from,
            None => break,
        }
    }
    // A freeze that outlasts the age must not have new nodes replaced again and again before it.
    Some(deadline.saturating_sub(lead).ok()?.max(launched.saturating_add(age / 4).ok()?))
}

/// Whether an instance is due at `time`: its latest start has come, or this window is the last before it.
pub fn is_due(cx: &Context<'_>, instance: &Instance, size: i32, time: Timestamp) -> bool {
    let (Some(latest), Some(launched)) = (latest_start(cx, instance, size), instance.launched()) else { return false };
    let policy = &cx.request.disruption;
    let opened = policy.windows.iter().filter_map(|window| window.open_since(time)).min();
    time >= latest || opened.is_some_and(|opened| launched < opened && !opens_between(policy, time, latest))
}

fn opens_between(policy: &DisruptionPolicy, after: Timestamp, until: Timestamp) -> bool {
    policy.windows.iter().any(|window| {
        let openings = std::iter::successors(window.next_opening(after), |last| window.next_opening(*last));
        openings.take(MOST_OPENINGS).take_while(|it| *it <= until).any(|it| policy.freeze_at(it).is_none())
    })
}
