//! Events in the target cluster, which tell the owners of a pod why it was moved.

use jiff::Timestamp;
use kube::api::PostParams;
use kube::core::Request;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::TargetError;
use super::api::Api;
use crate::model::{PodId, TargetStep};

const COMPONENT: &str = "drover";
/// Where Kubernetes keeps the Events of objects that have no namespace.
const NODE_NAMESPACE: &str = "default";

pub(super) async fn publish(api: &Api, step: &TargetStep, cause: &str) -> Result<(), TargetError> {
    let (object, kind, reason, what) = match step {
        TargetStep::PatchNode(patch) if patch.begins_drain => {
            // The kubelet too gives a Node's name as its uid, and `kubectl describe` looks for that.
            let node = json!({"apiVersion": "v1", "kind": "Node", "name": patch.name, "uid": patch.name});
            (node, "Normal", "Draining", "drover is draining this node")
        }
        TargetStep::Evict(pod) => (reference(pod), "Normal", "Evicted", "drover evicted this pod"),
        TargetStep::DeletePod(pod) => {
            (reference(pod), "Warning", "DrainForced", "drover deleted this pod after drainTimeout")
        }
        TargetStep::Restart { pod, .. } => {
            (reference(pod), "Normal", "Restarted", "drover restarted the Deployment of this pod")
        }
        TargetStep::PatchNode(_) | TargetStep::WriteAwsAuth(_) => return Ok(()),
    };
    let path = format!("/api/v1/namespaces/{}/events", object["namespace"].as_str().unwrap_or(NODE_NAMESPACE));
    let now = format!("{:.0}", Timestamp::now());
    let event = json!({
        "metadata": {"generateName": "drover-"},
        "involvedObject": object,
        "type": kind,
        "reason": reason,
        "message": format!("{what}, because {cause}"),
        "source": {"component": COMPONENT},
        "reportingComponent": COMPONENT,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let action = "create an Event";
    let request = Request::new(path).create(&PostParams::default(), event.to_string().into_bytes());
    let reply = api.answer::<IgnoredAny>(action, request).await?;
    reply.map(drop).map_err(|status| TargetError::from_status(action, &status))
}

fn reference(PodId { namespace, name, uid }: &PodId) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": uid})
}
