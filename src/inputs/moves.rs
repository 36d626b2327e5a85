//! What the objects of one cluster say of each other with `adopt.from` and `drover.dev/move-to`.

use std::sync::Arc;

use super::objects::{StoredGroup, annotation};
use crate::api::{MOVE_TO_ANNOTATION, Mode, ObjectRef, TargetCluster};
use crate::plan::{Claimant, MoveSource, Moves, Reason};
use crate::resolve;

fn source_of(group: &StoredGroup) -> Option<ObjectRef> {
    group.object.spec().adopt.as_ref()?.source()
}

fn names(new: &StoredGroup, old: &StoredGroup) -> bool {
    source_of(new).is_some_and(|source| source == old.object.object_ref())
}

/// Whether either object names the other in `adopt.from`.
pub fn are_related(one: &StoredGroup, other: &StoredGroup) -> bool {
    names(one, other) || names(other, one)
}

/// Whether `new` has the group of `old`, or has none and asks for it.
pub fn takes_group_of(new: &StoredGroup, old: &StoredGroup) -> bool {
    let (ours, theirs) = (&new.status.facts.aws_name, &old.status.facts.aws_name);
    names(new, old) && (ours.is_none() || theirs.is_none() || ours == theirs)
}

/// An annotation that names no object is refused by validation, and consents to nothing.
fn move_to(group: &StoredGroup) -> Option<String> {
    let text = annotation(group.object.meta(), MOVE_TO_ANNOTATION)?;
    text.parse::<ObjectRef>().ok().map(|object| object.to_string())
}

pub fn of(group: &StoredGroup, cluster: &TargetCluster, groups: &[Arc<StoredGroup>]) -> Moves {
    let policy = |it: &StoredGroup| resolve::policy(&it.object, Some(cluster));
    let source = groups.iter().find(|other| names(group, other));
    let claimant = |other: &Arc<StoredGroup>| {
        let (object, policy) = (other.object.object_ref(), policy(other));
        let has_consent =
            object.namespace == group.object.object_ref().namespace || move_to(group) == Some(object.to_string());
        // The policy has no `adopt` where the namespace is not granted it.
        let may_take = has_consent && policy.adopt.is_some() && other.object.meta().deletion_timestamp.is_none();
        let reason = other.reason().filter(|_| other.has_current_status() && policy.mode == Mode::Manage);
        may_take.then(|| Claimant {
            object,
            aws_name: other.status.facts.aws_name.clone(),
            is_adopting: reason == Some(Reason::Adopting),
            is_retrying: reason.is_some_and(|reason| reason.traits().is_failed_call),
        })
    };
    Moves {
        move_to: move_to(group),
        source: source.map(|source| MoveSource { policy: policy(source), move_to: move_to(source) }),
        claimants: groups
            .iter()
            .filter(|other| names(other, group) && !names(other, other))
            .filter_map(claimant)
            .collect(),
    }
}
