//! The model at one moment, as JSON. Recordings of released versions use these names, so none may change.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Model;
use super::aws::empty_group;
use super::cluster::Replica;
use super::engine::Job;
use crate::api::{
    AmiType, AutoScalingSettings, CapacityType, Ec2Settings, FargateSelector, IntOrPercent, KubernetesVersion, Labels,
    Tags, Taint,
};
use crate::model::state::GroupTags;
use crate::model::{ManagedVersionChange, *};
use crate::plan::Deletion;

const STATES: [(&str, State); 5] = [
    ("CREATING", State::Creating),
    ("ACTIVE", State::Active),
    ("UPDATING", State::Updating),
    ("DELETING", State::Deleting),
    ("CREATE_FAILED", State::CreateFailed),
];
const UPDATE_STATUSES: [(&str, UpdateStatus); 3] = [
    ("InProgress", UpdateStatus::InProgress),
    ("Successful", UpdateStatus::Successful),
    ("Failed", UpdateStatus::Failed),
];

/// All that a change can alter. The role, its mapping and the catalog are those of the model that it is restored to.
#[derive(Serialize, Deserialize)]
pub struct SavedModel {
    spec: Value,
    cluster_spec: Value,
    approved: Vec<String>,
    deleted_at: Option<Timestamp>,
    now: Timestamp,
    serial: u32,
    groups: Vec<SavedGroup>,
    templates: Vec<SavedTemplate>,
    nodes: Vec<SavedNode>,
    pods: Vec<Replica>,
    user_data: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct SavedGroup {
    name: String,
    status: String,
    created: Timestamp,
    tags: Tags,
    subnets: BTreeSet<String>,
    role: Option<String>,
    issues: Vec<(String, String)>,
    selectors: Vec<FargateSelector>,
    eks: Option<SavedNodeGroup>,
    asg: Option<SavedScalingGroup>,
}

#[derive(Serialize, Deserialize)]
struct SavedNodeGroup {
    sizes: [i32; 3],
    types: Vec<String>,
    capacity_type: CapacityType,
    ami_type: Option<AmiType>,
    version: Option<KubernetesVersion>,
    release: Option<String>,
    template: Option<(String, i64)>,
    taints: Vec<Taint>,
    max_unavailable: Option<IntOrPercent>,
    update: Option<SavedUpdate>,
    rolling_to: Option<SavedVersionChange>,
}

#[derive(Serialize, Deserialize)]
struct SavedUpdate {
    id: String,
    status: String,
    errors: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
struct SavedVersionChange {
    since: Timestamp,
    version: Option<KubernetesVersion>,
    release: Option<String>,
    template: Option<(String, i64)>,
}

#[derive(Serialize, Deserialize)]
struct SavedScalingGroup {
    name: String,
    sizes: [i32; 3],
    tags: Tags,
    template: (String, i64),
    mixed: Option<SavedPolicy>,
    options: AutoScalingSettings,
    instances: Vec<SavedInstance>,
    failing_launch: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct SavedPolicy {
    types: Vec<String>,
    on_demand: (i32, i32),
    strategy: String,
}

#[derive(Serialize, Deserialize)]
struct SavedInstance {
    id: String,
    zone: String,
    instance_type: String,
    terminating: bool,
    template: Option<(String, i64)>,
    image: String,
    launched: Timestamp,
    tags: Tags,
}

#[derive(Serialize, Deserialize)]
struct SavedTemplate {
    id: String,
    name: String,
    tags: Tags,
    versions: BTreeMap<i64, SavedVersion>,
}

#[derive(Serialize, Deserialize)]
struct SavedVersion {
    description: String,
    image: Option<String>,
    security_groups: BTreeSet<String>,
    profile: Option<String>,
    user_data: Option<String>,
    tags: Tags,
    ec2: Ec2Settings,
}

#[derive(Serialize, Deserialize)]
struct SavedNode {
    name: String,
    since: Timestamp,
    unschedulable: bool,
    labels: Labels,
    taints: Vec<Taint>,
    annotations: Tags,
}

impl SavedModel {
    pub fn of(model: &Model) -> Self {
        let generated = model.aws.templates.iter().filter(|template| !template.tags.is_empty());
        Self {
            spec: model.spec.clone(),
            cluster_spec: serde_json::to_value(&model.cluster.spec).unwrap(),
            approved: model.request.approved.clone(),
            deleted_at: model.request.deletion.map(|deletion| deletion.since),
            now: model.request.now,
            serial: model.serial,
            groups: model.aws.revisions.iter().map(|revision| SavedGroup::of(model, revision)).collect(),
            templates: generated.map(SavedTemplate::of).collect(),
            nodes: model.target.nodes.values().map(SavedNode::of).collect(),
            pods: model.workload.pods.clone(),
            user_data: model.workload.user_data.clone(),
        }
    }

