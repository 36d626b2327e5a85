//! An Auto Scaling group's options. One that no spec ever named is left as someone else set it.

use crate::api::{AutoScalingSettings, Disruption};
use crate::model::{AwsStep, Revision, ScalingGroup};
use crate::plan::Context;
use crate::plan::builder::{PlanBuilder, edit};
use crate::plan::desired::{AZ_REBALANCE, DesiredNodes};
use crate::plan::ownership::is_made_by_drover;

pub fn wanted_options(nodes: &DesiredNodes<'_>, made_by_drover: bool) -> AutoScalingSettings {
    let given = nodes.spec.auto_scaling_group.clone();
    let built_in = made_by_drover.then(|| vec![AZ_REBALANCE.to_owned()]);
    AutoScalingSettings {
        tags: Default::default(),
        instance_weights: Default::default(),
        suspended_processes: given.suspended_processes.clone().or(built_in),
        ..given
    }
}

/// Says whether nothing needs to change.
pub fn sync(builder: &mut PlanBuilder, nodes: &DesiredNodes<'_>, revision: &Revision, group: &ScalingGroup) -> bool {
    let named = &revision.stored().option_keys;
    let from = group.options.clone().complete();
    let mut merged = from.fields();
    merged.retain(|key, _| !named.contains(key));
    merged.extend(wanted_options(nodes, is_made_by_drover(revision)).fields());
    let mut to = AutoScalingSettings::from_fields(merged).complete();
    // The strategy is part of a mixed instances policy, which the group may get only with its next change.
    if group.launch.as_ref().is_none_or(|launch| launch.mixed_policy.is_none()) {
        to.on_demand_allocation_strategy.clone_from(&from.on_demand_allocation_strategy);
    }
    if from == to {
        return true;
    }
    let (before, after) = (from.fields(), to.fields());
    for key in after.keys().chain(before.keys()).filter(|key| before.get(*key) != after.get(*key)) {
        let field = format!("autoScalingGroup.{key}");
        builder.preview(edit(&revision.name, &field, before.get(key), after.get(key), Disruption::None));
    }
    builder.push_step(AwsStep::SetScalingOptions {
        name: revision.name.clone(),
        from: Box::new(from),
        to: Box::new(to),
    });
    false
}

/// Whether a group has deletion protection that the spec does not take off.
pub fn keeps_deletion_protection(cx: &Context<'_>, revision: &Revision) -> bool {
    let is_lifted =
        cx.node_spec().map(|spec| &spec.auto_scaling_group).is_some_and(|given| match given.deletion_protection {
            Some(_) => !given.is_protected_from_deletion(),
            None => revision.stored().option_keys.contains("deletionProtection"),
        });
    revision.scaling_group().is_some_and(|group| group.options.is_protected_from_deletion()) && !is_lifted
}
