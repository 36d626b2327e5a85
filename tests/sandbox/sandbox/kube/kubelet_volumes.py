"""The part of every kubelet that mounts and unmounts volumes, and lists them in its Node's `volumesInUse`."""

import time
from collections import defaultdict

from sandbox.kube import pods
from sandbox.kube.client import MERGE_PATCH, Object, tolerating
from sandbox.kube.settings import seconds
from sandbox.kube.view import NODES, View

UNMOUNT_SECONDS = 1


def volumes_of(view: View, pod: Object) -> dict[str, Object] | None:
    """Its CSI volumes, by the names that a Node's status has for them. None while a claim is not bound."""
    found = {}
    for name in pods.claims_of(pod):
        claim = view.claims.get(f"{pod['metadata']['namespace']}/{name}")
        volume = view.volumes.get(claim["spec"].get("volumeName", "")) if claim else None
        if volume is None:
            return None
        if csi := volume["spec"].get("csi"):
            found[f"kubernetes.io/csi/{csi['driver']}^{csi['volumeHandle']}"] = volume
    return found


class KubeletVolumes:
    def __init__(self, view: View) -> None:
        self._view = view
        self._mounted: defaultdict[str, dict[str, Object]] = defaultdict(dict)
        """By node."""
        self._unused_since: dict[tuple[str, str], float] = {}
        view.pods.listen(self._pod_changed)

    def mount(self, pod: Object) -> bool:
        """Says whether the pod has all its volumes. They are in use from before they are attached."""
        name, volumes = pod["spec"]["nodeName"], volumes_of(self._view, pod)
        if not volumes:
            return volumes is not None
        if not volumes.keys() <= self._mounted[name].keys():
            self._report(name, self._mounted[name] | volumes)
        status = (self._view.nodes.get(name) or {}).get("status", {})
        return volumes.keys() <= {each["name"] for each in status.get("volumesAttached", [])}

    def refresh(self, node_name: str) -> None:
        if self._mounted.get(node_name):
            self._view.queue.add(self._unmount_unused, node_name)

    def forget(self, node_name: str) -> None:
        self._mounted.pop(node_name, None)

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        if old and pods.claims_of(old) and (new is None or pods.is_finished(new)):
            self._view.queue.add(self._unmount_unused, old["spec"].get("nodeName", ""))

    def _unmount_unused(self, name: str) -> None:
        if name not in self._view.live_nodes:
            return
        running = [pod for pod in self._view.pods_on(name) if not pods.is_finished(pod)]
        needed = {volume for pod in running for volume in volumes_of(self._view, pod) or {}}
        kept, now = {}, time.monotonic()
        for key, volume in self._mounted[name].items():
            if key in needed:
                self._unused_since.pop((name, key), None)
                kept[key] = volume
                continue
            takes = seconds(volume, "unmount-seconds", UNMOUNT_SECONDS)
            wait = self._unused_since.setdefault((name, key), now) + takes - now
            if wait > 0:
                kept[key] = volume
                self._view.queue.add(self._unmount_unused, name, delay=wait)
        if kept != self._mounted[name]:
            self._report(name, kept)

    def _report(self, name: str, mounted: dict[str, Object]) -> None:
        with tolerating(404):
            status = {"status": {"volumesInUse": sorted(mounted)}}
            self._view.kubelet.call("PATCH", f"{NODES}/{name}/status", status, MERGE_PATCH)
        for key in self._mounted[name].keys() - mounted.keys():
            self._unused_since.pop((name, key), None)
        self._mounted[name] = mounted
