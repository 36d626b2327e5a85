//! Look-ups in what was read from AWS that every part of this module shares.

use std::collections::BTreeSet;

use super::arn::RoleArn;
use super::aws_auth::AwsAuth;
use crate::api::{Arn, Kind, NodeAuth, iam_name};
use crate::model::{
    AccessEntry, AwsState, GroupKind, Identity, InstanceProfile, Revision, Role, TemplateData, TemplateRef, tags,
};
use crate::plan::{Context, Reason, Request, Stall};

pub(super) struct View<'a> {
    pub request: &'a Request,
    pub identity: &'a Identity,
    pub aws: &'a AwsState,
    /// The ConfigMap, if the cluster can be read.
    pub aws_auth: Option<AwsAuth<'a>>,
}

impl<'a> View<'a> {
    pub fn new(request: &'a Request, aws: &'a AwsState, aws_auth: Option<AwsAuth<'a>>) -> Self {
        Self { request, identity: &request.identity, aws, aws_auth }
    }

    pub fn of(cx: &Context<'a>) -> Self {
        Self::new(cx.request, cx.aws, cx.target.map(|target| AwsAuth::new(target.aws_auth.as_ref())))
    }

    pub fn is_self_managed(&self) -> bool {
        self.identity.object.kind == Kind::SelfManagedNodeGroup
    }

    /// Whether drover touches mappings at all.
    pub fn manages_mappings(&self) -> bool {
        self.request.node_auth != NodeAuth::None && self.aws.cluster.live().is_some()
    }

    /// Whether the cluster reads aws-auth, whichever mechanism drover is told to use.
    pub fn aws_auth_is_in_force(&self) -> bool {
        self.manages_mappings() && self.aws.cluster.reads_aws_auth()
    }

    pub fn uses_aws_auth(&self) -> bool {
        self.aws_auth_is_in_force() && self.request.node_auth != NodeAuth::AccessEntries
    }

    pub fn uses_access_entries(&self) -> bool {
        self.manages_mappings() && self.request.node_auth != NodeAuth::AwsAuth && self.aws.cluster.has_access_entries()
    }

    pub fn check_node_auth(&self) -> Result<(), Stall> {
        if !self.manages_mappings() || self.uses_aws_auth() || self.uses_access_entries() {
            return Ok(());
        }
        let fault = match self.request.node_auth {
            NodeAuth::AwsAuth => "AwsAuth, but the cluster's authentication mode is API, which ignores aws-auth",
            _ => "AccessEntries, but the cluster's authentication mode is CONFIG_MAP, which has none",
        };
        Err(Stall::new(Reason::InvalidSpec, format!("the TargetCluster's spec.nodeAuth is {fault}; set it to Auto")))
    }

    /// The role that the status names, if EKS may take its access entry away with a revision (AUTH-9).
    pub fn reported_role(&self) -> Option<&'a Role> {
        let may_be_unmapped = self.identity.object.kind == Kind::NodeGroup && self.uses_access_entries();
        self.role(&RoleArn::new(self.request.reported_role.as_deref()?)).filter(|_| may_be_unmapped)
    }

    /// The role that the status must go on naming until it is released: that one, or one that came with `adopt.from`,
    /// which its name does not tie to this object.
    pub fn remembered_role(&self) -> Option<&'a Role> {
        let has_moved = |role: &&Role| {
            self.identity.owns(&role.tags)
                && !role.tags.contains_key(tags::RETAINED)
                && !role.name.starts_with(&self.identity.role_prefix())
        };
        self.reported_role()
            .or_else(|| self.role(&RoleArn::new(self.request.reported_role.as_deref()?)).filter(has_moved))
    }

    /// The object that `adopt.from` names, once it runs no group.
    pub fn former_object(&self) -> Option<Identity> {
        self.request.source().filter(|source| !self.aws.revisions.iter().any(|it| source.is_named_by(&it.tags)))
    }

    pub fn role(&self, arn: &RoleArn) -> Option<&'a Role> {
        self.aws.access.roles.iter().find(|role| arn.is(&role.arn))
    }

    /// The same role as IAM spells it.
    pub fn exact(&self, arn: &str) -> RoleArn {
        let given = RoleArn::new(arn);
        self.role(&given).map_or(given, |role| RoleArn::new(&role.arn))
    }

    pub fn profile(&self, arn_or_name: &str) -> Option<&'a InstanceProfile> {
        let name = iam_name(arn_or_name);
        let account = |arn: &str| Arn::parse(arn).map(|arn| arn.account.to_owned());
        let found = self.aws.access.profiles.iter().find(|profile| profile.name.eq_ignore_ascii_case(name));
        found.filter(|profile| account(arn_or_name).is_none_or(|given| Some(given) == account(&profile.arn)))
    }

    pub fn entry(&self, role: &RoleArn) -> Option<&'a AccessEntry> {
        self.aws.access.entries.iter().find(|entry| role.is(&entry.principal_arn))
    }

    /// The revisions that are the object's, or that it is about to adopt.
    pub fn revisions(&self) -> Vec<&'a Revision> {
        let adopting = self.request.policy.adopt.is_some();
        self.aws.revisions.iter().filter(|revision| adopting || self.identity.owns(&revision.tags)).collect()
    }

    /// What a group launches from now, then what its instances and a rollback launch from.
    /// `None` for a version not observed.
    pub fn template_versions(&self, revision: &Revision) -> Vec<Option<&'a TemplateData>> {
        let (current, instances) = match &revision.kind {
            GroupKind::SelfManaged(group) => {
                (group.launch.as_ref().map(|launch| &launch.template), &group.instances[..])
            }
            GroupKind::Managed(group) => (group.template.as_ref(), &[][..]),
            GroupKind::Fargate(_) => return Vec::new(),
        };
        let data = |reference: &TemplateRef| self.aws.template_version(reference).map(|(_, version)| &version.data);
        let mut launched: BTreeSet<_> = instances.iter().filter_map(|i| i.template.as_ref()).collect();
        launched.extend(revision.stored().previous.as_ref().map(|previous| &previous.template));
        let launched = launched.into_iter().map(|version| data(&version.reference()));
        std::iter::once(current.and_then(data)).chain(launched).collect()
    }

    /// The instance profiles that a self-managed group or any of its instances is known to have.
    pub fn profiles_of(&self, revision: &Revision) -> impl Iterator<Item = &'a InstanceProfile> {
        let versions = self.template_versions(revision).into_iter().flatten();
        versions.filter_map(|data| self.profile(data.instance_profile.as_deref()?))
    }

    /// In the middle of a roll, older instances may have another role than the group.
    pub fn roles_of(&self, revision: &'a Revision) -> Vec<RoleArn> {
        let older = self.profiles_of(revision).filter_map(|profile| profile.role_arn.as_deref());
        revision.role_arn.as_deref().into_iter().chain(older).map(|arn| self.exact(arn)).collect()
    }

    pub fn runs_on_role(&self, own: &[&'a Revision], role: &RoleArn) -> bool {
        own.iter().any(|revision| self.roles_of(revision).contains(role))
    }

    /// Where a template version is unknown, any profile that holds the group's role may be in use.
    pub fn runs_on_profile(&self, own: &[&'a Revision], profile: &InstanceProfile) -> bool {
        own.iter().any(|revision| {
            self.profiles_of(revision).any(|used| used.name == profile.name)
                || (revision.role_arn == profile.role_arn && self.template_versions(revision).contains(&None))
        })
    }
}
