//! The pods that a drain must move, and the budgets in their way.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;

use super::api::{AT_ONCE, Api, Query};
use super::node::Condition;
use super::{TargetError, placement};
use crate::api::Labels;
use crate::model::{ClusterState, PendingPod, Pod, PodHost, PodId};

const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
const PROFILE_LABEL: &str = "eks.amazonaws.com/fargate-profile";
const MIRROR: &str = "kubernetes.io/config.mirror";

/// Adds each host's pods to `state`, and the pods that have no node.
pub(super) async fn list(api: &Api, hosts: BTreeSet<PodHost>, state: &mut ClusterState) -> Result<(), TargetError> {
    let lists = futures::stream::iter(hosts).map(|host| on_host(api, host));
    let hosted: Vec<_> = lists.buffer_unordered(AT_ONCE).try_collect().await?;

    // After the hosts, so that a pod seen to have left has its successor seen too.
    let mut pending = Vec::new();
    api.scan(&on_node(""), |pod: WirePod| pending.extend(pod.into_pending())).await?;

    let movable = hosted.iter().flat_map(|(_, pods)| pods).filter(|pod| pod.must_move());
    let namespaces: BTreeSet<_> = movable.map(|pod| &pod.metadata.namespace).collect();
    let mut budgets = Vec::new();
    if !namespaces.is_empty() {
        let query =
            Query { noun: "PodDisruptionBudgets", path: "/apis/policy/v1/poddisruptionbudgets", ..Query::default() };
        let keep = |budget| budgets.extend(Budget::new(budget).filter(|budget| namespaces.contains(&budget.namespace)));
        api.scan(&query, keep).await?;
    }
    let convert = |pods: Vec<WirePod>| pods.into_iter().map(|pod| pod.into_pod(&budgets)).collect();
    for (host, pods) in hosted {
        let (movable, resident) = pods.into_iter().partition(WirePod::must_move);
        state.pods.insert(host.clone(), convert(movable));
        state.resident_pods.insert(host, convert(resident));
    }
    state.pending = pending;
    Ok(())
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
    labels: Labels,
    annotations: BTreeMap<String, serde::de::IgnoredAny>,
    owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    tolerations: Vec<core::Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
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
        let lasts = |toleration: &core::Toleration| toleration.toleration_seconds.is_none();
        Pod {
            id: self.id(),
            created: self.metadata.creation_timestamp.unwrap_or_default(),
            controller: self.controller().map(|owner| owner.uid.clone()),
            deadline: self.metadata.deletion_timestamp,
            blocked_by: self.blocked_by(budgets),
            is_ready: self.is_ready(),
            tolerations: self.spec.tolerations.into_iter().filter(lasts).filter_map(placement::toleration).collect(),
        }
    }

    /// The API server's own rules for an eviction.
    fn blocked_by(&self, budgets: &[Budget]) -> BTreeSet<String> {
        if self.status.phase == "Pending" || self.metadata.deletion_timestamp.is_some() {
            return BTreeSet::new();
        }
        let Metadata { namespace, labels, .. } = &self.metadata;
        let covering: Vec<_> =
            budgets.iter().filter(|b| b.namespace == *namespace && b.selector.matches(labels)).collect();
        match covering[..] {
            [only] if only.has_room || (!self.is_ready() && only.lets_unready_go) => BTreeSet::new(),
            _ => covering.iter().map(|budget| budget.name.clone()).collect(),
        }
    }
}

struct Budget {
    namespace: String,
    name: String,
    selector: Selector,
    has_room: bool,
    lets_unready_go: bool,
}

impl Budget {
    /// `None` for one that selects no pod.
    fn new(budget: PodDisruptionBudget) -> Option<Self> {
        let (metadata, spec, status) = (budget.metadata, budget.spec?, budget.status.unwrap_or_default());

        let (healthy, needed) = (status.current_healthy, status.desired_healthy);
        Some(Self {
            selector: spec.selector?.try_into().ok()?,
            has_room: status.disruptions_allowed > 0 && status.observed_generation >= metadata.generation,
            lets_unready_go: spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
                || (needed > 0 && healthy >= needed),
            namespace: metadata.namespace?,
            name: metadata.name?,
        })
    }
}
