//! Roles, instance profiles, access entries and aws-auth in the model. It refuses what IAM, EKS and Kubernetes would.

use serde_json::Value;

use super::Model;
use crate::api::{Tags, iam_name};
use crate::model::aws_auth::MAPPED_ROLES;
use crate::model::*;
use crate::plan::access::RoleArn;

impl Model {
    pub(super) fn execute_iam(&mut self, step: &IamStep) {
        match step.clone() {
            IamStep::CreateRole { name, path, trust_policy, boundary, tags } => {
                self.create_role(&format!("{path}{name}"), trust_policy, boundary, tags);
            }
            IamStep::SetTrustPolicy { role, policy } => self.role(&role).trust_policy = policy,
            IamStep::SetBoundary { role, boundary } => self.role(&role).permissions_boundary = boundary,
            IamStep::AttachPolicy { role, policy_arn } => {
                assert!(self.role(&role).attached_policies.insert(policy_arn))
            }
            IamStep::DetachPolicy { role, policy_arn } => {
                assert!(self.role(&role).attached_policies.remove(&policy_arn))
            }
            IamStep::PutInlinePolicy { role, name, policy } => {
                _ = self.role(&role).inline_policies.insert(name, policy)
            }
            IamStep::DeleteInlinePolicy { role, name } => _ = self.role(&role).inline_policies.remove(&name).unwrap(),
            IamStep::DeleteRole { name } => {
                let role = self.role(&name).clone();
                assert!(role.attached_policies.is_empty() && role.inline_policies.is_empty(), "IAM-8");
                assert!(self.aws.access.profiles.iter().all(|it| it.role_arn.as_ref() != Some(&role.arn)), "IAM-8");
                self.aws.access.roles.retain(|role| role.name != name);
            }
            IamStep::CreateProfile { name, path, tags } => {
                let arn = self.iam_arn(&format!("instance-profile{path}{name}"));
                self.aws.access.profiles.push(InstanceProfile { name, arn, tags, role_arn: None });
            }
            IamStep::AddRoleToProfile { profile, role } => {
                let arn = self.aws.access.roles.iter().find(|it| it.name == role).unwrap().arn.clone();
                assert_eq!(self.profile(&profile).role_arn.replace(arn), None, "IAM-5");
            }
            IamStep::RemoveRoleFromProfile { profile, .. } => _ = self.profile(&profile).role_arn.take().unwrap(),
            IamStep::DeleteProfile { name } => {
                assert_eq!(self.profile(&name).role_arn, None);
                self.aws.access.profiles.retain(|profile| profile.name != name);
            }
            IamStep::CreateAccessEntry { principal_arn, entry_type, tags } => {
                assert!(self.aws.cluster.has_access_entries(), "AUTH-11");
                assert!(!self.has_entry(&principal_arn), "AUTH-2");
                let arn = format!("entry/{principal_arn}");
                self.aws.access.entries.push(AccessEntry { arn, principal_arn, entry_type, tags });
            }
            IamStep::DeleteAccessEntry { principal_arn } => {
                self.keeping_mappings(|model| model.aws.access.entries.retain(|it| it.principal_arn != principal_arn));
            }
        }
    }

    /// Creates a role from its path and name, and returns its ARN.
    pub fn create_role(&mut self, resource: &str, trust_policy: Value, boundary: Option<String>, tags: Tags) -> String {
        let (name, arn) = (iam_name(resource).to_owned(), self.iam_arn(&format!("role{resource}")));
        assert!(self.aws.access.roles.iter().all(|role| role.name != name), "IAM-6");
        let role = Role {
            name,
            arn: arn.clone(),
            id: self.next("role"),
            tags,
            trust_policy,
            permissions_boundary: boundary,
            attached_policies: Default::default(),
            inline_policies: Default::default(),
        };
        self.aws.access.roles.push(role);
        arn
    }

    fn iam_arn(&self, resource: &str) -> String {
        format!("arn:{}:iam::{}:{resource}", self.aws.cluster.partition(), self.aws.cluster.account_id())
    }

    pub(super) fn role(&mut self, name: &str) -> &mut Role {
        let role = self.aws.access.roles.iter_mut().find(|role| role.name == name).unwrap();
        assert!(role.tags.contains_key(tags::OWNER), "role {name} is the user's");
        role
    }

    pub(super) fn profile(&mut self, name: &str) -> &mut InstanceProfile {
        let profile = self.aws.access.profiles.iter_mut().find(|profile| profile.name == name).unwrap();
        assert!(profile.tags.contains_key(tags::OWNER), "profile {name} is the user's");
        profile
    }

    fn has_entry(&self, role_arn: &str) -> bool {
        self.aws.access.entries.iter().any(|entry| RoleArn::new(role_arn).is(&entry.principal_arn))
    }

