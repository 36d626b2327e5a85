//! Pods, and what each says of how it may move.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;

use super::container::{Container, ContainerStatus, FIRST_REPORT};
use super::node::Condition;
use super::pod_spec::{PodSpec, WireVolume};
use super::selectors::toleration;
use crate::api::Labels;
use crate::model::{
    Budget, NamespacedName, PendingPod, Pod, PodDeletion, PodId, PodOwner, PodRun, SchedulerPod, WorkloadId,
};

pub const PROFILE_LABEL: &str = "eks.amazonaws.com/fargate-profile";
pub const TEMPLATE_HASH: &str = "pod-template-hash";
const REVISION_HASH: &str = "controller-revision-hash";
const MIRROR: &str = "kubernetes.io/config.mirror";
/// `true`, or a duration from the pod's start.
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// The names of the volumes whose loss does not matter, separated by commas.
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const MAX_SCHEDULER_MESSAGE: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WirePod {
    metadata: Metadata,
    spec: PodSpec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    deletion_grace_period_seconds: Option<i64>,
    labels: Labels,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    start_time: Option<Timestamp>,
    phase: String,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
}

impl WirePod {
    pub fn namespace(&self) -> &String {
        &self.metadata.namespace
    }

    pub fn images(&self) -> impl Iterator<Item = &String> {
        self.spec.containers.iter().map(|container| &container.image)
    }

    fn controller(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    pub fn must_move(&self) -> bool {
        !self.metadata.annotations.contains_key(MIRROR)
            && self.controller().is_none_or(|owner| owner.kind != "DaemonSet")
    }

    fn condition(&self, name: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == name)
    }

    fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status == "True")
    }

    pub fn id(&self) -> PodId {
        let Metadata { namespace, name, uid, .. } = &self.metadata;
        PodId { namespace: namespace.clone(), name: name.clone(), uid: uid.clone() }
    }

    /// Why it has no node. The sentences after the first are about preemption, and only repeat it.
    pub fn scheduler_message(&self) -> Option<String> {
        let message = &self.condition("PodScheduled").filter(|it| it.status == "False")?.message;
        let first = message.split(". ").next()?.trim_end_matches('.');
        (!first.is_empty()).then(|| first.chars().take(MAX_SCHEDULER_MESSAGE).collect())
    }

    pub fn into_pending(self) -> Option<PendingPod> {
        self.metadata.deletion_timestamp.is_none().then(|| PendingPod {
            id: self.id(),
            created: self.metadata.creation_timestamp.unwrap_or_default(),
            controller: self.controller().map(|owner| owner.uid.clone()),
            unschedulable: self.condition("PodScheduled").is_some_and(|it| it.reason == "Unschedulable"),
        })
    }

    pub fn to_pod(&self, budgets: &[Budget]) -> Pod {
        let Metadata { namespace, labels, .. } = &self.metadata;
        let ignores_budgets = self.status.phase == "Pending" || self.deletion().is_some();
        let refusing =
            if ignores_budgets { Vec::new() } else { Budget::refusing(budgets, namespace, labels, self.is_ready()) };
        let lasting = self.spec.tolerations.iter().filter(|it| it.toleration_seconds.is_none());
        Pod {
            id: self.id(),
            created: self.metadata.creation_timestamp.unwrap_or_default(),
            controller: self.controller().map(|owner| owner.uid.clone()),
            deployment: self.deployment(),
            workload: self.workload(),
            is_ready: self.is_ready(),
            run: self.run(),
            deletion: self.deletion(),
            tolerations: lasting.filter_map(toleration).collect(),
            blocked_by: refusing.iter().map(|budget| budget.name.clone()).collect(),
            budget_is_recovering: matches!(refusing[..], [only] if only.is_recovering),
            protected_until: self.protected_until(),
            claims: self.spec.volumes.iter().filter_map(|volume| self.claim_of(volume)).collect(),
            zone_tie: self.spec.zone_tie(),
        }
    }

    pub fn into_scheduler_pod(self) -> SchedulerPod {
        let Metadata { namespace, labels, .. } = &self.metadata;
        SchedulerPod {
            pod: self.to_pod(&[]),
            needs: Arc::new(self.spec.needs(namespace, labels)),
            owner: self.owner(),
            profile: labels.get(PROFILE_LABEL).cloned(),
            local_volume: self.local_volume(),
            uses_host_network: self.spec.host_network,
            labels: self.metadata.labels,
        }
    }

    fn owner(&self) -> PodOwner {
        if !self.must_move() {
            return PodOwner::Node;
        }
        let Some(OwnerReference { api_version, name, .. }) = self.controller() else { return PodOwner::Nobody };
        match api_version.as_str() {
            "v1" | "apps/v1" => PodOwner::Replicas(self.deployment().map_or_else(|| name.clone(), |it| it.name)),
            "batch/v1" => PodOwner::Job(name.clone()),
            _ => PodOwner::Operator(name.clone()),
        }
    }

    fn local_volume(&self) -> Option<String> {
        let annotation = |key: &str| self.metadata.annotations.get(key).map_or("", String::as_str);
        let is_safe = |name: &str| {
            annotation(SAFE_TO_EVICT) == "true" || annotation(SAFE_VOLUMES).split(',').any(|safe| safe.trim() == name)
        };
        let found = self.spec.volumes.iter().find(|volume| volume.is_on_nodes_disk() && !is_safe(&volume.name));
        found.map(|volume| volume.name.clone())
    }

    fn workload(&self) -> Option<WorkloadId> {
        let runs_for_ever = self.spec.restart_policy.as_deref().is_none_or(|policy| policy == "Always");
        let OwnerReference { kind, name, uid, .. } = self.controller().filter(|_| runs_for_ever)?.clone();
        let deployment = self.deployment().map(|deployment| deployment.name);
        Some(WorkloadId { namespace: self.metadata.namespace.clone(), kind, name, uid, deployment })
    }

    fn run(&self) -> PodRun {
        let changed = |name| self.condition(name).and_then(|condition| condition.last_transition_time);
        let taken = self.status.start_time.or(changed("PodScheduled")).or(self.metadata.creation_timestamp);
        let started = taken.unwrap_or_default();
        let readiness_changed = changed("Ready").unwrap_or(started);
        let statuses = &self.status.container_statuses;
        let slowest = self.spec.containers.iter().map(Container::startup).max().unwrap_or_default();
        let hashes = [TEMPLATE_HASH, REVISION_HASH].into_iter().filter_map(|label| self.metadata.labels.get(label));
        PodRun {
            node: self.spec.node_name.clone(),
            scheduler_message: self.scheduler_message(),
            revision: hashes.map(String::as_str).collect(),
            started,
            readiness_changed,
            was_never_ready: !self.is_ready() && readiness_changed.duration_since(started) <= FIRST_REPORT,
            restarts: statuses.iter().map(|status| status.restart_count).max().unwrap_or(0),
            last_restart: statuses.iter().filter_map(ContainerStatus::last_restart).max(),
            // Sidecars start one after the other, and before the rest.
            startup: self
                .spec
                .init_containers
                .iter()
                .map(Container::startup)
                .fold(slowest, SignedDuration::saturating_add),
        }
    }

    fn deletion(&self) -> Option<PodDeletion> {
        let deadline = self.metadata.deletion_timestamp?;
        let grace = SignedDuration::from_secs(self.metadata.deletion_grace_period_seconds.unwrap_or(0));
        Some(PodDeletion { since: deadline.checked_sub(grace).unwrap_or(deadline), deadline })
    }

    fn deployment(&self) -> Option<NamespacedName> {
        let replica_set = &self.controller().filter(|owner| owner.kind == "ReplicaSet")?.name;
        let hash = self.metadata.labels.get(TEMPLATE_HASH)?;
        Some(self.in_namespace(replica_set.strip_suffix(hash)?.strip_suffix('-')?.to_owned()))
    }

    fn protected_until(&self) -> Option<Timestamp> {
        let annotation = |key: &str| self.metadata.annotations.get(key).map(String::as_str);
        let is_bare = self.controller().is_none() && self.status.phase == "Running";
        match (annotation(DO_NOT_DISRUPT), annotation(SAFE_TO_EVICT)) {
            (Some("true"), _) | (_, Some("false")) => Some(Timestamp::MAX),
            (_, safe_to_evict) if is_bare && safe_to_evict != Some("true") => Some(Timestamp::MAX),
            (duration, _) => {
                let started = self.status.start_time.or(self.metadata.creation_timestamp)?;
                started.saturating_add(duration?.parse::<SignedDuration>().ok()?).ok()
            }
        }
    }

    /// An ephemeral volume is deleted with its pod, so it counts only for a pod that stays on its node.
    fn claim_of(&self, volume: &WireVolume) -> Option<NamespacedName> {
        if volume.ephemeral.is_some() && !self.must_move() {
            return Some(self.in_namespace(format!("{}-{}", self.metadata.name, volume.name)));
        }
        Some(self.in_namespace(volume.persistent_volume_claim.as_ref()?.claim_name.clone()))
    }

    fn in_namespace(&self, name: String) -> NamespacedName {
        NamespacedName { namespace: self.metadata.namespace.clone(), name }
    }
}
