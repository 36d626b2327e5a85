mod connect;
mod pods;
mod server;
mod watch;
mod workloads;
mod write;

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::{Value, json};

use super::Change;
use crate::model::NodeKey;

const NODES: &str = "/api/v1/nodes";
const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

fn keys(instance_ids: &[&str]) -> Vec<NodeKey> {
    instance_ids.iter().map(|id| NodeKey { instance_id: (*id).to_owned(), ..NodeKey::default() }).collect()
}

fn set(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

/// Node `node-N` of instance `i-N`, with what a real one carries beside the fields that drover reads.
fn node(number: usize) -> Value {
    let labels: serde_json::Map<_, _> =
        (0..24).map(|i| (format!("topology.kubernetes.io/label-{i}"), json!("us-east-1a-value"))).collect();
    let image = json!({"names": [format!("registry.example/team/app@sha256:{:064}", 7)], "sizeBytes": 1});
    json!({
        "metadata": {
            "name": format!("node-{number}"),
            "resourceVersion": "1",
            "creationTimestamp": "2026-01-01T00:00:00Z",
            "labels": labels,
            "annotations": {"drover.dev/labels": "a", "node.alpha.kubernetes.io/ttl": "0"},
            "managedFields": [{"manager": "kubelet", "fieldsV1": {"f:status": {}}}],
        },
        "spec": {"providerID": format!("aws:///us-east-1a/i-{number}")},
        "status": {
            "conditions": [{
                "type": "Ready",
                "status": "True",
                "lastHeartbeatTime": "2026-01-01T00:05:00Z",
                "lastTransitionTime": "2026-01-01T00:01:00Z",
            }],
            "images": vec![image; 30],
        },
    })
}

fn aws_auth(version: &str) -> Value {
    json!({"metadata": {"name": "aws-auth", "resourceVersion": version}, "data": {"mapRoles": "[]"}})
}

async fn next(changes: &mut BoxStream<'static, Change>) -> Change {
    tokio::time::timeout(Duration::from_secs(30), changes.next()).await.expect("no change came").unwrap()
}
