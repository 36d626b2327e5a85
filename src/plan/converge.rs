//! The way from the world to the spec, for an object that is not being deleted.

use super::access::Want;
use super::builder::Draft;
use super::desired::Goal;
use super::diff::{self, Assessment};
use super::gates::Gates;
use super::taints::{self, NoExecute};
use super::{
    Context, Reason, Stall, Verdict, create, delete, health, in_place, nodes, ownership, quota, resize, rollout,
};
use crate::api::{Disruption, Group, Size};
use crate::model::state::{Adoption, Config, Rollout, epoch};
use crate::model::{Revision, Sizes, State, capacity, describe_issues, tags};

/// Causes of `CREATE_FAILED` that say nothing against the spec (RATE-8).
const PASSING_ISSUES: [&str; 3] = ["IamThrottling", "AutoScalingGroupRateLimitExceeded", "InternalFailure"];

pub fn plan(cx: &Context<'_>, draft: &mut Draft, own: &[&Revision]) -> Result<Verdict, Stall> {
    draft.unfinished = true;
    if cx.cloud.cluster_gone {
        let message = format!("the EKS cluster {} no longer exists; delete this object", cx.cloud.cluster.name);
        return Err(Stall::new(Reason::ClusterNotFound, message));
    }
    let group = granted(cx).inspect_err(|_| rollout::stand_aside(cx, draft, own))?;
    let adopting = ownership::to_adopt(cx, own)?;
    if !adopting.is_empty() {
        return adopt(cx, draft, &adopting);
    }

    let (going, live): (Vec<&Revision>, Vec<&Revision>) = own.iter().partition(|revision| revision.is_going());
    let goal = Goal::new(cx, group, &live, live.is_empty()).inspect_err(|_| rollout::stand_aside(cx, draft, own))?;
    let Some(oldest) = live.first() else { return create::first(cx, draft, &goal, own) };
    draft.available_release = goal.nodes.as_ref().and_then(|nodes| nodes.image.newer_release(cx.cloud));

    live.iter().for_each(|revision| in_place::settings(cx, draft, &goal, revision));
    let verdict = if live.len() > 1 || Rollout::of(&oldest.tags).is_some() {
        rollout::advance(cx, draft, &goal, own, oldest)
    } else if let Some(going) = going.first() {
        delete::remove(cx, draft, going)
    } else {
        steady(cx, draft, &goal, oldest)
    };
    if verdict.is_err() && draft.cordoned.is_empty() && Rollout::of(&oldest.tags).is_some() {
        live.iter().for_each(|revision| nodes::hold(cx, draft, revision));
    }
    live.iter().for_each(|revision| nodes::sync(cx, draft, &goal, revision));
    in_place::template_tags(cx, draft, &goal, own);
    if !draft.has_planned_access() {
        draft.access(cx, own, Want::Later(group));
    }
    verdict
}

fn granted<'a>(cx: &Context<'a>) -> Result<&'a Group, Stall> {
    let group = cx.request.spec.as_ref().map_err(Clone::clone)?;
    quota::check(cx, group).map(|()| group)
}

/// Only tags are written, but the preview goes on to what would follow.
fn adopt(cx: &Context<'_>, draft: &mut Draft, revisions: &[&Revision]) -> Result<Verdict, Stall> {
    let mut adoption = Draft::default();
    let after = super::plan(cx.request, &ownership::adopt(cx, &mut adoption, revisions), cx.target);
    if let Verdict::Stalled(stall @ Stall { reason: Reason::InvalidSpec | Reason::RoleConflict, .. }) = after.verdict {
        return Err(stall);
    }
    *draft = adoption;
    let first = std::mem::replace(&mut draft.preview, after.preview).changes;
    draft.preview.changes.splice(..0, first);
    Ok(Verdict::Working(Reason::Adopting, "writing ownership tags".to_owned()))
}