    /// Puts the model in the saved state, as an operator that has just started finds it.
    pub fn restore(self, model: &mut Model) {
        model.spec = self.spec;
        model.edit_cluster(self.cluster_spec);
        model.request.approved = self.approved;
        model.request.deletion = self.deleted_at.map(|since| Deletion { since, cascading: false });
        (model.request.now, model.request.last_plan, model.serial) = (self.now, None, self.serial);
        model.aws.revisions = self.groups.into_iter().map(|group| group.restore(&mut model.jobs)).collect();
        model.aws.templates.retain(|template| template.tags.is_empty());
        model.aws.templates.extend(self.templates.into_iter().map(SavedTemplate::restore));
        model.target.nodes = self.nodes.into_iter().map(|node| (node.name.clone(), node.restore())).collect();
        (model.workload.pods, model.workload.user_data) = (self.pods, self.user_data);
    }
}

fn word_for<T: PartialEq>(table: &[(&str, T)], value: T) -> String {
    table.iter().find(|(_, known)| *known == value).unwrap().0.to_owned()
}

fn value_of<T: Copy>(table: &[(&str, T)], word: &str) -> T {
    table.iter().find(|(known, _)| *known == word).unwrap().1
}

fn save_issues(issues: &[Issue]) -> Vec<(String, String)> {
    issues.iter().map(|issue| (issue.code.clone(), issue.message.clone())).collect()
}

fn restore_issues(issues: Vec<(String, String)>) -> Vec<Issue> {
    issues.into_iter().map(|(code, message)| Issue { code, message }).collect()
}

fn save_version(version: TemplateVersionId) -> (String, i64) {
    (version.id, version.number)
}

fn restore_version((id, number): (String, i64)) -> TemplateVersionId {
    TemplateVersionId { id, number }
}

fn restore_sizes([min, max, desired]: [i32; 3]) -> Sizes {
    Sizes { min, max, desired }
}

impl SavedGroup {
    fn of(model: &Model, revision: &Revision) -> Self {
        Self {
            name: revision.name.clone(),
            status: word_for(&STATES, revision.state),
            created: revision.created,
            tags: Tags::clone(&revision.tags),
            subnets: revision.subnet_ids.clone(),
            role: revision.role_arn.clone(),
            issues: save_issues(&revision.issues),
            selectors: if let GroupKind::Fargate(selectors) = &revision.kind { selectors.clone() } else { Vec::new() },
            eks: revision.managed().map(|group| SavedNodeGroup::of(model, &revision.name, group)),
            asg: revision.scaling_group().map(|group| SavedScalingGroup::of(model, group)),
        }
    }

    fn restore(self, jobs: &mut BTreeMap<String, Job>) -> Revision {
        let kind = match (self.eks, self.asg.map(SavedScalingGroup::restore)) {
            (Some(mut eks), asg) => {
                jobs.extend(eks.rolling_to.take().map(|change| (self.name.clone(), change.restore())));
                GroupKind::Managed(Box::new(eks.restore(asg)))
            }
            (None, Some(asg)) => GroupKind::SelfManaged(Box::new(asg)),
            (None, None) => GroupKind::Fargate(self.selectors),
        };
        Revision {
            arn: format!("arn:{}", self.name),
            name: self.name,
            state: value_of(&STATES, &self.status),
            created: self.created,
            tags: GroupTags::parse(kind.api_kind(), self.tags),
            subnet_ids: self.subnets,
            role_arn: self.role,
            issues: restore_issues(self.issues),
            kind,
        }
    }
}

impl SavedNodeGroup {
    fn of(model: &Model, name: &str, group: &ManagedGroup) -> Self {
        let rolling_to = match model.jobs.get(name) {
            Some(Job::Version(change, since)) => Some(SavedVersionChange {
                since: *since,
                version: change.version,
                release: change.release_version.clone(),
                template: change.template.clone().map(save_version),
            }),
            _ => None,
        };
        let Fetched::Got(update) = &group.last_version_update else { panic!("the model knows every update") };
        Self {
            sizes: [group.sizes.min, group.sizes.max, group.sizes.desired],
            types: group.instance_types.clone(),
            capacity_type: group.capacity_type,
            ami_type: group.ami_type,
            version: group.version,
            release: group.release_version.clone(),
            template: group.template.as_ref().and_then(|template| model.aws.pinned(template)).map(save_version),
            taints: group.taints.clone(),
            max_unavailable: group.max_unavailable,
            update: update.as_ref().map(|update| SavedUpdate {
                id: update.id.clone(),
                status: word_for(&UPDATE_STATUSES, update.status),
                errors: save_issues(&update.errors),
            }),
            rolling_to,
        }
    }

