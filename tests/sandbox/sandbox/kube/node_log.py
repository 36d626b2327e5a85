"""Puts each change in a Node's existence, readiness, cordon or exclusion from load balancers on the timeline."""

from sandbox.kube import node_object, nodes
from sandbox.kube.client import Object, is_ready
from sandbox.kube.view import View


def record_change(view: View, old: Object | None, new: Object | None) -> None:
    node = new or old
    if node and _state(old) != _state(new):
        view.record(
            "node",
            node=node["metadata"]["name"],
            instanceID=node_object.instance_id_of(node),
            **_state(new),
            version=int(node["metadata"]["resourceVersion"]),
            labels=node["metadata"].get("labels", {}),
            taints=node["spec"].get("taints", []),
        )


def _state(node: Object | None) -> dict[str, bool]:
    return {
        "exists": node is not None,
        "ready": node is not None and is_ready(node),
        "unschedulable": node is not None and nodes.is_cordoned(node),
        "excluded": node is not None and nodes.is_excluded(node),
    }
