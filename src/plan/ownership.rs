//! Which live resources are an object's own, and how one becomes so.

use super::builder::{PlanBuilder, action};
use super::{Context, Reason, Stall, moving, nodes};
use crate::api::Disruption;
use crate::model::state::{Adoption, GroupState};
use crate::model::{Action, AwsState, ClusterLock, GroupKind, Revision, Step, check_adoptable, tags};

/// Oldest first. A retained group is nobody's until it is adopted again.
pub fn own_revisions<'a>(cx: &Context<'a>) -> Vec<&'a Revision> {
    let is_own = |revision: &&Revision| cx.request.identity.owns(&revision.tags) && !revision.stored().retained;
    let mut own: Vec<_> = cx.aws.revisions.iter().filter(is_own).collect();
    own.sort_by_key(|revision| revision.stored().revision_number());
    own
}

/// What the object is to take over before anything else, oldest first.
pub fn to_adopt<'a>(cx: &Context<'a>, own: &[&Revision]) -> Result<Vec<&'a Revision>, Stall> {
    let identity = &cx.request.identity;
    let adopt = cx.request.policy.adopt.as_ref();
    let others = || cx.aws.revisions.iter().filter(|revision| !own.contains(revision) && !revision.is_being_deleted());
    let take_over = adopt.is_some_and(|adopt| adopt.take_over);

    // A replacement in flight has two revisions, and they change hands together.
    let mut found: Vec<_> = others().filter(|revision| identity.is_named_by(&revision.tags)).collect();
    if !own.is_empty() {
        found.retain(|revision| revision.stored().has_rollout() && (take_over || identity.owns(&revision.tags)));
        return Ok(found);
    }
    if let Some(source) = cx.request.source().filter(|_| found.is_empty()) {
        found = moving::to_take(cx, &source)?;
    }
    if let Some(name) = adopt.and_then(|adopt| adopt.name.as_ref()).filter(|_| found.is_empty()) {
        found.push(others().find(|revision| revision.name == *name).ok_or_else(|| {
            let message = format!(
                "adopt.name: there is no {name} to adopt in this cluster; correct the name, or remove adopt to create a group"
            );
            Stall::new(Reason::AdoptionRefused, message)
        })?);
    }
    if let Some(squatter) = others().find(|revision| found.is_empty() && identity.could_name(&revision.name)) {
        let message = format!(
            "{0} exists without this object's tags; set adopt.name to {0} to take it, or rename the object",
            squatter.name
        );
        return Err(Stall::new(Reason::OwnedElsewhere, message));
    }
    found.sort_by_key(|revision| revision.stored().revision_number());
    found.iter().try_for_each(|revision| check(cx, revision, take_over))?;
    Ok(found)
}

fn check(cx: &Context<'_>, revision: &Revision, take_over: bool) -> Result<(), Stall> {
    let identity = &cx.request.identity;
    let name = &revision.name;
    let elsewhere = |message: String| Err(Stall::new(Reason::OwnedElsewhere, message));
    let refused = |message: String| Err(Stall::new(Reason::AdoptionRefused, format!("adopt.name: {message}")));
    let tag = |key: &str| revision.tags.get(key);
    let is_held =
        !revision.stored().retained && !cx.request.identities().iter().any(|it| it.is_named_by(&revision.tags));

    if let Some(cluster) = tag(tags::CLUSTER).filter(|cluster| **cluster != identity.cluster_arn) {
        return elsewhere(format!("{name} belongs to the cluster {cluster}; adopt it there"));
    }
    match (tag(tags::OWNER), tag(tags::OBJECT)) {
        (Some(owner), _) if *owner != identity.owner && !take_over => {
            let target = cx.request.source().map_or(format!("name: {name}"), |it| format!("from: {}", it.object));
            return elsewhere(format!(
                "{name} belongs to the drover with owner id {owner}; stop that one, then set adopt: {{{target}, takeOver: true}}"
            ));
        }
        (Some(owner), Some(object)) if *owner == identity.owner && is_held => {
            return elsewhere(format!(
                "{name} is held by {object}; give that object deletionPolicy: Retain, and set adopt: {{from: {object}}}"
            ));
        }
        _ => {}
    }
    let heir = revision.stored().move_to.as_ref().filter(|heir| **heir != identity.object.to_string());
    if let Some(heir) = heir.filter(|_| !identity.is_named_by(&revision.tags)) {
        return elsewhere(format!("{name} was left to {heir}; apply that object, or the one that left it"));
    }
    let template = revision.template().and_then(|reference| cx.aws.template_version(reference));
    if let Err(reason) = check_adoptable(revision, template.map(|(_, version)| &version.data)) {
        return refused(format!("{name} {reason}"));
    }
    if !matches!(revision.kind, GroupKind::SelfManaged(_)) {
        return Ok(());
    }
    let clusters: Vec<_> = revision.tags.keys().filter_map(|key| key.strip_prefix(tags::SERVES)).collect();
    match clusters.first() {
        Some(other) if !clusters.contains(&cx.aws.cluster.name()) => {
            refused(format!("{name} serves the cluster {other}; adopt it there"))
        }
        _ => Ok(()),
    }
}

/// Writes the ownership tags, and nothing else. Returns AWS as it will then be.
pub fn adopt(cx: &Context<'_>, builder: &mut PlanBuilder, revisions: &[&Revision]) -> AwsState {
    let mut after = cx.aws.clone();
    for revision in after.revisions.iter_mut().filter(|revision| revisions.contains(&&**revision)) {
        let stored = revision.stored();
        let at = stored.adopted.map_or(cx.request.now, |earlier| earlier.at);
        let source = cx.request.source().filter(|source| source.is_named_by(&revision.tags));
        let from = source.map_or(stored.adopted.and_then(|earlier| earlier.from), |it| Adoption::source_id(&it.object));
        let was_own = cx.request.identity.owns(&revision.tags) && stored.adoption_from_others().is_none();
        let retaken = stored.adopted.map(|_| cx.request.now);
        let mut edit = stored.diff(&GroupState {
            adopted: Some(Adoption { at, unconfirmed: true, from, was_own, retaken }),
            revision: Some(stored.revision_number()),
            retained: false,
            move_to: None,
            ..stored.clone()
        });
        for (key, value) in cx.request.identity.ownership_tags() {
            edit.record(&revision.tags, &key, Some(value));
        }
        revision.tags.edit(|tags| edit.apply(tags));
        builder.preview(action(Action::Adopt, &revision.name, Disruption::None));
        builder.steps.extend(Step::tag(revision.taggable(), edit));
    }
    builder.require_lock(ClusterLock::Budget);
    after
}

/// A new object has found its group in the middle of a drain that no change explains, as a deletion leaves it. This
/// stores since when the object has had the group, so that a backup of that deletion cannot end it.
pub fn note_interrupted_deletion(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision) {
    let is_drained = revision.running().any(|instance| nodes::is_cordoned(cx, instance));
    if cx.request.reported_arn.is_some() || revision.stored().has_rollout() || !is_drained {
        return;
    }
    let as_made = Adoption { at: revision.created, unconfirmed: false, from: None, was_own: true, retaken: None };
    let adoption = Adoption { retaken: Some(cx.request.now), ..revision.stored().adopted.unwrap_or(as_made) };
    builder.independently(|builder| builder.store(revision, |stored| stored.adopted = Some(adoption)));
}

/// Whether drover gave the revision its shape, so that its built-ins apply and nothing on it is someone else's.
pub fn is_made_by_drover(revision: &Revision) -> bool {
    revision.stored().revision_number() > 0
}
