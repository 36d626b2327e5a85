//! What drover can roll in an Auto Scaling group, and what Auto Scaling would change by itself without draining.

use super::{Change, Mold, template};
use crate::api::Disruption::{Replace, Roll};
use crate::model::state::Previous;
use crate::model::{Mix, Revision, ScalingGroup, TemplateRef, list};
use crate::plan::desired::{AZ_REBALANCE, Goal, NodeGoal, Source};
use crate::plan::{Context, Stall};

pub fn compare(
    cx: &Context<'_>,
    goal: &Goal<'_>,
    nodes: &NodeGoal<'_>,
    (revision, group): (&Revision, &ScalingGroup),
    change: &mut Change,
) -> Result<(), Stall> {
    let mix = group.launch.as_ref().and_then(|launch| launch.mix.as_ref());
    let share = |(base, percentage)| Some(format!("{base} on demand, then {percentage}% on demand"));
    change.add_if_differs("capacityType", share(Mix::share(mix)), share(nodes.spot_share()), Replace);
    let weights = &nodes.spec.auto_scaling_group.instance_weights;
    let describe = |weights: &std::collections::BTreeMap<String, i32>| {
        list(weights.iter().map(|(name, weight)| format!("{name}={weight}")))
    };
    change.add_if_differs(
        "autoScalingGroup.instanceWeights",
        mix.and_then(|mix| describe(&mix.weights)),
        describe(weights),
        Replace,
    );
    if rebalances(goal, revision, group) {
        change.add("subnetIDs", list(&revision.subnet_ids), list(&goal.subnet_ids), Replace);
    }

    let mold = Mold::of_goal(cx.cloud, goal, nodes, revision);
    let outdated: Vec<_> = revision.instances().filter(|instance| !mold.fits(instance)).collect();
    let Some(before) = Previous::of(revision).or_else(|| Previous::launched_by(cx.cloud, revision)) else {
        return Ok(());
    };
    let former_types = before.launched_types(cx.cloud);
    let same_template = mold.makes(&before.template_id, before.version, None);
    let same_types = former_types.iter().all(|name| mold.allows_type(name));
    // With no instance to judge by, a change must still prove itself.
    let untried = revision.instances().next().is_none() && !(same_template && same_types);
    if outdated.is_empty() && !untried && change.is_empty() {
        return Ok(());
    }

    let lines = change.lines.len();
    if !same_types || outdated.iter().any(|instance| !mold.allows_type(&instance.instance_type)) {
        let running = outdated.iter().map(|instance| &instance.instance_type);
        let from: std::collections::BTreeSet<_> = former_types.iter().chain(running).collect();
        change.add("instanceTypes", list(from), list(&nodes.instance_types), Roll);
    }
    let stale = outdated
        .iter()
        .filter_map(|instance| instance.template.as_ref())
        .find(|(id, number)| !mold.makes(id, *number, None));
    let from =
        if same_template { stale.map(|(id, number)| TemplateRef::at(id, *number)) } else { Some(before.template()) };
    if let Some(from) = from {
        if let (Source::Existing { id, version, .. }, Some((live, number))) = (&nodes.source, cx.cloud.pinned(&from)) {
            change.add_if_differs("launchTemplate", Some(live.as_str()), Some(id), Roll);
            change.add_if_differs("launchTemplate.version", Some(number), Some(*version), Roll);
        }
        template::explain(cx, goal, revision, cx.cloud.template_version(&from).map(|(_, version)| version), change)?;
    }
    if change.lines.len() == lines && !outdated.is_empty() {
        change.add("nodes", Some("launched from other settings"), Some("as the spec has them"), Roll);
    }
    // A roll counts instances, and a weighted group's size does not (ASG-4).
    if !weights.is_empty() {
        change.make_replacement(revision);
    }
    change.outdated.extend(outdated.iter().map(|instance| instance.id.clone()));
    Ok(())
}

/// Whether Auto Scaling would move instances if it were given the goal's subnets (ASG-13).
pub fn rebalances(goal: &Goal<'_>, revision: &Revision, group: &ScalingGroup) -> bool {
    let suspended = group.options.suspended_processes.iter().flatten().any(|process| process == AZ_REBALANCE);
    goal.subnet_ids != revision.subnet_ids && !(suspended && goal.subnet_ids.is_superset(&revision.subnet_ids))
}
