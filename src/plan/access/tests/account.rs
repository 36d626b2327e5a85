//! An account and a cluster that carry out access plans, and refuse what AWS and Kubernetes would.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{self, AuthenticationMode, CapacityType, ClusterInfo, GroupObject, Kind, NodeAuth, Tags, iam_name};
use crate::model::aws_auth::MAPPED_ROLES;
use crate::model::state::GroupTags;
use crate::model::{AwsStep, IamStep, Identity, Step, Taggable, TargetStep, tags, *};
use crate::plan::access::arn::RoleArn;
use crate::plan::access::{self, AccessMode, AccessPlan};
use crate::plan::ownership::own_revisions;
use crate::plan::{Context, Deletion, Request};
use crate::resolve;

pub struct Account {
    pub aws: AwsState,
    pub aws_auth: Option<AwsAuthMap>,
    pub reachable: bool,
    pub node_auth: NodeAuth,
    /// Users of a role that are no revision, by role name.
    pub strangers: Vec<(String, RoleUser)>,
    pub executed: Vec<Step>,
}

impl Account {
    pub fn new(authentication_mode: AuthenticationMode) -> Self {
        let cluster = ClusterInfo {
            name: "demo".into(),
            arn: "arn:aws:eks:us-east-1:123456789012:cluster/demo".into(),
            partition: "aws".into(),
            region: "us-east-1".into(),
            account_id: "123456789012".into(),
            version: "1.34".parse().unwrap(),
            endpoint: String::new(),
            certificate_authority: String::new(),
            service_cidr: "172.20.0.0/16".parse().unwrap(),
            vpc_id: String::new(),
            subnet_ids: Vec::new(),
            security_group_id: None,
            authentication_mode,
        };
        let (revisions, templates, peers, access, catalog) = Default::default();
        let aws = AwsState { cluster: Cluster::Live(Box::new(cluster)), revisions, templates, peers, access, catalog };
        let (strangers, executed) = Default::default();
        Self { aws, aws_auth: None, reachable: true, node_auth: NodeAuth::Auto, strangers, executed }
    }

    pub fn object(&self, kind: Kind, name: &str, spec: Value) -> Request {
        let metadata = serde_json::from_value(json!({"namespace": "default", "name": name})).unwrap();
        let mut spec = spec;
        if kind == Kind::FargateProfile {
            spec["selectors"] = json!([{"namespace": "jobs"}]);
        }
        let object = GroupObject::new(kind, metadata, serde_json::from_value(spec).unwrap());
        let cluster_arn = self.aws.cluster.arn().to_owned();
        let identity = Identity { owner: "drover".into(), cluster_arn, object: object.object_ref() };
        let spec = Ok(resolve::resolve(&object, None).unwrap());
        Request { node_auth: self.node_auth, ..Request::new(identity, spec, Timestamp::UNIX_EPOCH) }
    }

    pub fn delete_cluster(&mut self) {
        let ClusterInfo { name, arn, partition, account_id, .. } = self.cluster().clone();
        self.aws.cluster = Cluster::Gone { name, arn, partition, account_id };
    }

    pub fn cluster(&mut self) -> &mut ClusterInfo {
        let Cluster::Live(cluster) = &mut self.aws.cluster else { panic!("the cluster is gone") };
        cluster
    }

    /// A role of the user's.
    pub fn add_role(&mut self, path_and_name: &str, principal: Value) -> String {
        let trust = json!({"Statement": [{"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"}]});
        self.create_role(&format!("/{path_and_name}"), trust, None, Tags::new())
    }

    pub fn map_roles(&self) -> &str {
        self.aws_auth.as_ref().and_then(|map| map.data().get("mapRoles")).map_or("", String::as_str)
    }

    /// As another writer would.
    pub fn edit(&mut self, key: &str, text: &str) {
        self.write_aws_auth(|data, _| _ = data.insert(key.to_owned(), text.to_owned()));
    }

    /// Changes the ConfigMap's data and annotations.
    pub fn write_aws_auth(&mut self, change: impl FnOnce(&mut Tags, &mut Tags)) {
        let parts = |map: AwsAuthMap| (map.data().clone(), map.annotations().clone(), map.resource_version);
        let (mut data, mut annotations, version) = self.aws_auth.take().map(parts).unwrap_or_default();
        change(&mut data, &mut annotations);
        self.aws_auth = Some(AwsAuthMap::parse(version + "1", data, annotations));
    }

