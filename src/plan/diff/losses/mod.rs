//! What a revision has, the spec does not name, and a change would not keep. Such a change waits for approval.

mod fargate;
mod template;

use crate::api::{AutoScalingSettings, IntOrPercent, Labels, NodeSpec, Taint};
use crate::model::{Fetched, GroupKind, ManagedGroup, Revision, ScalingGroup, Unmanaged, list};
use crate::plan::carry_over::{EksSettings, carried_tags, inherited_options};
use crate::plan::desired::{AZ_REBALANCE, DesiredNodes, DesiredState};
use crate::plan::in_place::{NODE_REPAIR, WARM_POOL, label_key, taint_key};
use crate::plan::ownership::is_made_by_drover;
use crate::plan::{Context, Stall};

/// What EKS gives the Auto Scaling groups that it makes.
const EKS_GRACE_PERIOD: i32 = 15;
const EKS_TERMINATION_POLICIES: [&str; 3] = ["AllocationStrategy", "OldestLaunchTemplate", "OldestInstance"];

/// `replaces` says that the change makes a successor, and does not roll the revision. The result is sorted.
pub fn of_change(
    cx: &Context<'_>,
    next: &DesiredState<'_>,
    revision: &Revision,
    replaces: bool,
) -> Result<Vec<Unmanaged>, Stall> {
    let mut losses = template::on_leaving(cx, next, revision)?;
    if replaces {
        let tags = carried_tags(cx, next, revision).lost.into_iter();
        losses.extend(tags.map(|(key, value)| Unmanaged::new(format!("tags.{key}"), value)));
        match (&revision.kind, &next.nodes) {
            (GroupKind::Managed(group), Some(nodes)) => losses.extend(of_managed_group(cx, nodes, revision, group)),
            (GroupKind::SelfManaged(group), Some(nodes)) => {
                losses.extend(of_scaling_group(nodes.spec, revision, group))
            }
            _ => losses.extend(fargate::overtaken(cx, next, revision)),
        }
        if let Some(Fetched::Got(attachments)) = revision.scaling_group().map(|group| &group.attachments) {
            losses.extend(attachments.iter().cloned());
        }
    }
    losses.sort();
    losses.dedup();
    Ok(losses)
}

fn of_scaling_group(spec: &NodeSpec, revision: &Revision, group: &ScalingGroup) -> Vec<Unmanaged> {
    let (given, named) = (&spec.auto_scaling_group, &revision.stored().option_keys);
    let mut losses = group.unmanaged.clone();
    // A group that drover makes has the built-in, and no other process suspended.
    if given.suspended_processes.is_none() && !named.contains("suspendedProcesses") {
        let others = list(group.options.suspended_processes.iter().flatten().filter(|name| *name != AZ_REBALANCE));
        losses.extend(others.map(|names| Unmanaged::new("autoScalingGroup.suspendedProcesses", names)));
    }
    // The successor is protected too, but whoever protected this group did not mean it to be deleted.
    if group.options.is_protected_from_deletion()
        && given.deletion_protection.is_none()
        && !named.contains("deletionProtection")
    {
        losses.push(Unmanaged::new("the group that has deletion protection", &group.name));
    }
    losses
}

fn of_managed_group(
    cx: &Context<'_>,
    nodes: &DesiredNodes<'_>,
    revision: &Revision,
    group: &ManagedGroup,
) -> Vec<Unmanaged> {
    let (spec, named) = (nodes.spec, &revision.stored().option_keys);
    let mut losses = Vec::new();
    if !is_made_by_drover(revision) {
        losses.extend(unnamed_registration(spec, revision, &group.labels, &group.taints));
        let repairs = group.node_repair.as_ref().is_some_and(|repair| repair.enabled == Some(true));
        if repairs && spec.node_repair.is_none() && !named.contains(NODE_REPAIR) {
            losses.push(Unmanaged::new("nodeRepair.enabled", true));
        }
        let pace = group.max_unavailable.filter(|amount| *amount != IntOrPercent::Count(1));
        let pace = pace.filter(|_| cx.request.policy.rollout.max_unavailable.is_none());
        losses.extend(pace.map(|amount| Unmanaged::new("rollout.maxUnavailable", amount)));
    }
    let has_pool = group.warm_pool.as_ref().is_some_and(|pool| pool.is_enabled());
    let is_named = spec.warm_pool.is_some() || named.contains(WARM_POOL);
    if has_pool && !is_named && EksSettings::of(nodes, Some(revision)).warm_pool.is_none() {
        losses.push(Unmanaged::new("warmPoolConfig.enabled", true));
    }
    if let Some(backing) = &group.scaling_group {
        let is_from_eks = |loss: &Unmanaged| has_pool && loss.setting == "WarmPoolConfiguration";
        losses.extend(backing.unmanaged.iter().filter(|loss| !is_from_eks(loss)).cloned());
        losses.extend(edited_options(&backing.options, &inherited_options(nodes, revision)));
    }
    losses
}

/// The labels and taints that no spec has named.
fn unnamed_registration(spec: &NodeSpec, revision: &Revision, labels: &Labels, taints: &[Taint]) -> Vec<Unmanaged> {
    let (named, registered) = (&revision.stored().option_keys, spec.registered_taints());
    let labels = labels.iter().filter(|(key, _)| !spec.labels.contains_key(*key) && !named.contains(&label_key(key)));
    let is_unnamed =
        |taint: &&Taint| registered.iter().all(|it| it.slot() != taint.slot()) && !named.contains(&taint_key(taint));
    let taints = taints.iter().filter(is_unnamed).map(|taint| Unmanaged::new("taints", taint));
    labels.map(|(key, value)| Unmanaged::new(format!("labels.{key}"), value)).chain(taints).collect()
}

/// The options of a managed group's Auto Scaling group that EKS did not set, and that are not carried over.
fn edited_options(live: &AutoScalingSettings, inherited: &AutoScalingSettings) -> Vec<Unmanaged> {
    let mut edited = live.beyond_defaults();
    edited.health_check_grace_period.take_if(|seconds| *seconds == EKS_GRACE_PERIOD);
    edited.termination_policies.take_if(|policies| *policies == EKS_TERMINATION_POLICIES);
    // EKS sets these from the capacity type, and from the cluster's zonal shift.
    (edited.capacity_rebalance, edited.on_demand_allocation_strategy) = (None, None);
    edited.availability_zone_impairment_policy = None;
    let carried = inherited.fields();
    let lost = edited.fields().into_iter().filter(|(name, _)| !carried.contains_key(name));
    lost.map(|(name, value)| Unmanaged::new(format!("autoScalingGroup.{name}"), value)).collect()
}
