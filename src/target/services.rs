//! Which nodes a load balancer may send to.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::TargetError;
use super::api::{Api, Query};
use crate::api::Labels;

const TARGET_TYPE: &str = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type";
const NODE_LABELS: &str = "service.beta.kubernetes.io/aws-load-balancer-target-node-labels";
const BALANCER_TYPE: &str = "service.beta.kubernetes.io/aws-load-balancer-type";

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireService {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    r#type: String,
}

impl WireService {
    /// An Ingress or a TargetGroupBinding reaches instances through a Service of type `NodePort`.
    fn sends_to_nodes(&self) -> bool {
        let is = |key: &str, value: &str| self.metadata.annotations.get(key).is_some_and(|given| given == value);
        let targets_pods = is(TARGET_TYPE, "ip") || is(BALANCER_TYPE, "nlb-ip");
        self.spec.r#type == "NodePort" || (self.spec.r#type == "LoadBalancer" && !targets_pods)
    }

    /// A term with no value is left out, which selects more nodes.
    fn node_selector(&self) -> Labels {
        let terms = self.metadata.annotations.get(NODE_LABELS).filter(|_| self.spec.r#type == "LoadBalancer");
        let pairs = terms.into_iter().flat_map(|terms| terms.split(',')).filter_map(|term| term.split_once('='));
        pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect()
    }
}

/// The labels that each load balancer asks of its nodes.
pub(super) async fn node_selectors(api: &Api) -> Result<BTreeSet<Labels>, TargetError> {
    let mut selectors = BTreeSet::new();
    let keep = |service: WireService| selectors.extend(service.sends_to_nodes().then(|| service.node_selector()));
    api.scan(&Query { noun: "Services", path: "/api/v1/services", ..Query::default() }, keep).await?;
    Ok(selectors)
}
