"""The cloud controller, which initialises the Node of a new instance and deletes that of an ended one."""

from sandbox.kube import nodes, pods
from sandbox.kube.client import key_of, tolerating
from sandbox.kube.host import Host
from sandbox.kube.kubelet_pods import KubeletPods
from sandbox.kube.node_object import UNINITIALIZED
from sandbox.kube.view import NODES, View


class CloudController:
    def __init__(self, view: View, kubelet_pods: KubeletPods) -> None:
        self._view = view
        self._pods = kubelet_pods

    def initialize(self, host: Host) -> None:
        if not host.machine.image.stays_uninitialized:
            self._view.queue.add(nodes.lift_taint, self._view.eks, host.node_name, UNINITIALIZED.key)

    def remove(self, host: Host) -> None:
        self._view.queue.add(self._remove, host)

    def _remove(self, host: Host) -> None:
        if host.health:
            name = host.node_name
            left = self._view.eks.get(f"/api/v1/pods?fieldSelector=spec.nodeName={name}")["items"]
            with tolerating(404):
                self._view.eks.call("DELETE", f"{NODES}/{name}")
            if lost := sorted(key_of(pod) for pod in left if pods.is_drained(pod)):
                self._view.record("ended-with-pods", instanceID=host.machine.instance_id, node=name, pods=lost)
            host.health = None
            self._pods.remove_node(name)
        self._view.hosts.pop(host.machine.instance_id, None)
