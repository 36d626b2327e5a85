//! The role and instance profile that a spec leads to.

use super::arn::RoleArn;
use super::view::View;
use super::{conflict, required};
use crate::api::{Iam, Kind, ResolvedGroup, Tags, TemplateSource};
use crate::model::aws_auth::Usage;
use crate::model::{Identity, Revision, Role, tags};
use crate::plan::{Reason, Stall};

pub(super) struct SelectedRole {
    pub role: RoleArn,
    pub usage: Usage,
    /// drover makes the role and keeps it in step. Otherwise the user gave it, and it is never changed.
    pub makes_role: bool,
    pub profile_arn: Option<String>,
    pub makes_profile: bool,
}

impl SelectedRole {
    /// Resolves names alone; `check` says whether the role may be used.
    pub fn of<'a>(view: &View<'a>, own: &[&'a Revision], group: &ResolvedGroup) -> Result<Self, Stall> {
        let usage = Usage::of_group(group);
        let given = |role, profile_arn| Self { role, usage, makes_role: false, profile_arn, makes_profile: false };
        if let Some((field, profile)) = given_profile(view, group)? {
            let (role, profile_arn) = role_of_profile(view, &group.iam, field, profile)?;
            return Ok(given(role, Some(profile_arn)));
        }
        let mut selected = match &group.iam.role_arn {
            Some(arn) => given(existing_role(view, "spec.iam.roleARN", arn)?, None),
            None => Self { makes_role: true, ..given(own_role(view, own, &group.iam, usage)?, None) },
        };
        if view.is_self_managed() {
            selected.profile_arn = Some(own_profile(view, own, group, &selected.role)?);
            selected.makes_profile = true;
        }
        Ok(selected)
    }

    /// A role that already carries the object's nodes is not refused now: that would only stall a working group.
    pub fn check<'a>(&self, view: &View<'a>, own: &[&'a Revision]) -> Result<(), Stall> {
        if let Some(live) = required::live(view, own).iter().find(|mapping| mapping.role == self.role) {
            let differs = live.usage != self.usage;
            return if differs { Err(conflict::mixed_use(&self.role, live.usage, self.usage)) } else { Ok(()) };
        }
        let Some(role) = view.role(&self.role).filter(|_| !self.makes_role) else { return Ok(()) };
        conflict::check_trust(role, self.usage)?;
        if let Some(entry) = view.entry(&self.role) {
            conflict::check_entry(&self.role, entry, self.usage)?;
        }
        let aws_auth = view.aws_auth.as_ref().filter(|_| view.aws_auth_is_in_force());
        aws_auth.and_then(|aws_auth| aws_auth.conflict(&self.role, self.usage)).map_or(Ok(()), Err)
    }
}

pub(super) fn path(iam: &Iam) -> &str {
    iam.path.as_deref().unwrap_or("/")
}

/// The name of the instance profile that drover makes for this spec. Each role has a profile of its own, since
/// swapping a profile's role would change the identity of running instances.
fn profile_name(identity: &Identity, group: &ResolvedGroup) -> String {
    match &group.iam.role_arn {
        Some(arn) => identity.role_name(&RoleArn::new(arn).key().to_lowercase(), false),
        None => identity.role_name(path(&group.iam), Usage::of_group(group) == Usage::Windows),
    }
}

fn invalid(message: String) -> Stall {
    Stall::new(Reason::InvalidSpec, message)
}

/// The profile that the user named, and the field that leads to it.
fn given_profile<'g>(view: &View<'g>, group: &'g ResolvedGroup) -> Result<Option<(&'static str, &'g str)>, Stall> {
    let Some(node_spec) = group.node_spec().filter(|_| group.object.kind == Kind::SelfManagedNodeGroup) else {
        return Ok(None);
    };
    let named = group.iam.instance_profile_arn.as_deref();
    if !matches!(node_spec.template, TemplateSource::Existing { .. }) {
        return Ok(named.map(|arn| ("spec.iam.instanceProfileARN", arn)));
    }
    let (template, version, data) = view.aws.existing_template(node_spec).ok_or_else(|| {
        invalid("spec.launchTemplate: that template or version does not exist; name one that does".to_owned())
    })?;
    let source = format!("version {version} of launch template {}", template.name);
    let profile = data.instance_profile.as_deref().ok_or_else(|| {
        invalid(format!(
            "spec.launchTemplate: {source} has no instance profile, so its nodes could not join; add one in a new \
             version, or let drover generate the template"
        ))
    })?;
    if named.is_some_and(|named| view.profile(named) != view.profile(profile)) {
        return Err(invalid(format!(
            "spec.iam.instanceProfileARN: {source} has the profile {profile}; remove the field"
        )));
    }
    Ok(Some(("spec.launchTemplate", profile)))
}

