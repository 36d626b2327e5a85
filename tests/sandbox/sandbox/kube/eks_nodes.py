"""What EKS does to the nodes of a managed group: it edits them, and drains them."""

import logging

from sandbox.kube import node_object, pods
from sandbox.kube.client import MERGE_PATCH, ApiError, Object, key_of, tolerating
from sandbox.kube.host import Host
from sandbox.kube.view import NODES, View
from sandbox.ports import NodeEdit, Removal

log = logging.getLogger(__name__)


class EksNodes:
    def __init__(self, view: View) -> None:
        self._view = view

    def apply_edits(self, host: Host) -> None:
        if host.edits:
            self._view.queue.add(self._apply_edits, host)

    def drain(self, host: Host, removal: Removal) -> tuple[str, ...]:
        remaining = tuple(key_of(pod) for pod in self._view.pods_on(host.node_name) if pods.is_drained(pod))
        if remaining:
            self._view.queue.add(self._remove_pods, host, removal)
        return remaining

    def _apply_edits(self, host: Host) -> None:
        with tolerating(404):
            while host.edits and host.health and not host.ended:
                self._edit(host.node_name, host.edits[0])
                host.edits.popleft()

    def _edit(self, name: str, edit: NodeEdit) -> None:
        patch: Object = {"metadata": {"labels": {**dict.fromkeys(edit.remove_labels), **edit.set_labels}}, "spec": {}}
        if edit.unschedulable is not None:
            patch["spec"]["unschedulable"] = edit.unschedulable
        if edit.set_taints or edit.remove_taints:
            node = self._view.eks.get(f"{NODES}/{name}")
            gone = {(taint.key, taint.effect) for taint in (*edit.set_taints, *edit.remove_taints)}
            kept = [taint for taint in node["spec"].get("taints", []) if (taint["key"], taint["effect"]) not in gone]
            patch["spec"]["taints"] = [*kept, *map(node_object.taint_object, edit.set_taints)]
            patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"]
        try:
            self._view.eks.call("PATCH", f"{NODES}/{name}", patch, MERGE_PATCH)
        except ApiError as error:
            if error.status != 422:
                raise
            log.info("the API server refuses EKS's edit of %s: %s", name, error)

    def _remove_pods(self, host: Host, removal: Removal) -> None:
        running = [
            pod for pod in self._view.pods_on(host.node_name) if pods.is_drained(pod) and not pods.is_ending(pod)
        ]
        if removal is Removal.DELETE and running:
            who = {"instanceID": host.machine.instance_id, "node": host.node_name}
            self._view.record("pods-deleted", **who, pods=sorted(map(key_of, running)))
        for pod in running:
            (pods.evict if removal is Removal.EVICT else pods.delete)(self._view.eks, pod)
