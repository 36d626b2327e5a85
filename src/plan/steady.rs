//! Plans for a group with one revision and no change in flight. Nodes are removed before any is tainted, and tainted
//! before any is replaced, so that no node is disrupted twice.

use super::builder::PlanBuilder;
use super::desired::DesiredState;
use super::diff::{self, DiffResult};
use super::gates::Gates;
use super::resize::{self, Resizing};
use super::taints::{self, NoExecute};
use super::{Context, GroupHealth, Stall, Wait, advice, authority, health, in_place, rehearse, revision, rollout};
use crate::api::{Disruption, Mode};
use crate::model::state::Adoption;
use crate::model::{Revision, State, capacity, list};

pub fn plan(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    revision: &Revision,
) -> Result<GroupHealth, Stall> {
    release_nodes(builder, revision);
    let resizing = desired_state.nodes.as_ref().and_then(|nodes| Resizing::of(nodes.spec.size, revision));
    let surplus = resizing.as_ref().map_or(0, Resizing::surplus);
    let no_execute = NoExecute::of(cx, desired_state, revision);
    // A shrink or a taint goes before a roll for a certificate authority, under gates of its own.
    if (surplus > 0 || !no_execute.pending.is_empty())
        && authority::lacks_trust(cx, revision)
        && diff::compare(cx, desired_state, revision).is_ok_and(|result| result.is_for_authority)
    {
        let without_authority = desired_state.without_authority(cx, &[revision])?;
        // Any change of nodes takes the new authority along.
        if diff::compare(cx, &without_authority, revision)?.diff.is_empty() {
            return plan(cx, builder, &without_authority, revision);
        }
    }
    if let Some(resizing) = &resizing {
        resizing.preview(builder);
    }
    let result = compare(cx, builder, desired_state, revision).inspect_err(|_| {
        // Growth does not wait for the rest of the spec to be put right.
        if let Some(resizing) = &resizing {
            resizing.widen(builder);
        }
    })?;
    if revision.state == State::CreateFailed && health::ready_capacity(cx, revision) == 0 {
        let spec_differs = !result.diff.is_empty() || in_place::registration_differs(desired_state, revision);
        return revision::recreate(cx, builder, revision, spec_differs);
    }

    no_execute.preview(builder, revision);
    let rollout = next_rollout(&result, &no_execute, revision);
    let mut gates = Gates::new(cx, &result, revision);
    match rollout {
        Some(Disruption::Evict) => builder.preview_plan(&gates.id, capacity(revision.instances()).max(surplus)),
        Some(_) => builder.preview_plan(&gates.id, result.diff.node_count().max(surplus)),
        None if surplus > 0 => builder.preview_plan(&gates.id, surplus),
        None => builder.set_nodes_match_spec(),
    }
    let disrupts = rollout.is_some() || surplus > 0;
    if disrupts {
        builder.preview_cause(if result.diff.is_empty() {
            "an edit of the sizes or the taints"
        } else {
            gates.origin.cause
        });
    }
    // The operator applies any other edit at once, so nobody would see its findings.
    let is_only_shown = cx.request.only_previews || cx.request.policy.mode == Mode::Observe;
    if disrupts || is_only_shown {
        gates.proposal =
            rehearse::of_edit(cx, &result, revision, surplus).filter(|it| disrupts || !it.change.touches_no_pod());
        gates.proposal.iter().for_each(|proposal| rehearse::show(cx, builder, proposal));
    }
    if result.diff.is_empty() {
        builder
            .store(revision, |stored| (stored.failed, stored.failed_reserved, stored.previous) = (None, false, None));
    }

    // A fault in the launch settings does not hold up a resize.
    let launch_settings = builder.independently(|builder| {
        // While that roll waits, new nodes get the new certificate authority already.
        if result.is_for_authority {
            return in_place::launch(cx, builder, &desired_state.without_authority(cx, &[revision])?, revision, true);
        }
        in_place::launch(cx, builder, desired_state, revision, rollout.is_none())
    });
    if let Some(resizing) = &resizing
        && let Wait::Pending(health) = resize::apply(builder, &gates, resizing, rollout.is_none())?
    {
        return Ok(health);
    }
    launch_settings?;
    let Some(disruption) = rollout else { return rest(cx, builder, desired_state, revision, &no_execute) };
    let health = rollout::start(cx, builder, &gates, &result.desired_state, disruption)?;
    // A gate may hold a plan for days, and nodes that join meanwhile need their taints.
    if let GroupHealth::Gated { .. } = health {
        _ = taints::catch_up(cx, builder, revision, &no_execute)?;
    }
    Ok(health)
}

