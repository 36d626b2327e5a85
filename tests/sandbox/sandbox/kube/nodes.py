"""The kubelets of EC2 instances, the cloud controller that removes their Nodes, and EKS's acts on them."""

import logging
import time

from sandbox.kube import node_object, pods
from sandbox.kube.client import MERGE_PATCH, STRATEGIC_PATCH, ApiError, Object, is_ready, key_of, tolerating
from sandbox.kube.host import Host
from sandbox.kube.node_object import Health
from sandbox.kube.view import NODES, View
from sandbox.ports import NodeEdit, Removal

log = logging.getLogger(__name__)

SECONDS_UNTIL: dict[Health, float] = {"ready": 0.3, "lost": 2.0}


class Nodes:
    def __init__(self, view: View, kubelets: pods.Pods) -> None:
        self._view = view
        self._pods = kubelets
        self._hosts: set[Host] = set()
        view.nodes.listen(self._record_change)

    def refresh(self, host: Host) -> None:
        self._hosts.add(host)
        self._view.queue.add(self._sync, host)

    def access_changed(self, cause: str, writer: str | None) -> None:
        """Runs for every change, on the thread that saw it, so that even a brief loss of a mapping is recorded."""
        cluster, aws_auth = self._view.cluster, self._view.aws_auth
        for host in list(self._hosts):
            refusal = host.role_refusal(cluster, aws_auth)
            if refusal and host.mapped and host.health and not host.ended:
                who = {"instanceID": host.machine.instance_id, "node": host.node_name, "role": host.machine.role_arn}
                self._view.record("unmapped", **who, cause=cause, manager=writer)
            host.mapped = refusal is None
            if refusal or host.problem:
                self._view.queue.add(self._sync, host)

    def drain(self, host: Host, removal: Removal) -> tuple[str, ...]:
        remaining = tuple(key_of(pod) for pod in self._view.pods_on(host.node_name) if pods.is_drained(pod))
        if remaining:
            self._view.queue.add(self._remove_pods, host, removal)
        return remaining

    def _sync(self, host: Host) -> None:
        if host.ended:
            self._remove(host)
            return
        cluster = self._view.cluster
        role_refusal = host.role_refusal(cluster, self._view.aws_auth)
        problem = host.network_refusal(cluster) or role_refusal
        if host.health is None:
            host.mapped = role_refusal is None
            problem = problem or host.registration_refusal(cluster) or self._register(host)
        if problem and problem != host.problem:
            log.info("%s is not a working node: %s", host.machine.instance_id, problem)
        host.problem = problem
        if host.health is None:
            return
        try:
            self._move_towards(host, "lost" if problem else "ready")
            while host.edits:
                self._edit(host.node_name, host.edits[0])
                host.edits.popleft()
        except ApiError as error:
            # A kubelet registers only once, so a Node that someone deleted stays away.
            if error.status != 404:
                raise

    def _register(self, host: Host) -> str | None:
        try:
            with tolerating(409):
                self._view.kubelet.call("POST", NODES, node_object.ec2_node(host.node_name, host.machine, host.join))
        except ApiError as error:
            if error.status != 422:
                raise
            return f"the API server refuses its Node: {error}"
        host.health = "starting"
        return None

    def _move_towards(self, host: Host, health: Health) -> None:
        if host.health == health:
            host.change_due = None
            return
        host.change_due = host.change_due or time.monotonic() + SECONDS_UNTIL[health]
        if (wait := host.change_due - time.monotonic()) > 0:
            self._view.queue.add(self._sync, host, delay=wait)
            return
        status = {"status": {"conditions": node_object.conditions(health)}}
        self._view.kubelet.call("PATCH", f"{NODES}/{host.node_name}/status", status, STRATEGIC_PATCH)
        host.health, host.change_due = health, None
        self._pods.set_node_live(host.node_name, health == "ready")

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

    def _remove(self, host: Host) -> None:
        if host in self._hosts and host.health:
            name = host.node_name
            left = self._view.eks.get(f"/api/v1/pods?fieldSelector=spec.nodeName={name}")["items"]
            with tolerating(404):
                self._view.eks.call("DELETE", f"{NODES}/{name}")
            if lost := sorted(key_of(pod) for pod in left if pods.is_drained(pod)):
                self._view.record("ended-with-pods", instanceID=host.machine.instance_id, node=name, pods=lost)
            host.health = None
            self._pods.remove_node(name)
        self._hosts.discard(host)

    def _record_change(self, old: Object | None, new: Object | None) -> None:
        node = new or old
        if node and _state(old) != _state(new):
            self._view.record(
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
        "unschedulable": node is not None and node["spec"].get("unschedulable", False),
    }