fn role_of_profile(view: &View, iam: &Iam, field: &str, name: &str) -> Result<(RoleArn, String), Stall> {
    let account = view.aws.cluster.account_id();
    let profile = view.profile(name).ok_or_else(|| {
        invalid(format!("{field}: account {account} has no instance profile {name}; create it, or name another"))
    })?;
    let role_arn = profile.role_arn.as_deref().ok_or_else(|| {
        invalid(format!("{field}: instance profile {} holds no role; add the node role to it", profile.name))
    })?;
    let role = existing_role(view, field, role_arn)?;
    if iam.role_arn.as_deref().is_some_and(|arn| !role.is(arn)) {
        let (profile, role) = (&profile.name, role.name());
        return Err(invalid(format!(
            "spec.iam.roleARN: instance profile {profile} holds role {role}; remove the field"
        )));
    }
    Ok((role, profile.arn.clone()))
}

fn existing_role(view: &View, field: &str, arn: &str) -> Result<RoleArn, Stall> {
    let account = view.aws.cluster.account_id();
    let role = view.role(&RoleArn::new(arn)).map(|role| RoleArn::new(&role.arn));
    role.ok_or_else(|| invalid(format!("{field}: account {account} has no role {arn}; create it, or name another")))
}

fn own_role<'a>(view: &View<'a>, own: &[&'a Revision], iam: &Iam, usage: Usage) -> Result<RoleArn, Stall> {
    let identity = view.identity;
    let name = identity.role_name(path(iam), usage == Usage::Windows);
    // A role that came from another owner or object has that one's name and hash, and the same variant after them.
    let variant = Identity::role_variant;
    let in_use = |role: &&Role| {
        identity.is_named_by(&role.tags)
            && variant(&role.name) == variant(&name)
            && view.runs_on_role(own, &RoleArn::new(&role.arn))
    };
    let roles = &view.aws.access.roles;
    if let Some(role) = roles.iter().find(in_use) {
        return Ok(RoleArn::new(&role.arn));
    }
    match roles.iter().find(|role| role.name.eq_ignore_ascii_case(&name)) {
        Some(role) if identity.owns(&role.tags) => Ok(RoleArn::new(&role.arn)),
        Some(role) => Err(owned_elsewhere("role", &role.name, &role.tags, "roleARN")),
        None => Ok(RoleArn::new(&predicted_arn(view, "role", iam, &name))),
    }
}

fn own_profile<'a>(
    view: &View<'a>,
    own: &[&'a Revision],
    group: &ResolvedGroup,
    role: &RoleArn,
) -> Result<String, Stall> {
    let in_use = view.aws.access.profiles.iter().find(|profile| {
        view.identity.is_named_by(&profile.tags)
            && profile.role_arn.as_deref().is_some_and(|arn| role.is(arn))
            && view.runs_on_profile(own, profile)
    });
    let name = profile_name(view.identity, group);
    match (in_use, view.profile(&name)) {
        (Some(profile), _) => Ok(profile.arn.clone()),
        (None, Some(profile)) if view.identity.owns(&profile.tags) => Ok(profile.arn.clone()),
        (None, Some(profile)) => Err(owned_elsewhere("instance profile", &name, &profile.tags, "instanceProfileARN")),
        (None, None) => Ok(predicted_arn(view, "instance-profile", &group.iam, &name)),
    }
}

fn predicted_arn(view: &View, kind: &str, iam: &Iam, name: &str) -> String {
    let cluster = &view.aws.cluster;
    format!("arn:{}:iam::{}:{kind}{}{name}", cluster.partition(), cluster.account_id(), path(iam))
}

fn owned_elsewhere(kind: &str, name: &str, tags: &Tags, field: &str) -> Stall {
    let whose = match (tags.get(tags::OBJECT), tags.get(tags::OWNER)) {
        (Some(object), Some(owner)) => format!("belongs to {object} of owner {owner}"),
        _ => "lacks this object's tags".to_owned(),
    };
    let message =
        format!("{kind} {name} has the name that drover would use, but {whose}; delete it, or set spec.iam.{field}");
    Stall::new(Reason::OwnedElsewhere, message)
}
