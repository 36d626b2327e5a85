//! One object, the planner and a small world that carries out its steps. The world panics at a step that would cost
//! a pod or a node.

mod account;
mod aws;
mod cluster;
mod engine;
mod saved;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub use self::account::*;
use self::cluster::Workload;
pub use self::saved::SavedModel;
use crate::api::{self, DisruptionPolicy, GroupObject, Kind, TargetCluster, TargetClusterSpec};
use crate::model::{AwsState, ClusterState, Identity, Instance, PeerGroup, Revision, Step};
use crate::plan::{self, Deletion, GroupHealth, Plan, Reason, Request};
use crate::resolve;

pub const TICK: SignedDuration = SignedDuration::from_secs(60);
const PATIENCE: usize = 400;

#[derive(Clone)]
pub struct Model {
    pub request: Request,
    pub aws: AwsState,
    pub target: ClusterState,
    pub workload: Workload,
    pub reachable: bool,
    /// Other objects' groups in the cluster.
    pub peers: Vec<PeerGroup>,
    /// Every step so far.
    pub steps: Vec<Step>,
    /// Each new verdict, and each step.
    pub story: Vec<String>,
    pub spec: Value,
    cluster: TargetCluster,
    /// What EKS is doing to each managed group, by name.
    jobs: BTreeMap<String, engine::Job>,
    release_day: u32,
    serial: u32,
}

impl Model {
    pub fn new(kind: Kind, spec: Value) -> Self {
        let now: Timestamp = "2026-01-05T12:00:00Z".parse().unwrap();
        let aws = account::aws_state();
        let object = api::ObjectRef { kind, namespace: "default".to_owned(), name: "web".to_owned() };
        let identity = Identity { owner: "drover".to_owned(), cluster_arn: aws.cluster.arn().to_owned(), object };
        let unset = Err(plan::Stall::new(Reason::InvalidSpec, ""));
        let request = Request { settle: SignedDuration::from_secs(10), ..Request::new(identity, unset, now) };
        let target = ClusterState {
            reachable_since: now,
            nodes: BTreeMap::new(),
            pods: BTreeMap::new(),
            pending: Vec::new(),
            aws_auth: None,
        };
        let mut model = Self {
            request,
            aws,
            target,
            workload: Workload::default(),
            reachable: true,
            peers: Vec::new(),
            release_day: 10,
            steps: Vec::new(),
            story: Vec::new(),
            spec: if kind == Kind::FargateProfile { json!({"selectors": [{"namespace": "jobs"}]}) } else { json!({}) },
            cluster: TargetCluster::new("default", TargetClusterSpec::default()),
            jobs: BTreeMap::new(),
            serial: 0,
        };
        model.edit(spec);
        model
    }

    /// A group that is Ready and has pods, with an empty story.
    pub fn running(kind: Kind, spec: Value) -> Self {
        let mut model = Self::new(kind, spec);
        model.settle_ready();
        model.steps.clear();
        model.story.clear();
        model
    }

    /// Applies a JSON merge patch, which must leave the spec valid.
    pub fn edit(&mut self, patch: Value) {
        self.try_edit(&patch).unwrap_or_else(|errors| panic!("{patch} on {}: {errors:?}", self.spec));
    }

    pub fn try_edit(&mut self, patch: &Value) -> Result<(), Vec<api::FieldError>> {
        let mut spec = self.spec.clone();
        json_patch::merge(&mut spec, patch);
        let metadata = serde_json::from_value(json!({"name": "web"})).unwrap();
        let object = GroupObject::new(self.kind(), metadata, serde_json::from_value(spec.clone()).unwrap());
        self.request.spec = Ok(resolve::resolve(&object, Some(&self.cluster))?);
        self.request.policy = resolve::policy(&object, Some(&self.cluster));
        self.request.was_ready = false;
        self.spec = spec;
        Ok(())
    }

    pub fn edit_cluster(&mut self, spec: Value) {
        self.cluster.spec = serde_json::from_value(spec).unwrap();
        self.request.disruption = DisruptionPolicy::from(&self.cluster);
        self.edit(json!({}));
    }

    pub fn delete(&mut self) {
        self.request.deletion = Some(Deletion { since: self.request.now, cascading: false });
    }

