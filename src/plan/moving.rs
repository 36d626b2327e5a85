//! `adopt.from`: a group passes from one object to another, with its template, role and mapping, and no node is touched.
//!
//! The new object asks, the old one lets go of the group as under `Retain`, and the new one adopts it. So the two never
//! write to it at once, and the old object may be deleted before, between or after.

use super::builder::{PlanBuilder, action};
use super::{Claimant, Context, GroupHealth, Reason, Stall, Wait, let_go};
use crate::api::{DeletionPolicy, Disruption, MOVE_TO_ANNOTATION, Mode, Tags};
use crate::model::state::Adoption;
use crate::model::tags::{self, TagEdit};
use crate::model::{Action, AwsState, Identity, Revision, Step, Taggable};

/// The old object's revisions, if this object may take them now or once the old one has let go.
pub fn to_take<'a>(cx: &Context<'a>, source: &Identity) -> Result<Vec<&'a Revision>, Stall> {
    let (request, old) = (cx.request, &source.object);
    let new = request.identity.object.to_string();
    let refuse = |problem: String| Err(Stall::new(Reason::AdoptionRefused, format!("adopt.from: {problem}")));
    let found = revisions_of(cx, source);

    let is_named = |move_to: &Option<String>| move_to.as_ref() == Some(&new);
    let has_consent = old.namespace == request.identity.object.namespace
        || request.moves.source.as_ref().is_some_and(|object| is_named(&object.move_to))
        || (!found.is_empty() && found.iter().all(|revision| is_named(&revision.stored().move_to)));
    if !has_consent {
        return refuse(format!(
            "{old} is in another namespace, and has not named this object; give it the annotation \
             {MOVE_TO_ANNOTATION}: {new} before it is deleted"
        ));
    }
    if found.is_empty() {
        return refuse(format!(
            "{old} has no group in this cluster; correct the name, or remove adopt to create a group"
        ));
    }
    if found.iter().all(|revision| revision.stored().retained) {
        return Ok(found);
    }
    match &request.moves.source {
        None => {
            refuse(format!("{old} is gone, and did not retain its group; apply it again with deletionPolicy: Retain"))
        }
        Some(object) if object.policy.mode == Mode::Observe => {
            refuse(format!("{old} only observes its group, and so cannot hand it over; set its mode to Manage"))
        }
        Some(object) if let_go::deletion_policy(&object.policy, &found) != DeletionPolicy::Retain => {
            refuse(format!("deleting {old} would delete its group; set its deletionPolicy to Retain first"))
        }
        Some(_) => Ok(found),
    }
}

fn revisions_of<'a>(cx: &Context<'a>, source: &Identity) -> Vec<&'a Revision> {
    cx.aws.revisions.iter().filter(|it| source.is_named_by(&it.tags) && !it.is_being_deleted()).collect()
}

/// The old object, while it still runs one of these revisions.
pub fn awaited(cx: &Context<'_>, revisions: &[&Revision]) -> Option<Identity> {
    cx.request
        .source()
        .filter(|source| revisions.iter().any(|it| source.is_named_by(&it.tags) && !it.stored().retained))
}

/// The old object, from when this one takes its group until the spec has been seen to match that.
pub fn taken_from(cx: &Context<'_>) -> Option<Identity> {
    let source = cx.request.source()?;
    let id = Adoption::source_id(&source.object)?;
    let gave_group = cx.live_revisions().any(|it| it.stored().adopted.is_some_and(|it| it.from == Some(id)));
    (gave_group && revisions_of(cx, &source).is_empty()).then_some(source)
}

