//! A grant's caps against what runs in AWS, where groups that are refused, retained or without an object count.

use std::collections::BTreeMap;

use super::{Context, Reason, Stall};
use crate::api::{NodeSpec, ResolvedGroup, Size, total_disk_size};
use crate::model::{State, tags};

/// The spec, if it is valid and its namespace is granted all of it.
pub fn granted_spec<'a>(cx: &Context<'a>) -> Result<&'a ResolvedGroup, Stall> {
    let group = cx.request.spec.as_ref().map_err(Clone::clone)?;
    check_groups(cx)?;
    if let Some(node_spec) = group.node_spec() {
        check_nodes(cx, node_spec)?;
        check_disks_of_existing_template(cx, node_spec)?;
    }
    Ok(group)
}

pub fn granted_size(cx: &Context<'_>) -> Option<Size> {
    Some(granted_spec(cx).ok()?.node_spec()?.size)
}

fn refusal(problem: &str, fix: &str, cap: &str) -> Stall {
    let message = format!("{problem}; {fix}, or ask the owner of the TargetCluster to extend the grant's {cap}");
    Stall::new(Reason::NotGranted, message)
}

/// The largest size of each other object's group in the namespace, by the object.
fn others<'a>(cx: &Context<'a>) -> BTreeMap<&'a str, i32> {
    let (identities, mut by_object) = (cx.request.identities(), BTreeMap::new());
    for peer in cx.aws.peers.iter().filter(|peer| peer.state != State::Deleting) {
        if let Some(object) = peer.tags.get(tags::OBJECT)
            && object.split('/').nth(1) == Some(&cx.request.identity.object.namespace)
            && !identities.iter().any(|identity| identity.is_named_by(&peer.tags))
        {
            let max = by_object.entry(object.as_str()).or_default();
            *max = peer.max.max(*max);
        }
    }
    by_object
}

/// Refuses a new group alone.
fn check_groups(cx: &Context<'_>) -> Result<(), Stall> {
    let Some(limit) = cx.request.caps.groups else { return Ok(()) };
    let exists = cx.aws.revisions.iter().any(|revision| cx.request.identity.is_named_by(&revision.tags));
    let count = others(cx).len();
    if exists || count < usize::try_from(limit).unwrap_or(0) {
        return Ok(());
    }
    let problem =
        format!("the namespace has {count} other group(s) in AWS, retained ones too, and it is granted {limit}");
    Err(refusal(&problem, "delete one", "maxGroups"))
}

/// The volumes of any other template are checked with the rest of the grant.
fn check_disks_of_existing_template(cx: &Context<'_>, node_spec: &NodeSpec) -> Result<(), Stall> {
    let Some(limit) = cx.request.caps.disk_size else { return Ok(()) };
    let Some((_, _, data)) = cx.aws.existing_template(node_spec) else { return Ok(()) };
    let size = match total_disk_size(&data.ec2.block_device_mappings, node_spec.ami_type.os(), None) {
        Some(total) if total <= limit => return Ok(()),
        Some(total) => format!("add up to {total} GiB"),
        None => "take a size from a snapshot".to_owned(),
    };
    let problem = format!("spec.launchTemplate: its volumes {size}, and the namespace is granted {limit} GiB");
    Err(refusal(&problem, "name a version with smaller ones", "maxDiskSize"))
}

/// Refuses growth alone: what already runs is never put in question.
fn check_nodes(cx: &Context<'_>, node_spec: &NodeSpec) -> Result<(), Stall> {
    let Some(limit) = cx.request.caps.nodes else { return Ok(()) };
    let identity = &cx.request.identity;
    let own = cx.aws.revisions.iter().filter(|revision| identity.is_named_by(&revision.tags));
    if own.map(|revision| revision.sizes().max).max() >= Some(node_spec.size.max) {
        return Ok(());
    }
    let total = others(cx).values().fold(node_spec.size.max, |total, max| total.saturating_add(*max));
    if total <= limit {
        return Ok(());
    }
    let problem = format!(
        "spec.scaling.max: with its other groups in AWS, retained ones too, the namespace could reach {total} nodes, \
         and it is granted {limit}"
    );
    Err(refusal(&problem, "lower it", "maxNodes"))
}
