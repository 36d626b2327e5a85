"""Reading and editing Nodes, for any actor."""

from collections.abc import Mapping

from sandbox.kube.client import MERGE_PATCH, Client, Object, tolerating
from sandbox.kube.view import NODES

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


def is_cordoned(node: Object) -> bool:
    return bool(node["spec"].get("unschedulable"))


def is_excluded(node: Object) -> bool:
    return EXCLUDED in node["metadata"].get("labels", {})


def has_labels(node: Object, labels: Mapping[str, str]) -> bool:
    return bool(labels.items() <= node["metadata"].get("labels", {}).items())


def lift_taint(client: Client, name: str, key: str) -> None:
    with tolerating(404):
        node = client.get(f"{NODES}/{name}")
        taints = node["spec"].get("taints", [])
        kept = [taint for taint in taints if taint["key"] != key]
        if kept != taints:
            patch = {"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": kept}}
            client.call("PATCH", f"{NODES}/{name}", patch, MERGE_PATCH)