/// The old object's templates, roles, instance profiles and access entries, with their tags.
fn belongings(aws: &mut AwsState) -> Vec<(String, Taggable, &mut Tags)> {
    let templates = aws.templates.iter_mut();
    let templates =
        templates.map(|it| (format!("launch template {}", it.name), Taggable::Ec2(vec![it.id.clone()]), &mut it.tags));
    let roles = aws.access.roles.iter_mut();
    let roles = roles.map(|it| (format!("role {}", it.name), Taggable::Role(it.name.clone()), &mut it.tags));
    let profiles =
        aws.access.profiles.iter_mut().map(|it| {
            (format!("instance profile {}", it.name), Taggable::InstanceProfile(it.name.clone()), &mut it.tags)
        });
    let entries = aws.access.entries.iter_mut();
    let entries =
        entries.map(|it| (format!("access entry {}", it.principal_arn), Taggable::Eks(it.arn.clone()), &mut it.tags));
    templates.chain(roles).chain(profiles).chain(entries).collect()
}

/// Gives this object all that the old one had besides its group, in the plan and in `after`. Says whether there is any.
pub fn take_belongings(cx: &Context<'_>, builder: &mut PlanBuilder, source: &Identity, after: &mut AwsState) -> bool {
    let identity = &cx.request.identity;
    let take_over = cx.request.policy.adopt.as_ref().is_some_and(|adopt| adopt.take_over);
    let mut found = belongings(after);
    found.retain(|(_, _, live)| source.owns(live) || (take_over && source.is_named_by(live)));
    for (name, resource, live) in &mut found {
        let mut edit = TagEdit::default();
        edit.record(live, tags::OBJECT, Some(identity.object.to_string()));
        edit.record(live, tags::OWNER, Some(identity.owner.clone()));
        edit.apply(live);
        builder.preview(action(Action::Adopt, name, Disruption::None));
        builder.steps.extend(Step::tag(resource.clone(), edit));
    }
    !found.is_empty()
}

/// The object that asks for these revisions. One that runs another group takes none.
pub fn claimant<'a>(cx: &Context<'a>, own: &[&Revision]) -> Option<&'a Claimant> {
    let is_free = |it: &&Claimant| it.aws_name.as_ref().is_none_or(|name| own.iter().any(|mine| mine.name == *name));
    cx.request.moves.claimants.iter().filter(is_free).max_by_key(|claimant| claimant.is_adopting)
}

/// Plans for an object whose group another one is taking, or has taken. `Done` if there is no such object.
pub fn hand_over(cx: &Context<'_>, builder: &mut PlanBuilder, own: &[&Revision]) -> Wait {
    let request = cx.request;
    if own.is_empty() {
        // Until the other object has the group, this one takes it back if the other gives up.
        let is_left = !revisions_of(cx, &request.identity).is_empty();
        let is_source = |it: &Claimant| request.source().is_some_and(|source| source.object == it.object);
        let mut claimants = request.moves.claimants.iter().filter(|it| !is_source(it));
        let Some(Claimant { object, .. }) = claimants.find(|it| it.may_be_adopting() || !is_left) else {
            return Wait::Done;
        };
        let message = format!(
            "{object} takes this object's group with adopt.from; delete this object, or remove that field to have a \
             new group here"
        );
        return Wait::Pending(GroupHealth::Stalled(Stall::new(Reason::OwnedElsewhere, message)));
    }
    let retains = let_go::deletion_policy(&request.policy, own) == DeletionPolicy::Retain;
    let Some(claimant) = claimant(cx, own).filter(|it| it.is_adopting && retains) else { return Wait::Done };
    let_go::wind_down(cx, builder, own).and_then(|| {
        let_go::retain(cx, builder, own);
        Wait::progressing(Reason::Updating, format!("handing the group over to {}", claimant.object))
    })
}

/// What to say of an `adopt.from` that comes too late.
pub fn warning(cx: &Context<'_>, own: &[&Revision]) -> Option<String> {
    let source = cx.request.source().filter(|source| !own.is_empty() && !revisions_of(cx, source).is_empty())?;
    Some(format!(
        "adopt.from: this object has a group already, so it does not take that of {}; remove it",
        source.object
    ))
}
