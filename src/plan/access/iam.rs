//! Making drover's roles and instance profiles, keeping them in step, and deleting them.

use std::collections::{BTreeMap, BTreeSet};

use super::arn::RoleArn;
use super::policies::{Policies, same_policy};
use super::selected::{SelectedRole, path};
use super::view::View;
use crate::api::{ResolvedGroup, Tags, iam_name};
use crate::model::tags::{self, TagEdit};
use crate::model::{IamStep, InstanceProfile, Revision, Role, Step, Taggable};

/// The steps that bring the role and instance profile to the spec. Without `create`, a missing one is not made.
pub(super) fn converge(view: &View, group: &ResolvedGroup, selected: &SelectedRole, create: bool) -> Vec<IamStep> {
    let mut steps = Vec::new();
    let (name, live) = (selected.role.name(), view.role(&selected.role));
    if live.is_none() && !create {
        return steps;
    }
    let Some(cluster) = view.aws.cluster.live() else { return steps };
    if selected.makes_role {
        let policies = Policies::new(cluster, &group.iam, selected.usage, live);
        let boundary = group.iam.permissions_boundary.clone();
        match live {
            Some(role) => {
                if !same_policy(&role.trust_policy, &policies.trust) {
                    steps.push(IamStep::SetTrustPolicy { role: name.to_owned(), policy: policies.trust.clone() });
                }
                if role.permissions_boundary != boundary {
                    steps.push(IamStep::SetBoundary { role: name.to_owned(), boundary });
                }
            }
            None => {
                // An entry that outlived an earlier role of this name would look right and admit nobody (AUTH-10).
                let stale = view.entry(&selected.role).filter(|_| view.manages_mappings());
                steps.extend(stale.map(|e| IamStep::DeleteAccessEntry { principal_arn: e.principal_arn.clone() }));
                steps.push(IamStep::CreateRole {
                    name: name.to_owned(),
                    path: path(&group.iam).to_owned(),
                    trust_policy: policies.trust.clone(),
                    boundary,
                    tags: view.identity.tags_at_creation(&group.tags),
                });
            }
        }
        steps.extend(policy_steps(name, live, &policies.attached, &policies.inline));
    }
    if let Some(arn) = selected.profile_arn.as_deref().filter(|_| selected.makes_profile) {
        steps.extend(profile_steps(view, group, arn, &selected.role, create));
    }
    steps
}

/// Adds before it removes, so that running nodes never lack a permission that both sets give.
fn policy_steps(
    name: &str,
    live: Option<&Role>,
    attached: &BTreeSet<String>,
    inline: &BTreeMap<String, serde_json::Value>,
) -> Vec<IamStep> {
    let none = (BTreeSet::new(), BTreeMap::new());
    let (live_attached, live_inline) = live.map_or((&none.0, &none.1), |r| (&r.attached_policies, &r.inline_policies));
    let role = || name.to_owned();
    let attach =
        attached.difference(live_attached).map(|arn| IamStep::AttachPolicy { role: role(), policy_arn: arn.clone() });
    let put = inline
        .iter()
        .filter(|(name, policy)| !live_inline.get(*name).is_some_and(|live| same_policy(live, policy)))
        .map(|(name, policy)| IamStep::PutInlinePolicy { role: role(), name: name.clone(), policy: policy.clone() });
    let detach =
        live_attached.difference(attached).map(|arn| IamStep::DetachPolicy { role: role(), policy_arn: arn.clone() });
    let delete = live_inline
        .keys()
        .filter(|name| !inline.contains_key(*name))
        .map(|name| IamStep::DeleteInlinePolicy { role: role(), name: name.clone() });
    attach.chain(put).chain(detach).chain(delete).collect()
}

fn profile_steps(view: &View, group: &ResolvedGroup, arn: &str, role: &RoleArn, create: bool) -> Vec<IamStep> {
    let profile = iam_name(arn).to_owned();
    let add = IamStep::AddRoleToProfile { profile: profile.clone(), role: role.name().to_owned() };
    match view.profile(arn).map(|live| live.role_arn.as_deref()) {
        Some(Some(held)) if role.is(held) => Vec::new(),
        Some(Some(held)) => vec![IamStep::RemoveRoleFromProfile { profile, role: iam_name(held).to_owned() }, add],
        Some(None) => vec![add],
        None if create => {
            let tags = view.identity.tags_at_creation(&group.tags);
            vec![IamStep::CreateProfile { name: profile, path: path(&group.iam).to_owned(), tags }, add]
        }
        None => Vec::new(),
    }
}

/// Keeps the user's tags on the chosen role and profile, and takes over those that came with a revision.
pub(super) fn retag<'a>(
    view: &View<'a>,
    own: &[&'a Revision],
    spec: Option<(&ResolvedGroup, &SelectedRole)>,
) -> Vec<Step> {
    let edit = |live: &Tags, user_tags: Option<&Tags>, in_use: bool| {
        if !view.identity.is_named_by(live) || !(in_use || user_tags.is_some()) {
            return TagEdit::default();
        }
        let mut edit = user_tags.map(|wanted| TagEdit::towards(wanted, live)).unwrap_or_default();
        edit.record(live, tags::OWNER, Some(view.identity.owner.clone()));
        edit.record(live, tags::RETAINED, None);
        edit
    };
    let roles = view.aws.access.roles.iter().filter_map(|role| {
        let arn = RoleArn::new(&role.arn);
        let chosen = spec.filter(|(_, selected)| selected.makes_role && selected.role == arn);
        let edit = edit(&role.tags, chosen.map(|(group, _)| &group.tags), view.runs_on_role(own, &arn));
        Step::tag(Taggable::Role(role.name.clone()), edit)
    });
    let profiles = view.aws.access.profiles.iter().filter_map(|profile| {
        let chosen = spec.filter(|(_, c)| c.makes_profile && c.profile_arn.as_ref() == Some(&profile.arn));
        let edit = edit(&profile.tags, chosen.map(|(group, _)| &group.tags), view.runs_on_profile(own, profile));
        Step::tag(Taggable::InstanceProfile(profile.name.clone()), edit)
    });
    roles.chain(profiles).collect()
}

pub fn delete_profile(profile: &InstanceProfile) -> impl Iterator<Item = IamStep> {
    let role = profile.role_arn.as_deref().map(|arn| iam_name(arn).to_owned());
    let empty = role.map(|role| IamStep::RemoveRoleFromProfile { profile: profile.name.clone(), role });
    empty.into_iter().chain([IamStep::DeleteProfile { name: profile.name.clone() }])
}

/// IAM deletes only a bare role (IAM-8).
pub fn delete_role(role: &Role) -> impl Iterator<Item = IamStep> {
    let strip = policy_steps(&role.name, Some(role), &BTreeSet::new(), &BTreeMap::new());
    strip.into_iter().chain([IamStep::DeleteRole { name: role.name.clone() }])
}
