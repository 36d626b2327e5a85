//! A grant's `maxNodes` against what runs in AWS, where groups that are refused, retained or without an object count.

use std::collections::BTreeMap;

use super::{Context, Reason, Stall};
use crate::api::{ResolvedGroup, Size};
use crate::model::{State, tags};

/// The spec, if it is valid and its namespace is granted all of it.
pub fn granted_spec<'a>(cx: &Context<'a>) -> Result<&'a ResolvedGroup, Stall> {
    let group = cx.request.spec.as_ref().map_err(Clone::clone)?;
    check(cx, group)?;
    Ok(group)
}

pub fn granted_size(cx: &Context<'_>) -> Option<Size> {
    Some(granted_spec(cx).ok()?.node_spec()?.size)
}

/// Refuses growth alone: what already runs is never put in question.
fn check(cx: &Context<'_>, group: &ResolvedGroup) -> Result<(), Stall> {
    let (Some(limit), Some(node_spec)) = (cx.request.max_nodes, group.node_spec()) else { return Ok(()) };
    let identity = &cx.request.identity;
    let own = cx.aws.revisions.iter().filter(|revision| identity.is_named_by(&revision.tags));
    if own.map(|revision| revision.sizes().max).max() >= Some(node_spec.size.max) {
        return Ok(());
    }
    let mut by_object = BTreeMap::<&str, i32>::new();
    for peer in cx.aws.peers.iter().filter(|it| it.state != State::Deleting && !identity.is_named_by(&it.tags)) {
        let object = peer.tags.get(tags::OBJECT);
        if let Some(object) = object.filter(|object| object.split('/').nth(1) == Some(&identity.object.namespace)) {
            let max = by_object.entry(object).or_default();
            *max = peer.max.max(*max);
        }
    }
    let total = by_object.values().fold(node_spec.size.max, |total, max| total.saturating_add(*max));
    if total <= limit {
        return Ok(());
    }
    let message = format!(
        "spec.scaling.max: with its other groups in AWS, retained ones too, the namespace could reach {total} nodes, \
         and it is granted {limit}; lower it, or ask the owner of the TargetCluster to extend the grant's maxNodes"
    );
    Err(Stall::new(Reason::NotGranted, message))
}
