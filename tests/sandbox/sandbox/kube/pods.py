"""The part of every kubelet that starts and ends pods. No container runs."""

import ipaddress
import itertools
import time

from sandbox.kube.client import STRATEGIC_PATCH, Client, Object, is_ready, key_of, timestamp, tolerating
from sandbox.kube.view import View

MIRROR = "kubernetes.io/config.mirror"
START_SECONDS = "sandbox.drover.dev/start-seconds"
STOP_SECONDS = "sandbox.drover.dev/stop-seconds"
A_MOMENT = 0.2
FIRST_ADDRESS = ipaddress.ip_address("100.64.0.1")


def path_of(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def is_ending(pod: Object) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def is_finished(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def is_daemon(pod: Object) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", []))


def is_mirror(pod: Object) -> bool:
    return MIRROR in pod["metadata"].get("annotations", {})


def is_drained(pod: Object) -> bool:
    """Whether this is a pod that has to leave before its node may."""
    return not (is_daemon(pod) or is_mirror(pod) or is_finished(pod))


def evict(client: Client, pod: Object) -> None:
    """A budget refuses with 429, and two budgets on one pod with 500."""
    metadata = {name: pod["metadata"][name] for name in ("name", "namespace")}
    with tolerating(403, 404, 429, 500):
        client.call(
            "POST", f"{path_of(pod)}/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        )


def delete(client: Client, pod: Object, grace_seconds: int | None = None) -> None:
    options = {"preconditions": {"uid": pod["metadata"]["uid"]}, "gracePeriodSeconds": grace_seconds}
    with tolerating(404, 409):
        client.call("DELETE", path_of(pod), options)


class Pods:
    def __init__(self, view: View) -> None:
        self._view = view
        self._removed_nodes: set[str] = set()
        self._since: dict[tuple[str, str], float] = {}
        self._addresses = itertools.count()
        view.pods.listen(self._changed)

    def set_node_live(self, name: str, live: bool) -> None:
        self._removed_nodes.discard(name)
        (self._view.live_nodes.add if live else self._view.live_nodes.discard)(name)
        for pod in self._view.pods_on(name):
            self._view.queue.add(self._sync, key_of(pod))

    def remove_node(self, name: str) -> None:
        """Its pods go at once, where the pod garbage collector would take a minute."""
        self.set_node_live(name, False)
        self._removed_nodes.add(name)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if new and new["spec"].get("nodeName"):
            self._view.queue.add(self._sync, key_of(new))
        if old and not new:
            for annotation in (START_SECONDS, STOP_SECONDS):
                self._since.pop((old["metadata"]["uid"], annotation), None)
            if is_mirror(old):
                self._view.queue.add(lambda: self._restore_mirror(old))

    def _sync(self, key: str) -> None:
        pod = self._view.pods.get(key)
        if pod is None:
            return
        node_name = pod["spec"].get("nodeName")
        if node_name in self._removed_nodes:
            delete(self._view.kubelet, pod, grace_seconds=0)
        elif node_name not in self._view.live_nodes:
            if is_ready(pod):
                self._report(pod, {"conditions": [_condition("Ready", "False")]})
        elif is_ending(pod):
            if self._has_waited(pod, STOP_SECONDS, pod["metadata"].get("deletionGracePeriodSeconds", 0)):
                self._end(pod)
        elif not is_ready(pod) and not is_finished(pod) and self._has_waited(pod, START_SECONDS, float("inf")):
            self._report(pod, self._running_status(pod))

    def _has_waited(self, pod: Object, annotation: str, at_most: float) -> bool:
        given = pod["metadata"].get("annotations", {}).get(annotation, "")
        seconds = min(int(given) if given.isdecimal() else A_MOMENT, at_most)
        wait = (
            self._since.setdefault((pod["metadata"]["uid"], annotation), time.monotonic()) + seconds - time.monotonic()
        )
        if wait > 0:
            self._view.queue.add(self._sync, key_of(pod), delay=wait)
        return wait <= 0

    def _end(self, pod: Object) -> None:
        if pod["metadata"].get("finalizers") and not is_finished(pod):
            self._report(pod, {"phase": "Succeeded", "conditions": [_condition("Ready", "False")]})
        delete(self._view.kubelet, pod, grace_seconds=0)

    def _running_status(self, pod: Object) -> Object:
        started = pod["status"].get("startTime") or timestamp()
        container = {"ready": True, "started": True, "restartCount": 0, "state": {"running": {"startedAt": started}}}
        return {
            "phase": "Running",
            "startTime": started,
            "podIP": pod["status"].get("podIP") or str(FIRST_ADDRESS + next(self._addresses)),
            "conditions": [_condition(kind, "True") for kind in ("Initialized", "ContainersReady", "Ready")],
            "containerStatuses": [
                {"name": spec["name"], "image": spec["image"], "imageID": spec["image"], **container}
                for spec in pod["spec"]["containers"]
            ],
        }

    def _report(self, pod: Object, status: Object) -> None:
        # On a conflict, the newer version is on its way through the watch.
        patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
        with tolerating(404, 409):
            self._view.kubelet.call("PATCH", f"{path_of(pod)}/status", patch, STRATEGIC_PATCH)

    def _restore_mirror(self, pod: Object) -> None:
        """A static pod is a file on its node, so its mirror comes back unless the node or the namespace is going."""
        if pod["spec"]["nodeName"] in self._view.live_nodes:
            kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
            metadata = {name: value for name, value in pod["metadata"].items() if name in kept}
            with tolerating(403, 404, 409):
                self._view.kubelet.call(
                    "POST", path_of(pod).rpartition("/")[0], {"metadata": metadata, "spec": pod["spec"]}
                )


def _condition(kind: str, status: str) -> Object:
    return {"type": kind, "status": status, "lastTransitionTime": timestamp()}
