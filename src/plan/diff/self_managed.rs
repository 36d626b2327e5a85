//! What drover can roll in an Auto Scaling group, and what Auto Scaling would change by itself without draining.

use super::{Diff, LaunchMatcher, template};
use crate::api::Disruption::{Replace, Roll};
use crate::model::{MixedInstancesPolicy, Revision, ScalingGroup, check_adoptable, list};
use crate::plan::desired::{AZ_REBALANCE, DesiredNodes, DesiredState, Source};
use crate::plan::{Context, Reason, Stall};

pub fn compare(
    cx: &Context<'_>,
    desired_state: &DesiredState<'_>,
    nodes: &DesiredNodes<'_>,
    (revision, group): (&Revision, &ScalingGroup),
    diff: &mut Diff,
) -> Result<(), Stall> {
    // Someone may have given the group such a setting since it was adopted, and any update would drop it.
    check_adoptable(revision, None)
        .map_err(|reason| Stall::new(Reason::AdoptionRefused, format!("{} {reason}", revision.name)))?;
    let mixed_policy = group.launch.as_ref().and_then(|launch| launch.mixed_policy.as_ref());
    let share = |(base, percentage)| Some(format!("{base} on demand, then {percentage}% on demand"));
    diff.add_if_differs(
        "capacityType",
        share(MixedInstancesPolicy::share(mixed_policy)),
        share(nodes.spot_share()),
        Replace,
    );
    let weights = &nodes.spec.auto_scaling_group.instance_weights;
    let describe = |weights: &std::collections::BTreeMap<String, i32>| {
        list(weights.iter().map(|(name, weight)| format!("{name}={weight}")))
    };
    diff.add_if_differs(
        "autoScalingGroup.instanceWeights",
        mixed_policy.and_then(|mixed_policy| describe(&mixed_policy.weights)),
        describe(weights),
        Replace,
    );
    if rebalances(desired_state, revision, group) {
        diff.add("subnetIDs", list(&revision.subnet_ids), list(&desired_state.subnet_ids), Replace);
    }

    let matcher = LaunchMatcher::of_desired(cx.aws, desired_state, nodes, revision);
    let outdated: Vec<_> = revision.instances().filter(|instance| !matcher.is_up_to_date(instance)).collect();
    let Some(before) = cx.aws.settings_before_change(revision) else {
        return Ok(());
    };
    let former_types = cx.aws.launched_types(&before);
    let same_template = matcher.matches_version(&before.template, None);
    let same_types = former_types.iter().all(|name| matcher.allows_type(name));
    // With no instance to judge by, a change must still prove itself.
    let untried = revision.instances().next().is_none() && !(same_template && same_types);
    if outdated.is_empty() && !untried && diff.is_empty() {
        return Ok(());
    }

    let lines = diff.lines.len();
    if !same_types || outdated.iter().any(|instance| !matcher.allows_type(&instance.instance_type)) {
        let running = outdated.iter().map(|instance| &instance.instance_type);
        let from: std::collections::BTreeSet<_> = former_types.iter().chain(running).collect();
        diff.add("instanceTypes", list(from), list(&nodes.instance_types), Roll);
    }
    let mut launched_from = outdated.iter().filter_map(|instance| instance.template.as_ref());
    let stale = launched_from.find(|version| !matcher.matches_version(version, None));
    if let Some(from) = if same_template { stale } else { Some(&before.template) } {
        if let Source::Existing { template: to, .. } = &nodes.source {
            diff.add_if_differs("launchTemplate", Some(&from.id), Some(&to.id), Roll);
            diff.add_if_differs("launchTemplate.version", Some(from.number), Some(to.number), Roll);
        }
        template::explain(cx, desired_state, revision, cx.aws.version(from), diff)?;
    }
    if diff.lines.len() == lines && !outdated.is_empty() {
        diff.add("nodes", Some("launched from other settings"), Some("as the spec has them"), Roll);
    }
    diff.outdated.extend(outdated.iter().map(|instance| instance.id.clone()));
    Ok(())
}

/// Whether Auto Scaling would move instances if it were given the desired subnets (ASG-13).
pub fn rebalances(desired_state: &DesiredState<'_>, revision: &Revision, group: &ScalingGroup) -> bool {
    let suspended = group.options.suspended_processes.iter().flatten().any(|process| process == AZ_REBALANCE);
    desired_state.subnet_ids != revision.subnet_ids
        && !(suspended && desired_state.subnet_ids.is_superset(&revision.subnet_ids))
}
