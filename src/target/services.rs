//! Whether a load balancer may send to the cluster's nodes.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::TargetError;
use super::api::{Api, Query};

const TARGET_TYPE: &str = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type";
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
}

pub(super) async fn any_sends_to_nodes(api: &Api) -> Result<bool, TargetError> {
    let mut found = false;
    let query = Query { noun: "Services", path: "/api/v1/services", ..Query::default() };
    api.scan(&query, |service: WireService| found |= service.sends_to_nodes()).await?;
    Ok(found)
}
