"""The part of every kubelet that starts and ends pods. No container runs."""

import ipaddress
import itertools
import math
import time

from sandbox.kube import pod_status, pods
from sandbox.kube.client import STRATEGIC_PATCH, Object, is_ready, key_of, timestamp, tolerating
from sandbox.kube.kubelet_volumes import KubeletVolumes
from sandbox.kube.pod_status import State
from sandbox.kube.view import View
from sandbox.ports import Image

FIRST_ADDRESS = ipaddress.ip_address("100.64.0.1")
SECONDS_BETWEEN_MOUNTS = 0.2


class KubeletPods:
    def __init__(self, view: View) -> None:
        self._view = view
        self._volumes = KubeletVolumes(view)
        self._removed_nodes: set[str] = set()
        self._images: dict[str, Image | None] = {}
        self._started: dict[str, float] = {}
        self._told_to_stop: dict[str, float] = {}
        self._addresses = itertools.count()
        view.pods.listen(self._changed)

    def set_node_live(self, name: str, live: bool, image: Image | None = None) -> None:
        self._removed_nodes.discard(name)
        self._images[name] = image
        (self._view.live_nodes.add if live else self._view.live_nodes.discard)(name)
        self._volumes.refresh(name)
        for pod in self._view.pods_on(name):
            self._view.queue.add(self._sync, key_of(pod))

    def remove_node(self, name: str) -> None:
        """Its pods go at once, where the pod garbage collector would take a minute."""
        self.set_node_live(name, False)
        self._removed_nodes.add(name)
        self._volumes.forget(name)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if new and new["spec"].get("nodeName"):
            self._view.queue.add(self._sync, key_of(new))
        if old and not new:
            self._started.pop(old["metadata"]["uid"], None)
            self._told_to_stop.pop(old["metadata"]["uid"], None)
            if pods.is_mirror(old):
                self._view.queue.add(lambda: self._restore_mirror(old))

    def _sync(self, key: str) -> None:
        pod = self._view.pods.get(key)
        if pod is None:
            return
        node_name = pod["spec"].get("nodeName")
        if node_name in self._removed_nodes:
            self._end(pod, State("Failed"))
        elif node_name not in self._view.live_nodes:
            if is_ready(pod):
                self._patch_status(pod, {"conditions": [pod_status.condition(pod, "Ready", False, timestamp())]})
        elif pods.is_ending(pod):
            self._stop(pod)
        elif not pods.is_finished(pod):
            self._run(pod, self._images[node_name])

    def _run(self, pod: Object, image: Image | None) -> None:
        if pod["metadata"]["uid"] not in self._started and not self._volumes.mount(pod):
            self._view.queue.add(self._sync, key_of(pod), delay=SECONDS_BETWEEN_MOUNTS)
            return
        state, lasts = pod_status.state_at(pod, image, _age(self._started, pod))
        if state.phase != "Pending" and state != pod_status.reported(pod):
            self._report(pod, state)
        if lasts < math.inf:
            self._view.queue.add(self._sync, key_of(pod), delay=lasts)

    def _stop(self, pod: Object) -> None:
        wait = pod_status.seconds_to_stop(pod) - _age(self._told_to_stop, pod)
        if wait > 0:
            self._view.queue.add(self._sync, key_of(pod), delay=wait)
        else:
            self._end(pod, pod_status.stopped(pod))

    def _end(self, pod: Object, last_state: State) -> None:
        # Only a pod with a finalizer stays for long enough to be read.
        if pod["metadata"].get("finalizers") and not pods.is_finished(pod):
            self._report(pod, last_state)
        pods.delete(self._view.kubelet, pod, grace_seconds=0)

    def _report(self, pod: Object, state: State) -> None:
        address = str(FIRST_ADDRESS + next(self._addresses))
        self._patch_status(pod, pod_status.status_of(pod, state, address, timestamp()))

    def _patch_status(self, pod: Object, status: Object) -> None:
        # On a conflict, the newer version is on its way through the watch.
        patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
        with tolerating(404, 409):
            self._view.kubelet.call("PATCH", f"{pods.path_of(pod)}/status", patch, STRATEGIC_PATCH)

    def _restore_mirror(self, pod: Object) -> None:
        """A static pod is a file on its node, so its mirror comes back unless the node or the namespace is going."""
        if pod["spec"]["nodeName"] in self._view.live_nodes:
            kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
            metadata = {name: value for name, value in pod["metadata"].items() if name in kept}
            with tolerating(403, 404, 409):
                self._view.kubelet.call(
                    "POST", pods.path_of(pod).rpartition("/")[0], {"metadata": metadata, "spec": pod["spec"]}
                )


def _age(first_seen: dict[str, float], pod: Object) -> float:
    now = time.monotonic()
    return now - first_seen.setdefault(pod["metadata"]["uid"], now)