    /// Plans one pass, and carries out nothing.
    pub fn plan(&self, request: &Request) -> AccessPlan {
        let mut aws = self.aws.clone();
        aws.revisions.retain(|revision| request.identity.is_named_by(&revision.tags));
        for role in access::roles_to_release(request, &aws, self.aws_auth.as_ref()) {
            let groups = self.aws.revisions.iter().filter(|it| it.role_arn.as_deref().map(iam_name) == Some(&role));
            let groups =
                groups.map(|it| RoleUser { resource: it.name.clone(), profile: None, tags: Tags::clone(&it.tags) });
            let strangers = self.strangers.iter().filter(|(name, _)| *name == role).map(|(_, user)| user.clone());
            let holders =
                self.aws.access.profiles.iter().filter(|it| it.role_arn.as_deref().map(iam_name) == Some(&role));
            let profiles = holders.map(|it| it.name.clone()).collect();
            aws.access.uses.insert(role.clone(), RoleUses { users: groups.chain(strangers).collect(), profiles });
        }
        let (nodes, pods, pending) = Default::default();
        let target =
            ClusterState { reachable_since: request.now, nodes, pods, pending, aws_auth: self.aws_auth.clone() };
        let cx = Context { request, aws: &aws, target: self.reachable.then_some(&target) };
        let own = own_revisions(&cx);
        let mode = match &request.spec {
            _ if request.deletion.is_some() => AccessMode::Nothing,
            Ok(group) => AccessMode::Provide(group),
            Err(_) => AccessMode::Keep,
        };
        access::plan(&cx, &own, mode)
    }

    /// Runs passes until one has no step, and returns that one.
    pub fn settle(&mut self, request: &Request) -> AccessPlan {
        for _ in 0..6 {
            let plan = self.plan(request);
            if plan.steps.is_empty() {
                return plan;
            }
            plan.steps.into_iter().for_each(|step| self.execute(step));
        }
        panic!("it never rests: {:#?}", self.plan(request).steps)
    }

    /// Provides access, starts the group and returns its role's ARN.
    pub fn create(&mut self, request: &Request) -> String {
        let plan = self.settle(request);
        assert!(plan.ready, "{plan:?}");
        let role = self.start(request, Tags::new());
        assert!(self.settle(request).ready);
        role
    }

    /// Starts a revision on the spec's role, with no pass before or after.
    pub fn start(&mut self, request: &Request, mut tags: Tags) -> String {
        let aws = AwsState { revisions: Vec::new(), ..self.aws.clone() };
        let group = request.spec.as_ref().unwrap();
        let identity = access::node_identity(&Context { request, aws: &aws, target: None }, group).unwrap();
        let name = request.identity.revision_name(self.aws.templates.len() as u32 + 1);
        let data = TemplateData { instance_profile: identity.profile_arn, ..TemplateData::default() };
        let versions = [(1, TemplateVersion { description: String::new(), data })].into();
        let (id, template) = (name.clone(), TemplateRef::at(&name, 1));
        let (default_version, latest_version) = (1, 1);
        self.aws.templates.push(Template {
            id,
            name: name.clone(),
            tags: Tags::new(),
            default_version,
            latest_version,
            versions,
        });
        tags.extend(request.identity.ownership_tags());
        self.aws.revisions.push(Revision {
            kind: kind(group, &name, template),
            arn: String::new(),
            name,
            state: State::Active,
            created: request.now,
            tags: GroupTags::parse(group.object.kind, tags),
            subnet_ids: Default::default(),
            role_arn: Some(identity.role_arn.clone()),
            issues: Vec::new(),
        });
        identity.role_arn
    }

    /// The object's groups have gone, and its passes run to rest.
    pub fn delete(&mut self, request: &Request) -> AccessPlan {
        self.aws.revisions.retain(|revision| !request.identity.owns(&revision.tags));
        self.settle(&deleting(request))
    }

