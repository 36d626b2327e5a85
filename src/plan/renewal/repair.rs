//! Which nodes of a self-managed group are unhealthy ("ill"), and whether replacing them could help.

use jiff::{SignedDuration, Timestamp};

use crate::api::{IntOrPercent, RepairPolicy};
use crate::model::{Instance, Lifecycle, Revision};
use crate::plan::{Context, Reason, Stall, advice};

/// The share of a group or a cluster that may be ill, but always one node.
const MOST_ILL_PERCENT: usize = 20;
/// A replacement that falls ill within this time shows that the repair did not help.
const RELAPSE: SignedDuration = SignedDuration::from_hours(1);
/// How long repairs stay suspended after one that did not help.
const RETRY_AFTER: SignedDuration = SignedDuration::from_hours(1);

pub struct Illness<'a> {
    pub instance: &'a Instance,
    /// It reads after the node's name.
    pub symptom: String,
    since: Timestamp,
    /// When it has lasted long enough for a repair, by the Node's own account.
    pub lasted: Timestamp,
    /// When drover has seen it last that long. A restart of drover puts this off.
    pub due: Timestamp,
}

pub fn illnesses<'a>(cx: &Context<'_>, revision: &'a Revision) -> Vec<Illness<'a>> {
    let Some(policy) = &cx.request.policy.renewal.repair else { return Vec::new() };
    let in_service = revision.instances().filter(|instance| instance.lifecycle == Lifecycle::InService);
    in_service.filter_map(|instance| illness(cx, policy, instance)).collect()
}

fn illness<'a>(cx: &Context<'_>, policy: &RepairPolicy, instance: &'a Instance) -> Option<Illness<'a>> {
    let (node, last_ready) = (cx.node(instance), cx.request.timers.last_ready(&instance.id));
    let booted_by = instance.launched()?.saturating_add(cx.request.policy.rollout.ready_timeout).ok()?;
    let mut symptoms = Vec::new();
    match node {
        Some(node) if node.ready => {}
        Some(node) if node.unreachable || last_ready.is_some() => {
            symptoms.push(("is NotReady".to_owned(), node.since, policy.after));
        }
        Some(node) => symptoms.push(("is NotReady".to_owned(), node.since.max(booted_by), policy.after)),
        None => symptoms.push(("has no Node".to_owned(), last_ready.unwrap_or(booted_by), policy.after)),
    }
    for condition in &policy.conditions {
        let found = node.and_then(|node| node.conditions.get(&condition.name));
        if let Some((status, since)) = found.filter(|(status, _)| *status == condition.status) {
            symptoms.push((format!("has the condition {}={status}", condition.name), *since, condition.after));
        }
    }
    // While drover could not see the cluster, the kubelets may not have reached it either.
    let seen_since = cx.target?.reachable_since;
    let of_symptom = |(symptom, since, after): (String, Timestamp, SignedDuration)| {
        let lasted = since.saturating_add(after).ok()?;
        let due = since.max(seen_since).saturating_add(after).ok()?;
        (since <= cx.request.now).then_some(Illness { instance, symptom, since, lasted, due })
    };
    symptoms.into_iter().filter_map(of_symptom).min_by_key(|illness| (illness.due, illness.lasted))
}

pub fn suspended(cx: &Context<'_>, cause: &str) -> Stall {
    let by_hand = advice::roll_node(&cx.request.identity.object);
    let message = format!(
        "no node is repaired, since {cause}; see `kubectl describe node`, and to replace one anyway, {by_hand}{}",
        advice::SEE_DOCTOR
    );
    Stall::new(Reason::RepairSuspended, message)
}

/// Refuses to repair a group of `size` where so many nodes are ill that the cause must lie elsewhere.
pub fn check_extent(cx: &Context<'_>, ill: &[Illness<'_>], size: i32) -> Result<(), Stall> {
    let share_of = |nodes: usize| (nodes * MOST_ILL_PERCENT / 100).max(1);
    let (nodes, given) = (usize::try_from(size).unwrap_or(0), cx.request.policy.renewal.repair.as_ref());
    let most = match given.and_then(|policy| policy.most_unhealthy) {
        Some(IntOrPercent::Count(count)) => usize::try_from(count).unwrap_or(0),
        Some(IntOrPercent::Percent(percent)) => (nodes * usize::try_from(percent).unwrap_or(0) / 100).max(1),
        None => share_of(nodes),
    };
    if ill.len() > most {
        let count = ill.len();
        return Err(suspended(cx, &format!("{count} of the {size} are unhealthy, and nodeRepair allows {most}")));
    }
    let Some(all) = cx.node_counts() else { return Ok(()) };
    let own: Vec<_> = cx.target.into_iter().flat_map(|target| target.nodes.values()).collect();
    let others = all.total.saturating_sub(own.len());
    let unready = all.unready.saturating_sub(own.iter().filter(|node| !node.ready).count());
    if unready * 100 > others * MOST_ILL_PERCENT && all.unready > share_of(all.total) {
        return Err(suspended(cx, &format!("{unready} of the cluster's {others} other nodes are NotReady too")));
    }
    Ok(())
}

/// Refuses a repair for a while after one that did not help. The error says until when.
pub fn check_last_repair(cx: &Context<'_>, revision: &Revision, ill: &[Illness<'_>]) -> Result<(), (Stall, Timestamp)> {
    let notes = &revision.stored().notes;
    let is_relapse = |illness: &&Illness<'_>| {
        let (Some(started), Some(launched)) = (notes.repair_started, illness.instance.launched()) else { return false };
        let is_replacement =
            launched >= started && launched.duration_since(started) < cx.request.policy.rollout.ready_timeout;
        is_replacement && illness.since.duration_since(launched) < RELAPSE
    };
    let relapses = ill.iter().filter(is_relapse).map(|it| (it.since, "the last repair's new node is unhealthy too"));
    let failure = notes.repair_failed.map(|time| (time, "the last repair has failed, as status.history shows"));
    let Some((time, cause)) = relapses.chain(failure).max() else { return Ok(()) };
    match time.saturating_add(RETRY_AFTER) {
        Ok(end) if cx.request.now < end => {
            Err((suspended(cx, &format!("{cause}, and the next waits until {end:.0}")), end))
        }
        _ => Ok(()),
    }
}
