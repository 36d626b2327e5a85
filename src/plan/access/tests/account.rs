//! Several objects in one account, whose access plans alone are carried out by the planner's model.

use std::ops::{Deref, DerefMut};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{self, AuthenticationMode, CapacityType, ClusterInfo, GroupObject, Kind, NodeAuth, Tags};
use crate::model::state::GroupTags;
use crate::model::*;
use crate::plan::access::{self, AccessMode, AccessPlan};
use crate::plan::ownership::own_revisions;
use crate::plan::tests::model::Model;
use crate::plan::{Context, Deletion, Request};
use crate::resolve;

pub struct Account {
    pub model: Model,
    pub node_auth: NodeAuth,
}

impl Deref for Account {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.model
    }
}

impl DerefMut for Account {
    fn deref_mut(&mut self) -> &mut Model {
        &mut self.model
    }
}

impl Account {
    /// An account with no role and no template.
    pub fn new(authentication_mode: AuthenticationMode) -> Self {
        let mut model = Model::new(Kind::NodeGroup, json!({}));
        model.cluster_info().authentication_mode = authentication_mode;
        (model.aws.access, model.aws.templates) = Default::default();
        Self { model, node_auth: NodeAuth::Auto }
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
        let ClusterInfo { name, arn, partition, account_id, .. } = self.cluster_info().clone();
        self.aws.cluster = Cluster::Gone { name, arn, partition, account_id };
    }

    /// A role of the user's.
    pub fn add_role(&mut self, path_and_name: &str, principal: Value) -> String {
        let trust = json!({"Statement": [{"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"}]});
        self.create_role(&format!("/{path_and_name}"), trust, None, Tags::new())
    }

    pub fn map_roles(&self) -> &str {
        self.target.aws_auth.as_ref().and_then(|map| map.data().get("mapRoles")).map_or("", String::as_str)
    }

    /// As another writer would.
    pub fn edit(&mut self, key: &str, text: &str) {
        self.edit_aws_auth(|data, _| _ = data.insert(key.to_owned(), text.to_owned()));
    }

    /// Plans one reconcile, and carries out nothing.
    pub fn plan(&self, request: &Request) -> AccessPlan {
        let mut aws = self.aws.clone();
        aws.revisions.retain(|revision| request.identity.is_named_by(&revision.tags));
        for role in access::roles_to_release(request, &aws, self.target.aws_auth.as_ref()) {
            aws.access.uses.insert(role.clone(), self.uses_of(&role));
        }
        let cx = Context::new(request, &aws, self.reachable.then_some(&self.target));
        let own = own_revisions(&cx);
        let mode = match &request.spec {
            _ if request.deletion.is_some() => AccessMode::Nothing,
            Ok(group) => AccessMode::Provide(group),
            Err(_) => AccessMode::Keep,
        };
        access::plan(&cx, &own, mode)
    }

    /// Runs reconciles until one has no step, and returns that one.
    pub fn settle(&mut self, request: &Request) -> AccessPlan {
        for _ in 0..6 {
            let plan = self.plan(request);
            if plan.steps.is_empty() {
                return plan;
            }
            plan.steps.iter().for_each(|step| self.take_step(step));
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

    /// Starts a revision on the spec's role, with no reconcile before or after.
    pub fn start(&mut self, request: &Request, mut tags: Tags) -> String {
        let aws = AwsState { revisions: Vec::new(), ..self.aws.clone() };
        let group = request.spec.as_ref().unwrap();
        let identity = access::node_identity(&Context::new(request, &aws, None), group).unwrap();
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

    /// The object's groups have gone, and its reconciles run to rest.
    pub fn delete(&mut self, request: &Request) -> AccessPlan {
        self.aws.revisions.retain(|revision| !request.identity.owns(&revision.tags));
        self.settle(&deleting(request))
    }
}

pub fn deleting(request: &Request) -> Request {
    Request { deletion: Some(Deletion { since: request.now, cascading: false }), ..request.clone() }
}

fn kind(group: &api::ResolvedGroup, name: &str, template: TemplateRef) -> GroupKind {
    match group.object.kind {
        Kind::FargateProfile => GroupKind::Fargate(Vec::new()),
        Kind::SelfManagedNodeGroup => {
            let launch = Some(Launch { template, mixed_policy: None });
            GroupKind::SelfManaged(Box::new(ScalingGroup::new(name.to_owned(), Sizes::default(), launch)))
        }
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
            update_strategy: None,
            node_repair: None,
            warm_pool: None,
            last_version_update: Fetched::Got(None),
            failed_config: None,
            unknown_ami_type: None,
            scaling_group: None,
        })),
    }
}