    /// EKS makes the access entry of a managed group or a profile itself (AUTH-9).
    pub(super) fn add_entry_as_eks(&mut self, role_arn: &str, usage: aws_auth::Usage) {
        if self.aws.cluster.has_access_entries() && !self.has_entry(role_arn) {
            let (principal_arn, entry_type) = (role_arn.to_owned(), usage.entry_type());
            self.execute_iam(&IamStep::CreateAccessEntry { principal_arn, entry_type, tags: Tags::new() });
        }
    }

    pub(super) fn swap_aws_auth(&mut self, write: &AwsAuthWrite) {
        assert_eq!(write.resource_version.as_ref(), self.target.aws_auth.as_ref().map(|map| &map.resource_version));
        let put = |keys: &mut Tags, key: &str, value: &Option<String>| match value {
            Some(value) => keys.insert(key.to_owned(), value.clone()),
            None => keys.remove(key),
        };
        self.keeping_mappings(|model| {
            model.edit_aws_auth(|data, annotations| {
                put(data, "mapRoles", &write.map_roles);
                put(annotations, MAPPED_ROLES, &write.mapped_roles);
            });
        });
    }

    /// Changes the ConfigMap's data and annotations, as any writer may.
    pub fn edit_aws_auth(&mut self, change: impl FnOnce(&mut Tags, &mut Tags)) {
        let parts = |map: AwsAuthMap| (map.data().clone(), map.annotations().clone());
        let (mut data, mut annotations) = self.target.aws_auth.take().map(parts).unwrap_or_default();
        change(&mut data, &mut annotations);
        self.target.aws_auth = Some(AwsAuthMap::parse(self.next("version"), data, annotations));
    }

    fn keeping_mappings(&mut self, write: impl FnOnce(&mut Self)) {
        let mapped = |model: &Self| {
            let of = |revision: &Revision| revision.instances().filter(|it| model.is_mapped(revision, it)).count();
            model.aws.revisions.iter().map(of).sum::<usize>()
        };
        let before = mapped(self);
        write(self);
        if mapped(self) < before {
            self.fail("a live node loses its mapping");
        }
    }

    pub(super) fn is_mapped(&self, revision: &Revision, instance: &Instance) -> bool {
        let role =
            if revision.managed().is_some() { revision.role_arn.clone() } else { self.role_of_instance(instance) };
        let Some(role) = role else { return false };
        let text = self.target.aws_auth.as_ref().and_then(|map| map.data().get("mapRoles"));
        let is_listed = text.is_some_and(|text| text.contains(&format!("role/{}\n", iam_name(&role))));
        self.has_entry(&role) || (is_listed && self.aws.cluster.reads_aws_auth())
    }

    pub(super) fn role_of(&self, template: Option<&TemplateVersionId>) -> Option<String> {
        self.role_in(self.aws.version(template?)?.data.instance_profile.as_ref()?)
    }

    /// An instance keeps its profile when its template version is deleted.
    fn role_of_instance(&self, instance: &Instance) -> Option<String> {
        self.workload
            .profiles
            .get(&instance.id)
            .map_or_else(|| self.role_of(instance.template.as_ref()), |it| self.role_in(it))
    }

    fn role_in(&self, profile_arn: &String) -> Option<String> {
        self.aws.access.profiles.iter().find(|profile| profile.arn == *profile_arn)?.role_arn.clone()
    }

    /// The groups and instances of this model that run on a role, each with the role's name.
    pub fn role_users(&self) -> Vec<(String, RoleUser)> {
        let user = |arn: String, resource: &String, tags: &Tags| {
            (iam_name(&arn).to_owned(), RoleUser { resource: resource.clone(), profile: None, tags: tags.clone() })
        };
        let mut users = Vec::new();
        for revision in &self.aws.revisions {
            users.extend(revision.role_arn.clone().map(|arn| user(arn, &revision.name, &revision.tags)));
            for instance in revision.all_instances().filter(|_| revision.managed().is_none()) {
                let tags = &instance.ec2.as_ref().unwrap().tags;
                users.extend(self.role_of_instance(instance).map(|arn| user(arn, &instance.id, tags)));
            }
        }
        users
    }

    pub fn uses_of(&self, role: &str) -> RoleUses {
        let users = self.role_users().into_iter().chain(self.strangers.clone());
        let holders = self.aws.access.profiles.iter().filter(|it| it.role_arn.as_deref().map(iam_name) == Some(role));
        RoleUses {
            users: users.filter(|(name, _)| name == role).map(|(_, user)| user).collect(),
            elsewhere: self.strangers_elsewhere.iter().filter(|it| it.0 == role).map(|it| it.1.clone()).collect(),
            profiles: holders.map(|profile| profile.name.clone()).collect(),
        }
    }
}