/// With no change in flight, only a shrink or a taint needs a cordon, and each names its own nodes afterwards. A shrink
/// cannot be planned while EKS is updating the group, so its cordons stay until then.
fn release_nodes(builder: &mut PlanBuilder, revision: &Revision) {
    builder.nodes.unprotect(revision);
    if revision.state != State::Updating {
        builder.nodes.uncordon(revision);
    }
}

/// Finds and previews what needs new instances, and checks that those could launch.
fn compare<'a>(
    cx: &Context<'a>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'a>,
    revision: &Revision,
) -> Result<DiffResult<'a>, Stall> {
    let result = diff::compare(cx, desired_state, revision)?;
    result.diff.preview(builder);
    if !result.diff.is_empty() {
        result.desired_state.preflight(cx)?;
    }
    Ok(result)
}

/// The rollout that the group needs next, if any.
fn next_rollout(result: &DiffResult<'_>, no_execute: &NoExecute<'_>, revision: &Revision) -> Option<Disruption> {
    let replacement = (!result.diff.is_empty()).then(|| result.diff.kind());
    // Nodes that drover replaces itself need no taint first. EKS would put the taint on the nodes that it has yet to roll.
    let drover_replaces = replacement.is_some_and(|kind| kind == Disruption::Replace || revision.managed().is_none());
    if no_execute.pending.is_empty() || drover_replaces { replacement } else { Some(Disruption::Evict) }
}

/// Plans for a revision whose instances and size are the spec's.
fn rest(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    revision: &Revision,
    no_execute: &NoExecute<'_>,
) -> Result<GroupHealth, Stall> {
    if revision.state != State::Updating {
        store_applied_spec(builder, desired_state, revision);
    }
    in_place::prune(cx, builder, desired_state, revision);
    // Tainting a node that has just joined is routine, and leaves a Ready group Ready.
    if let Wait::Pending(health) = taints::catch_up(cx, builder, revision, no_execute)?
        && (matches!(health, GroupHealth::Stalled(_)) || !cx.request.was_ready)
    {
        return Ok(health);
    }
    let deferred = desired_state.nodes.as_ref().and_then(|nodes| list(nodes.deferred_taints(revision)));
    Ok(match (health::evaluate(cx, revision)?, deferred) {
        (GroupHealth::Ready(message), Some(taints)) => GroupHealth::Ready(format!(
            "{message}; new nodes get the startup taint {taints} only once the group is replaced, by its next change \
             of instances or if you {}",
            advice::roll(&cx.request.identity.object)
        )),
        (health, _) => health,
    })
}

fn store_applied_spec(builder: &mut PlanBuilder, desired_state: &DesiredState<'_>, revision: &Revision) {
    let live = revision.stored();
    let mut config = desired_state.config(live.change_count());
    // A plan that was approved and then reverted must not find its approval again.
    if let Some(reverted) = &live.approved {
        config = config.counting(live, reverted);
    }
    builder.store(revision, |stored| {
        stored.config = Some(config);
        stored.adopted = live.adopted.map(|adoption| Adoption { unconfirmed: false, from: None, ..adoption });
        // A Fargate profile serves a request only once it restarts its pods.
        if revision.has_instances() {
            stored.roll.clone_from(&desired_state.roll);
        }
    });
    builder.store(revision, |stored| stored.approved = None);
}
