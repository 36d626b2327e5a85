//! The pods that a drain must move, and what each says of how it may move.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;

use super::TargetError;
use super::api::{AT_ONCE, Api, Query};
use super::budgets::{self, Budget};
use super::node::Condition;
use super::placement::{self, Placement};
use super::pod_run::{Container, ContainerStatus, FIRST_REPORT};
use crate::api::Labels;
use crate::model::{ClusterState, NamespacedName, PendingPod, Pod, PodDeletion, PodHost, PodId, PodRun, WorkloadId};

const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
const PROFILE_LABEL: &str = "eks.amazonaws.com/fargate-profile";
pub(super) const TEMPLATE_HASH: &str = "pod-template-hash";
const REVISION_HASH: &str = "controller-revision-hash";
const MIRROR: &str = "kubernetes.io/config.mirror";
/// `true`, or a duration from the pod's start.
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// Adds each host's pods to `state`, and the pods that have no node.
pub(super) async fn list(api: &Api, hosts: BTreeSet<PodHost>, state: &mut ClusterState) -> Result<(), TargetError> {
    let lists = futures::stream::iter(hosts).map(|host| on_host(api, host));
    let hosted: Vec<_> = lists.buffer_unordered(AT_ONCE).try_collect().await?;

    // After the hosts, so that a pod seen to have left has its successor seen too.
    let mut pending = Vec::new();
    api.scan(&on_node(""), |pod: WirePod| pending.extend(pod.into_pending())).await?;

    let movable = hosted.iter().flat_map(|(_, pods)| pods).filter(|pod| pod.must_move());
    let budgets = budgets::list(api, &movable.map(|pod| &pod.metadata.namespace).collect()).await?;
    let convert = |pods: Vec<WirePod>| pods.into_iter().map(|pod| pod.into_pod(&budgets)).collect();
    for (host, pods) in hosted {
        let (movable, resident) = pods.into_iter().partition(WirePod::must_move);
        state.pods.insert(host.clone(), convert(movable));
        state.resident_pods.insert(host, convert(resident));
    }
    state.pending = pending;
    Ok(())
}

/// The unfinished pods of a namespace that have `labels`, and that `keep` accepts. Their budgets are not read.
pub(super) async fn of_namespace(
    api: &Api,
    namespace: &str,
    labels: Option<String>,
    keep: impl Fn(&Pod) -> bool,
) -> Result<Vec<Pod>, TargetError> {
    let mut found = Vec::new();
    let query = pods(format!("metadata.namespace={namespace},{UNFINISHED}"), labels);
    api.scan(&query, |pod: WirePod| found.extend(Some(pod.into_pod(&[])).filter(&keep))).await?;
    Ok(found)
}

async fn on_host(api: &Api, host: PodHost) -> Result<(PodHost, Vec<WirePod>), TargetError> {
    let query = match &host {
        PodHost::Node(name) => on_node(name),
        PodHost::Profile(name) => pods(UNFINISHED.to_owned(), Some(format!("{PROFILE_LABEL}={name}"))),
    };
    Ok((host, api.list(&query).await?))
}

fn on_node(name: &str) -> Query {
    pods(format!("spec.nodeName={name},{UNFINISHED}"), None)
}

fn pods(fields: String, labels: Option<String>) -> Query {
    Query { noun: "pods", path: "/api/v1/pods", fields: Some(fields), labels }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WirePod {
    metadata: Metadata,
    spec: Spec,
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
struct Spec {
    #[serde(flatten)]
    placement: Placement,
    volumes: Vec<WireVolume>,
    node_name: Option<String>,
    restart_policy: Option<String>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireVolume {
    persistent_volume_claim: Option<core::PersistentVolumeClaimVolumeSource>,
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
    fn controller(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))
    }

    fn must_move(&self) -> bool {
        !self.metadata.annotations.contains_key(MIRROR)
            && self.controller().is_none_or(|owner| owner.kind != "DaemonSet")
    }

    fn condition(&self, name: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == name)
    }

    fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status == "True")
    }

    fn id(&self) -> PodId {
        let Metadata { namespace, name, uid, .. } = &self.metadata;
        PodId { namespace: namespace.clone(), name: name.clone(), uid: uid.clone() }
    }

    fn into_pending(self) -> Option<PendingPod> {
        self.metadata.deletion_timestamp.is_none().then(|| PendingPod {
            id: self.id(),
            created: self.metadata.creation_timestamp.unwrap_or_default(),
            controller: self.controller().map(|owner| owner.uid.clone()),
            unschedulable: self.condition("PodScheduled").is_some_and(|it| it.reason == "Unschedulable"),
        })
    }

    fn into_pod(self, budgets: &[Budget]) -> Pod {
        let Metadata { namespace, labels, .. } = &self.metadata;
        let ignores_budgets = self.status.phase == "Pending" || self.deletion().is_some();
        let refusing =
            if ignores_budgets { Vec::new() } else { budgets::refusing(budgets, namespace, labels, self.is_ready()) };
        let lasting = self.spec.placement.tolerations.iter().filter(|it| it.toleration_seconds.is_none());
        Pod {
            id: self.id(),
            created: self.metadata.creation_timestamp.unwrap_or_default(),
            controller: self.controller().map(|owner| owner.uid.clone()),
            deployment: self.deployment(),
            workload: self.workload(),
            is_ready: self.is_ready(),
            run: self.run(),
            deletion: self.deletion(),
            tolerations: lasting.cloned().filter_map(placement::toleration).collect(),
            blocked_by: refusing.iter().map(|budget| budget.name.clone()).collect(),
            budget_is_recovering: matches!(refusing[..], [only] if only.is_recovering),
            protected_until: self.protected_until(),
            claims: self.spec.volumes.iter().filter_map(|volume| self.claim_of(volume)).collect(),
            zone_tie: self.spec.placement.zone_tie(),
        }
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

    fn claim_of(&self, volume: &WireVolume) -> Option<NamespacedName> {
        Some(self.in_namespace(volume.persistent_volume_claim.as_ref()?.claim_name.clone()))
    }

    fn in_namespace(&self, name: String) -> NamespacedName {
        NamespacedName { namespace: self.metadata.namespace.clone(), name }
    }
}
