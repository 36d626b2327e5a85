//! Turns what the planner's parts have gathered into a `Plan`.

use std::cell::RefCell;

use super::access::{self, AccessMode};
use super::builder::PlanBuilder;
use super::{Activity, Context, GroupHealth, Plan, Reason, StepList, facts, freeze, health, nodes, warnings};
use crate::api::Mode;
use crate::model::{Revision, State, Step};

pub fn plan(cx: &Context<'_>, mut builder: PlanBuilder, own: &[&Revision], health: GroupHealth) -> Plan {
    // Whatever else stopped the planner, the roles of running nodes stay mapped.
    if builder.steps.access().is_none() && health != GroupHealth::Finalized {
        access::add_to_plan(cx, &mut builder, own, AccessMode::Keep);
    }
    let access_lines: Vec<_> = builder.steps.access().unwrap_or_default().iter().map(Step::describe).collect();
    access_lines.into_iter().for_each(|line| builder.preview(line));
    let (steps, _, findings) = builder.into_parts();

    let is_updating = steps.changes_group() || (steps.corrects_nodes() && !cx.request.was_ready);
    let health = match (health, findings.access_stall.clone().or_else(|| steps.failed_config(own))) {
        (GroupHealth::Stalled(stall), _) | (_, Some(stall)) => GroupHealth::Stalled(stall),
        (GroupHealth::Ready(_) | GroupHealth::Gated { reason: Reason::AwaitingRelease, .. }, None) if is_updating => {
            GroupHealth::progressing(Reason::Updating, "applying changes in place")
        }
        (health, None) => health,
    };
    let exists = own.iter().any(|revision| revision.state != State::Creating && !revision.is_being_deleted());
    let repaired = own.iter().filter(|_| cx.request.policy.renewal.repair.is_some()).flat_map(|it| it.instances());
    let mut plan = Plan {
        steps: steps.in_order(own),
        health,
        up_to_date: exists && findings.nodes_match_spec && findings.preview.changes.is_empty(),
        facts: facts::gather(cx, own, &findings),
        activity: Activity {
            drains: findings.drains,
            awaits_pods: findings.awaits_pods,
            holds_instances: findings.holds_instances,
            drains_only_for_hook: findings.drains_only_for_hook,
            cannot_drain: !cx.can_drain(),
            lacks_nodes: health::lacks_nodes(cx, own),
            winds_down: findings.winds_down,
            ends_change: findings.ends_change,
            is_paused: findings.is_paused,
            misses_cluster: cx.target.is_none(),
        },
        readiness: repaired.map(|instance| (instance.id.clone(), cx.is_ready(instance))).collect(),
        drain_cause: findings.drains.then(|| nodes::cause(cx, &findings)),
        locks: findings.locks,
        preview: findings.preview,
        wake: findings.wake,
        unread: cx.unread.map(RefCell::take).unwrap_or_default(),
        unread_templates: findings.unread_templates,
        eks_baselines: findings.eks_baselines,
    };
    if cx.request.policy.mode == Mode::Observe && !findings.winds_down {
        only_observe(cx, own, &mut plan);
    }
    // Until the cluster can be seen, a cordon of drover's may still have to be lifted.
    let still_manages = findings.winds_down || (cx.request.was_managed && cx.target.is_none());
    plan.facts.mode = Some(if still_manages { Mode::Manage } else { cx.request.policy.mode });
    plan.facts.warnings = warnings::gather(cx, own, &plan.health);
    if let Some(facts) = findings.observed_facts {
        plan.facts = facts;
    }
    plan.facts.paused = cx.request.controls.pause.as_ref().map(|pause| pause.message(&cx.request.identity.object));
    plan.wake = plan.wake.into_iter().chain(freeze::thaw(cx)).min();
    // A paused group does not stall, so it has nothing to wake for once it is no longer Ready.
    if plan.activity.lacks_nodes && !(plan.activity.is_paused && health::has_lack_lasted(cx)) {
        plan.wake = plan.wake.into_iter().chain(health::lack_deadline(cx)).min();
    }
    plan
}

/// Under `mode: Observe` a plan keeps its preview, and takes no step.
fn only_observe(cx: &Context<'_>, own: &[&Revision], plan: &mut Plan) {
    plan.steps = StepList::default();
    (plan.activity.drains, plan.activity.awaits_pods, plan.activity.holds_instances) = (false, false, false);
    plan.locks.clear();
    let found = own.first().copied().or(cx.aws.revisions.first());
    let serving = found.is_some_and(|revision| health::is_serving(cx, revision));
    match (&plan.health, plan.preview.changes.len()) {
        (GroupHealth::Stalled(_) | GroupHealth::Finalized, _) | (GroupHealth::Ready(_), 0) => {}
        (_, 0) if serving => plan.health = GroupHealth::Ready("observed to match the spec".to_owned()),
        (_, changes) => {
            let message = format!("mode is Observe, so the {changes} change(s) in status.plan are not made");
            plan.health = GroupHealth::Gated { reason: Reason::Observing, message, serving };
        }
    }
}
