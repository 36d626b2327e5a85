"""A Deployment with a PodDisruptionBudget, and the worst that happened to it and to its group's nodes."""

import time

from harness.group import PIN, Group
from harness.kube import Object
from sandbox.kube.client import is_ready

CONTAINER = {"name": "app", "image": "app", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}


def serves(pod: Object) -> bool:
    return is_ready(pod) and "deletionTimestamp" not in pod["metadata"]


class Workload:
    def __init__(self, group: Group, name: str, namespace: str, replicas: int) -> None:
        self.group, self.name, self.namespace, self.replicas = group, name, namespace, replicas
        self.least_ready_pods = 0
        """Since `watch`."""
        self._since = 0.0
        self._kube = group.cluster.kube
        self._serving: set[str] = set()
        group.cluster.target.pods().listen(self._pod_changed)

    def create(self, min_available: int, labels: Object, annotations: Object, pod_spec: Object) -> None:
        spec: Object = {"containers": [CONTAINER]}
        selector = {"matchLabels": {"app": self.name}}
        group_spec = self.group.get()["spec"]
        if self.group.kind == "FargateProfile":
            labels = {**group_spec["selectors"][0].get("labels", {}), **labels}
        else:
            spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
            spec["nodeSelector"] = {PIN: self.group.name}
            spec["tolerations"] = [{"key": each["key"], "operator": "Exists"} for each in group_spec.get("taints", [])]
            spec["topologySpreadConstraints"] = [{**spread, "labelSelector": selector}]
        metadata = {"name": self.name, "namespace": self.namespace}
        pod = {
            "metadata": {"labels": {"app": self.name, **labels}, "annotations": annotations},
            "spec": {**spec, **pod_spec},
        }
        deployment = {"replicas": self.replicas, "selector": selector, "template": pod}
        budget = {"minAvailable": min_available, "selector": selector}
        self._kube.apply({"kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget})
        self._kube.apply({"kind": "Deployment", "metadata": metadata, "spec": deployment})

    def pods(self) -> list[Object]:
        return self._kube.items("Pod", self.namespace, labelSelector=f"app={self.name}")

    def wait_ready(self) -> None:
        __tracebackhide__ = True
        self.group.until(f"{self.replicas} Ready pods of {self.name}", lambda: len(self._serving) == self.replicas)

    def watch(self) -> None:
        """Starts both records afresh."""
        self._since, self.least_ready_pods = time.time(), len(self._serving)

    @property
    def least_ready_nodes(self) -> int:
        """The fewest Ready, schedulable nodes that the group had at any moment since `watch`."""
        serving: dict[str, bool] = {}
        counts = [0]
        for event in self.group.node_events():
            if event["type"] == "node":
                serving[event["node"]] = event["ready"] and not event["unschedulable"]
                counts = [*(counts if event["time"] > self._since else []), sum(serving.values())]
        return min(counts)

    def set_budget(self, min_available: int) -> None:
        body = {"spec": {"minAvailable": min_available}}
        self._kube.patch("PodDisruptionBudget", self.name, self.namespace, body=body)

    def delete(self) -> None:
        for kind in ("PodDisruptionBudget", "Deployment"):
            self._kube.delete(kind, self.name, self.namespace)

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        metadata = (new or old or {})["metadata"]
        if metadata["namespace"] == self.namespace and metadata.get("labels", {}).get("app") == self.name:
            (self._serving.add if new and serves(new) else self._serving.discard)(metadata["name"])
            self.least_ready_pods = min(self.least_ready_pods, len(self._serving))
