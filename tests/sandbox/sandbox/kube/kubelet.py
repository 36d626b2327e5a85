"""The part of every instance's kubelet that registers its Node and reports its health."""

import logging
import time
from collections.abc import Callable

from sandbox.kube import node_object
from sandbox.kube.client import STRATEGIC_PATCH, ApiError, tolerating
from sandbox.kube.host import Host
from sandbox.kube.kubelet_pods import KubeletPods
from sandbox.kube.node_object import Health
from sandbox.kube.view import NODES, View

log = logging.getLogger(__name__)

SECONDS_UNTIL: dict[Health, float] = {"ready": 0.3, "lost": 2.0}


class Kubelets:
    def __init__(self, view: View, pods: KubeletPods, on_registered: Callable[[Host], None]) -> None:
        self._view = view
        self._pods = pods
        self._on_registered = on_registered

    def refresh(self, host: Host) -> None:
        self._view.queue.add(self._sync, host)

    def access_changed(self, cause: str, writer: str | None) -> None:
        """Runs for every change, on the thread that saw it, so that even a brief loss of a mapping is recorded."""
        cluster, aws_auth = self._view.cluster, self._view.aws_auth
        for host in list(self._view.hosts.values()):
            refusal = host.role_refusal(cluster, aws_auth)
            if refusal and host.mapped and host.health and not host.ended:
                who = {"instanceID": host.machine.instance_id, "node": host.node_name, "role": host.machine.role_arn}
                self._view.record("unmapped", **who, cause=cause, manager=writer)
            host.mapped = refusal is None
            if refusal or host.problem:
                self.refresh(host)

    def _sync(self, host: Host) -> None:
        if host.ended:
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
        if host.health is not None:
            # A kubelet registers only once, so a Node that someone deleted stays away.
            with tolerating(404):
                self._move_towards(host, "lost" if problem else "ready")

    def _register(self, host: Host) -> str | None:
        try:
            with tolerating(409):
                self._view.kubelet.call("POST", NODES, node_object.ec2_node(host.node_name, host.machine, host.join))
        except ApiError as error:
            if error.status != 422:
                raise
            return f"the API server refuses its Node: {error}"
        host.health = "starting"
        self._on_registered(host)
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
        self._pods.set_node_live(host.node_name, health == "ready", host.machine.image)
