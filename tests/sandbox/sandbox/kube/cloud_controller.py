"""The cloud controller, which initialises the Node of a new instance and deletes that of an ended one."""

from sandbox.kube import nodes, pods
from sandbox.kube.client import Object, key_of, tolerating
from sandbox.kube.host import Host
from sandbox.kube.kubelet_pods import KubeletPods
from sandbox.kube.kubelet_volumes import volumes_of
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
            volumes = self._volumes_left(name, left)
            with tolerating(404):
                self._view.eks.call("DELETE", f"{NODES}/{name}")
            if lost := sorted(key_of(pod) for pod in left if pods.is_drained(pod)):
                self._view.record("ended-with-pods", instanceID=host.machine.instance_id, node=name, pods=lost)
            if volumes:
                self._view.record("ended-with-volumes", instanceID=host.machine.instance_id, node=name, volumes=volumes)
            host.health = None
            self._pods.remove_node(name)
        self._view.hosts.pop(host.machine.instance_id, None)

    def _volumes_left(self, name: str, left: list[Object]) -> list[str]:
        """The PersistentVolumes that are still attached, less those of the pods that a drain leaves."""
        attachments = [each["spec"] for each in self._view.attachments.all() if each["spec"]["nodeName"] == name]
        attached = {each["source"]["persistentVolumeName"] for each in attachments}
        for pod in left:
            if pods.is_daemon(pod) or pods.is_mirror(pod):
                attached -= {key_of(volume) for volume in (volumes_of(self._view, pod) or {}).values()}
        return sorted(attached)
