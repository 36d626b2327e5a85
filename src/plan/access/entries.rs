//! Access entries. One that drover made is held by one object at a time, whose ownership tags it carries.

use super::arn::RoleArn;
use super::conflict;
use super::required::{self, RequiredMapping, RoleOrigin};
use super::view::View;
use crate::api::Tags;
use crate::model::aws_auth::{Claim, Usage};
use crate::model::tags::{self, TagEdit};
use crate::model::{AccessEntry, IamStep, RoleUser, Step, Taggable};
use crate::plan::Stall;

/// The unique id of the role that the entry was made for (AUTH-10). It also marks the entry as drover's.
pub const ROLE_ID: &str = "drover.dev/role-id";

/// Adds the steps that give the role a working entry. Returns whether its nodes could already start.
pub(super) fn provide(view: &View, mapping: &RequiredMapping, steps: &mut Vec<Step>) -> Result<bool, Stall> {
    // A new entry records the role's id, so it waits for the reconcile after the role is made.
    let Some(role) = view.role(&mapping.role) else { return Ok(false) };
    let create = |mut tags: Tags| {
        tags.insert(ROLE_ID.to_owned(), role.id.clone());
        let (principal_arn, entry_type) = (mapping.role.full().to_owned(), mapping.usage.entry_type());
        Step::Iam(IamStep::CreateAccessEntry { principal_arn, entry_type, tags })
    };
    let Some(entry) = view.entry(&mapping.role) else {
        // An entry overrides aws-auth (AUTH-11), which may map this role to a person.
        if view.aws_auth_is_in_force() && !mapping.made_by_drover && mapping.origin != RoleOrigin::Live {
            let Some(aws_auth) = &view.aws_auth else { return Ok(false) };
            aws_auth.check(&mapping.role, mapping.usage)?;
        }
        if mapping.entry_is_left_to_eks {
            return Ok(true);
        }
        mapping.may_be_mapped.clone()?;
        let mut tags = view.identity.ownership_tags();
        if mapping.origin == RoleOrigin::Adopted && !mapping.made_by_drover {
            tags.insert(tags::ADOPTED.to_owned(), "true".to_owned());
        }
        steps.push(create(tags));
        return Ok(false);
    };

    let runs_anyway =
        mapping.is_live() && mapping.usage == Usage::Linux && entry.entry_type == Usage::Windows.entry_type();
    if !runs_anyway {
        conflict::check_entry(&mapping.role, entry, mapping.usage)?;
    }
    let Some(made_for) = entry.tags.get(ROLE_ID) else { return Ok(true) };
    if *made_for != role.id {
        conflict::check_trust(role, mapping.usage)?;
        let mut tags = entry.tags.clone();
        tags.extend(view.identity.ownership_tags());
        steps.extend([delete(entry), create(tags)]);
        return Ok(false);
    }
    let unheld = !entry.tags.contains_key(tags::OBJECT) && mapping.origin != RoleOrigin::Adopted;
    if unheld || (mapping.is_live() && view.identity.is_named_by(&entry.tags)) {
        steps.extend(hand_to(view, entry, Some(&Claim::of(view.identity))));
    }
    Ok(true)
}

/// The step that ends the object's hold on the role's entry. `heir` is another object that uses the role.
pub(super) fn release(
    view: &View,
    role: &RoleArn,
    deleting_role: bool,
    unused: bool,
    heir: Option<&Claim>,
) -> Option<Step> {
    let entry = view.entry(role)?;
    if deleting_role {
        // EKS may leave its own entry behind (AUTH-9), and the next role of this name would inherit it (AUTH-10).
        return Usage::of_entry_type(&entry.entry_type).map(|_| delete(entry));
    }
    if !view.identity.owns(&entry.tags) {
        return None;
    }
    match entry.tags.contains_key(tags::ADOPTED) {
        true => {
            let remove = entry.tags.keys().filter(|key| key.starts_with(tags::PREFIX)).cloned().collect();
            Step::tag(Taggable::Eks(entry.arn.clone()), TagEdit { remove, ..TagEdit::default() })
        }
        false if unused => Some(delete(entry)),
        false => hand_to(view, entry, heir),
    }
}

/// The step that makes the entry again which EKS removed with a group, if other nodes of the cluster have the role.
pub(super) fn put_back(view: &View, role: &RoleArn, users: &[RoleUser]) -> Option<Step> {
    let found = view.reported_role().filter(|reported| role.is(&reported.arn) && view.entry(role).is_none())?;
    let serves = format!("{}{}", tags::SERVES, view.aws.cluster.name());
    let usage = required::likely_usage(view, role);
    // An entry overrides aws-auth (AUTH-11), which may map this role to a person.
    let is_mapped_otherwise = view.aws_auth.as_ref().is_some_and(|aws_auth| aws_auth.conflict(role, usage).is_some());
    if is_mapped_otherwise || !users.iter().any(|user| user.tags.contains_key(&serves)) {
        return None;
    }
    let mut tags = view.identity.ownership_tags();
    tags.insert(ROLE_ID.to_owned(), found.id.clone());
    Some(Step::Iam(IamStep::CreateAccessEntry {
        principal_arn: found.arn.clone(),
        entry_type: usage.entry_type(),
        tags,
    }))
}

/// With no heir the entry stays for its other users, and the next object to use the role picks it up.
fn hand_to(view: &View, entry: &AccessEntry, heir: Option<&Claim>) -> Option<Step> {
    let mut edit = TagEdit::default();
    edit.record(&entry.tags, tags::OWNER, heir.map(|heir| heir.owner.clone()));
    edit.record(&entry.tags, tags::OBJECT, heir.map(|heir| heir.object.clone()));
    edit.record(&entry.tags, tags::CLUSTER, heir.map(|_| view.identity.cluster_arn.clone()));
    Step::tag(Taggable::Eks(entry.arn.clone()), edit)
}

fn delete(entry: &AccessEntry) -> Step {
    Step::Iam(IamStep::DeleteAccessEntry { principal_arn: entry.principal_arn.clone() })
}