    pub fn execute(&mut self, step: Step) {
        self.executed.push(step.clone());
        match step {
            Step::Iam(step) => self.execute_iam(step),
            Step::Target(TargetStep::WriteAwsAuth(write)) => {
                assert_eq!(write.resource_version.as_ref(), self.aws_auth.as_ref().map(|map| &map.resource_version));
                let put = |keys: &mut BTreeMap<_, _>, key: &str, value| match value {
                    Some(value) => keys.insert(key.to_owned(), value),
                    None => keys.remove(key),
                };
                self.write_aws_auth(|data, annotations| {
                    put(data, "mapRoles", write.map_roles);
                    put(annotations, MAPPED_ROLES, write.mapped_roles);
                });
            }
            Step::Aws(AwsStep::Tag { resource, set, remove }) => {
                let tags = match &resource {
                    Taggable::Role(name) => &mut self.role(name).tags,
                    Taggable::InstanceProfile(name) => &mut self.profile(name).tags,
                    Taggable::Eks(arn) => {
                        &mut self.aws.access.entries.iter_mut().find(|it| it.arn == *arn).unwrap().tags
                    }
                    other => panic!("{other:?} is not identity's to tag"),
                };
                tags.retain(|key, _| !remove.contains(key));
                tags.extend(set);
            }
            other => panic!("{other:?} is not identity's to do"),
        }
    }

    fn execute_iam(&mut self, step: IamStep) {
        match step {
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
                let arn = self.arn(&format!("instance-profile{path}{name}"));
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
                let entries = &mut self.aws.access.entries;
                assert!(!entries.iter().any(|it| RoleArn::new(&principal_arn).is(&it.principal_arn)), "AUTH-2");
                entries.push(AccessEntry { arn: format!("entry/{principal_arn}"), principal_arn, entry_type, tags });
            }
            IamStep::DeleteAccessEntry { principal_arn } => {
                self.aws.access.entries.retain(|entry| entry.principal_arn != principal_arn);
            }
        }
    }

    fn create_role(&mut self, resource: &str, trust_policy: Value, boundary: Option<String>, tags: Tags) -> String {
        let (name, arn) = (iam_name(resource).to_owned(), self.arn(&format!("role{resource}")));
        assert!(self.aws.access.roles.iter().all(|role| role.name != name), "IAM-6");
        self.aws.access.roles.push(Role {
            name,
            arn: arn.clone(),
            id: format!("AROA{}", self.executed.len()),
            tags,
            trust_policy,
            permissions_boundary: boundary,
            attached_policies: Default::default(),
            inline_policies: Default::default(),
        });
        arn
    }

    fn arn(&self, resource: &str) -> String {
        format!("arn:{}:iam::{}:{resource}", self.aws.cluster.partition(), self.aws.cluster.account_id())
    }

    fn role(&mut self, name: &str) -> &mut Role {
        let role = self.aws.access.roles.iter_mut().find(|role| role.name == name).unwrap();
        assert!(role.tags.contains_key(tags::OWNER), "role {name} is the user's");
        role
    }

    fn profile(&mut self, name: &str) -> &mut InstanceProfile {
        let profile = self.aws.access.profiles.iter_mut().find(|profile| profile.name == name).unwrap();
        assert!(profile.tags.contains_key(tags::OWNER), "profile {name} is the user's");
        profile
    }
}

pub fn deleting(request: &Request) -> Request {
    Request { deletion: Some(Deletion { since: request.now, cascading: false }), ..request.clone() }
}

fn kind(group: &api::ResolvedGroup, name: &str, template: TemplateRef) -> GroupKind {
    match group.object.kind {
        Kind::FargateProfile => GroupKind::Fargate(Vec::new()),
        Kind::SelfManagedNodeGroup => GroupKind::SelfManaged(Box::new(ScalingGroup {
            name: name.to_owned(),
            sizes: Sizes::default(),
            tags: Tags::new(),
            launch: Some(Launch { template, mixed_policy: None }),
            unsupported_override: None,
            options: Default::default(),
            instances: Vec::new(),
            launch_failure: Fetched::Got(None),
        })),
        Kind::NodeGroup => GroupKind::Managed(Box::new(ManagedGroup {
            sizes: Sizes::default(),
            instance_types: Vec::new(),
            capacity_type: CapacityType::OnDemand,
            ami_type: group.node_spec().map(|node_spec| node_spec.ami_type),
            version: None,
            release_version: None,
            template: Some(template),
            disk_size: None,
            remote_access: None,
            labels: Default::default(),
            taints: Vec::new(),
            max_unavailable: None,
            node_repair: None,
            last_version_update: Fetched::Got(None),
            scaling_group: None,
        })),
    }
}