    pub fn kind(&self) -> Kind {
        self.request.identity.object.kind
    }

    pub fn plan(&mut self) -> Plan {
        self.show_account();
        self.show_pods();
        plan::plan(&self.request, &self.observe(), self.reachable.then_some(&self.target))
    }

    /// One pass of the operator, and a minute of the world.
    pub fn pass(&mut self) -> Plan {
        self.pass_up_to(usize::MAX)
    }

    /// A pass that is killed, or meets an error, after `limit` steps.
    pub fn pass_up_to(&mut self, limit: usize) -> Plan {
        let plan = self.plan();
        let health = story_line(&plan.health);
        if self.story.iter().rfind(|line| !line.starts_with(' ')) != Some(&health) {
            self.story.push(health);
        }
        for step in plan.steps.iter().take(limit) {
            self.story.push(format!("  {step}"));
            self.steps.push(step.clone());
            match step {
                Step::Aws(step) => self.execute(step),
                Step::Iam(step) => self.execute_iam(step),
                Step::Target(step) => self.execute_in_cluster(step),
            }
        }
        let last = self.request.last_plan.take().filter(|(id, _)| plan.preview.id.as_ref() == Some(id));
        self.request.last_plan = last.or(plan.preview.id.clone().map(|id| (id, self.request.now)));
        self.request.was_ready = matches!(plan.health, GroupHealth::Ready(_));
        self.tick();
        plan
    }

    pub fn until(&mut self, what: &str, mut done: impl FnMut(&Self, &Plan) -> bool) -> Plan {
        for _ in 0..PATIENCE {
            let plan = self.pass();
            if done(self, &plan) {
                return plan;
            }
        }
        self.fail(&format!("it never came to {what}"))
    }

    /// Runs until nothing more happens without a person.
    pub fn settle(&mut self) -> Plan {
        let mut quiet = 0;
        self.until("rest", |_, plan| {
            let rests = plan.steps.is_empty() && !matches!(plan.health, GroupHealth::Progressing(..));
            quiet = if rests { quiet + 1 } else { 0 };
            quiet == 4 || plan.health == GroupHealth::Finalized
        })
    }

    pub fn settle_ready(&mut self) -> Plan {
        let plan = self.settle();
        if !matches!(plan.health, GroupHealth::Ready(_)) || !plan.up_to_date || plan.preview != plan::Preview::default()
        {
            self.fail(&format!("it rests at {:?} with {:?}", plan.health, plan.preview));
        }
        plan
    }

    pub fn revision(&self) -> &Revision {
        assert_eq!(self.aws.revisions.len(), 1);
        &self.aws.revisions[0]
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.aws.revisions.iter().flat_map(Revision::instances)
    }

    pub fn instance_ids(&self) -> Vec<String> {
        self.instances().map(|instance| instance.id.clone()).collect()
    }

    fn next(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}-{:03}", self.serial)
    }

    pub fn fail(&self, problem: &str) -> ! {
        let recent = &self.story[self.story.len().saturating_sub(60)..];
        panic!("{} {}: {problem}\n{}", self.kind(), self.spec, recent.join("\n"))
    }
}

/// A verdict as the story snapshots spell it, whatever the Rust types are called.
fn story_line(health: &GroupHealth) -> String {
    match health {
        GroupHealth::Ready(message) => format!("Ready({message:?})"),
        GroupHealth::Progressing(reason, message) => format!("Working({reason}, {message:?})"),
        GroupHealth::Gated { reason, message, serving } => format!("Held({reason}, {message:?}, serving: {serving})"),
        GroupHealth::Stalled(plan::Stall { reason, message }) => {
            format!("Stalled(Stall {{ reason: {reason}, message: {message:?} }})")
        }
        GroupHealth::Finalized => "Released".to_owned(),
    }
}

pub fn reason(plan: &Plan) -> Reason {
    match &plan.health {
        GroupHealth::Ready(_) => Reason::Ready,
        GroupHealth::Progressing(reason, _) | GroupHealth::Gated { reason, .. } => *reason,
        GroupHealth::Stalled(stall) => stall.reason,
        GroupHealth::Finalized => Reason::Deleting,
    }
}