/// One revision, with no change in flight. Nodes go before any is tainted, and are tainted before any is replaced.
fn steady(cx: &Context<'_>, draft: &mut Draft, goal: &Goal<'_>, revision: &Revision) -> Result<Verdict, Stall> {
    let own = [revision];
    let no_execute = NoExecute::of(cx, goal, revision);
    let size = goal.nodes.as_ref().map(|nodes| nodes.spec.size);
    // EKS raises the sizes while it rolls (EKS-21).
    let sizes =
        size.filter(|_| revision.takes_updates()).map(|size| resize::wanted(size, revision, revision.sizes().desired));
    let surplus = sizes.map_or(0, |to| resize::surplus(revision, to));
    if let Some(to) = sizes {
        resize::show(draft, revision, to);
    }
    let assessment = diff::assess(cx, goal, &own, revision).and_then(|assessment| {
        assessment.change.show(draft);
        if !assessment.change.is_empty() {
            assessment.goal.preflight(cx)?;
        }
        Ok(assessment)
    });
    let Assessment { change, goal: next, forces_upgrade } = assessment.inspect_err(|_| {
        sizes.into_iter().for_each(|to| _ = resize::widen(draft, revision, to));
    })?;
    if revision.state == State::CreateFailed && !revision.instances().any(|instance| cx.is_ready(instance)) {
        return recreate(cx, draft, revision, !change.is_empty() || in_place::registration_differs(goal, revision));
    }

    // Nodes that drover replaces itself need no taint first.
    let drover_replaces = change.kind() == Disruption::Replace || (!change.is_empty() && revision.managed().is_none());
    let evicts = !no_execute.pending.is_empty() && !drover_replaces;
    no_execute.show(draft, revision);
    let gates = Gates::new(cx, &next, revision, forces_upgrade);
    let only_shrinks = change.is_empty() && !evicts;
    draft.unfinished = !only_shrinks || surplus > 0;
    if draft.unfinished {
        draft.preview.id = Some(gates.id.clone());
        let touched = if evicts {
            capacity(revision.instances())
        } else {
            i32::try_from(change.outdated.len()).unwrap_or(i32::MAX)
        };
        draft.preview.nodes = touched.max(surplus);
    }
    if change.is_empty() {
        draft.remember(revision, [(tags::FAILED, None), (tags::PREVIOUS, None), (tags::ROLLOUT, None)]);
    }
    let in_place = in_place::launch(cx, draft, goal, revision, change.is_empty() && !evicts);

    if let Some((size, to)) = size.zip(sizes) {
        if let Some(verdict) = resize(draft, &gates, size, to, only_shrinks)? {
            return Ok(verdict);
        }
    } else if revision.state == State::Updating {
        nodes::hold(cx, draft, revision);
    }
    in_place?;
    if !only_shrinks {
        return rollout::start(cx, draft, &gates, &next, if evicts { Disruption::Evict } else { change.kind() });
    }
    rest(cx, draft, goal, revision, &no_execute)
}

/// A revision whose machines and size are the spec's.
fn rest(
    cx: &Context<'_>,
    draft: &mut Draft,
    goal: &Goal<'_>,
    revision: &Revision,
    no_execute: &NoExecute<'_>,
) -> Result<Verdict, Stall> {
    if revision.state != State::Updating {
        let confirmed = Adoption::of(revision).map(|adoption| Adoption { unconfirmed: false, ..adoption }.to_string());
        // A plan that was approved and then reverted must not find its approval again.
        let mut config = goal.config(epoch(revision));
        if let Some(withdrawn) = revision.tags.get(tags::APPROVED) {
            config = config.after(revision, withdrawn);
        }
        let config = Some(config.to_string());
        draft.remember(revision, [(tags::CONFIG, config), (tags::ADOPTED, confirmed), (tags::ROLL, goal.roll.clone())]);
        draft.remember(revision, [(tags::APPROVED, None)]);
    }
    in_place::prune(cx, draft, goal, revision);
    match taints::spread(cx, draft, revision, &no_execute.applied)? {
        Some(verdict) if matches!(verdict, Verdict::Stalled(_)) || !cx.request.was_ready => Ok(verdict),
        _ if revision.state == State::CreateFailed => Err(create_failed(revision)),
        _ => health::judge(cx, revision),
    }
}

/// `None` unless nodes must go first. `is_last` when no other disruption follows under the same approval.
fn resize(
    draft: &mut Draft,
    gates: &Gates<'_>,
    size: Size,
    to: Sizes,
    is_last: bool,
) -> Result<Option<Verdict>, Stall> {
    let (cx, revision) = (gates.cx, gates.revision);
    if let Some(verdict) = gates.approval().filter(|_| resize::surplus(revision, to) > 0) {
        resize::widen(draft, revision, to);
        return Ok(Some(verdict));
    }
    if let Some(verdict) = resize::shrink(cx, draft, revision, to)? {
        return Ok(Some(verdict));
    }
    let applies_desired = resize::newly_desired(size, revision).is_some() && revision.sizes().desired == to.desired;
    // The next shrink must have another plan id than the one that may just have ended.
    if is_last && (applies_desired || to.max < revision.sizes().max) {
        let config = Config::of(revision).map(|config| config.after(revision, &(to.max, size.desired)));
        draft.remember(revision, [(tags::CONFIG, config.as_ref().map(Config::to_string))]);
    }
    if revision.sizes().desired == to.desired {
        resize::record(draft, size, revision);
    }
    let done = draft.resize(revision, to.min, to.max, to.desired) && !applies_desired;
    Ok((!done).then(|| Verdict::Working(Reason::Updating, "resizing the group".to_owned())))
}

/// EKS updates no group that it failed to create. One that serves nothing is deleted, and the next pass starts afresh.
fn recreate(cx: &Context<'_>, draft: &mut Draft, revision: &Revision, spec_differs: bool) -> Result<Verdict, Stall> {
    let passing = revision.issues.iter().any(|issue| PASSING_ISSUES.contains(&issue.code.as_str()));
    if !spec_differs && !passing {
        return Err(create_failed(revision));
    }
    match nodes::drain(cx, draft, &revision.instances().collect::<Vec<_>>(), nodes::Purpose::Removal)?.waiting {
        Some(verdict) => Ok(verdict),
        None => delete::remove(cx, draft, revision),
    }
}

fn create_failed(revision: &Revision) -> Stall {
    let cause = describe_issues(&revision.issues);
    let fix = "correct the spec, or mend the cause and run `drover roll`";
    Stall::new(Reason::CreateFailed, format!("EKS could not create {}: {cause}; {fix}", revision.name))
}