    fn restore(self, scaling_group: Option<ScalingGroup>) -> ManagedGroup {
        ManagedGroup {
            sizes: restore_sizes(self.sizes),
            instance_types: self.types,
            capacity_type: self.capacity_type,
            ami_type: self.ami_type,
            version: self.version,
            release_version: self.release,
            template: self.template.map(|(id, version)| TemplateRef::at(&id, version)),
            disk_size: None,
            remote_access: None,
            labels: Labels::new(),
            taints: self.taints,
            max_unavailable: self.max_unavailable,
            update_strategy: None,
            node_repair: None,
            warm_pool: None,
            failed_config: None,
            unknown_ami_type: None,
            last_version_update: Fetched::Got(self.update.map(|update| Update {
                id: update.id,
                status: value_of(&UPDATE_STATUSES, &update.status),
                errors: restore_issues(update.errors),
            })),
            scaling_group,
        }
    }
}

impl SavedVersionChange {
    fn restore(self) -> Job {
        let Self { since, version, release, template } = self;
        let (template, token) = (template.map(restore_version), String::new());
        Job::Version(ManagedVersionChange { version, release_version: release, template, force: false, token }, since)
    }
}

impl SavedScalingGroup {
    fn of(model: &Model, group: &ScalingGroup) -> Self {
        let launch = group.launch.as_ref().unwrap();
        Self {
            name: group.name.clone(),
            sizes: [group.sizes.min, group.sizes.max, group.sizes.desired],
            tags: group.tags.clone(),
            template: model.aws.pinned(&launch.template).map(save_version).unwrap(),
            mixed: launch.mixed_policy.as_ref().map(|mixed_policy| SavedPolicy {
                types: mixed_policy.instance_types.clone(),
                on_demand: (mixed_policy.on_demand_base, mixed_policy.on_demand_percentage),
                strategy: mixed_policy.spot_strategy.clone(),
            }),
            options: group.options.clone(),
            instances: group.instances.iter().map(SavedInstance::of).collect(),
            failing_launch: if let Fetched::Got(failure) = &group.launch_failure { failure.clone() } else { None },
        }
    }

    fn restore(self) -> ScalingGroup {
        let mixed_policy = self.mixed.map(|policy| MixedInstancesPolicy {
            instance_types: policy.types,
            weights: BTreeMap::new(),
            on_demand_base: policy.on_demand.0,
            on_demand_percentage: policy.on_demand.1,
            spot_strategy: policy.strategy,
            spot_pools: None,
            spot_max_price: None,
        });
        let launch = Launch { template: TemplateRef::at(&self.template.0, self.template.1), mixed_policy };
        ScalingGroup {
            tags: self.tags,
            options: self.options,
            instances: self.instances.into_iter().map(SavedInstance::restore).collect(),
            launch_failure: Fetched::Got(self.failing_launch),
            ..empty_group(self.name, restore_sizes(self.sizes), launch)
        }
    }
}

impl SavedInstance {
    fn of(instance: &Instance) -> Self {
        let ec2 = instance.ec2.as_ref().unwrap();
        Self {
            id: instance.id.clone(),
            zone: instance.zone.clone(),
            instance_type: instance.instance_type.clone(),
            terminating: instance.lifecycle.is_leaving(),
            template: instance.template.clone().map(save_version),
            image: ec2.image_id.clone(),
            launched: ec2.launched,
            tags: ec2.tags.clone(),
        }
    }

    fn restore(self) -> Instance {
        let volumes = BTreeMap::from([(self.id.replace("i-", "vol-"), self.tags.clone())]);
        Instance {
            id: self.id,
            zone: self.zone,
            instance_type: self.instance_type,
            weight: 1,
            lifecycle: if self.terminating { Lifecycle::Terminating } else { Lifecycle::InService },
            template: self.template.map(restore_version),
            ec2: Some(Ec2Instance {
                image_id: self.image,
                launched: self.launched,
                dns_name: None,
                tags: self.tags,
                volumes,
            }),
        }
    }
}

impl SavedTemplate {
    fn of(template: &Template) -> Self {
        let save = |TemplateVersion { description, data }: TemplateVersion| SavedVersion {
            description,
            image: data.image_id,
            security_groups: data.security_group_ids,
            profile: data.instance_profile,
            user_data: data.user_data,
            tags: data.launch_tags,
            ec2: data.ec2,
        };
        let versions = template.versions.iter().map(|(number, version)| (*number, save(version.clone()))).collect();
        Self { id: template.id.clone(), name: template.name.clone(), tags: template.tags.clone(), versions }
    }

    fn restore(self) -> Template {
        let restore = |saved: SavedVersion| TemplateVersion {
            description: saved.description,
            data: TemplateData {
                image_id: saved.image,
                security_group_ids: saved.security_groups,
                instance_profile: saved.profile,
                user_data: saved.user_data,
                launch_tags: saved.tags,
                ec2: saved.ec2,
                ..TemplateData::default()
            },
        };
        let latest_version = *self.versions.keys().max().unwrap();
        let versions = self.versions.into_iter().map(|(number, saved)| (number, restore(saved))).collect();
        Template { id: self.id, name: self.name, tags: self.tags, default_version: 1, latest_version, versions }
    }
}

impl SavedNode {
    fn of(node: &Node) -> Self {
        let Node { name, since, unschedulable, labels, taints, annotations, .. } = node.clone();
        Self { name, since, unschedulable, labels, taints, annotations }
    }

    fn restore(self) -> Node {
        let Self { name, since, unschedulable, labels, taints, annotations } = self;
        Node { name, ready: true, since, unschedulable, labels, taints, annotations, ..Node::default() }
    }
}
