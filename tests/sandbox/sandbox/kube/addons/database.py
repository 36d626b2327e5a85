"""The operator of a database, which guards and moves its primary as CloudNativePG does."""

from dataclasses import asdict, dataclass

from sandbox.kube import nodes, pods
from sandbox.kube.client import MERGE_PATCH, Object, is_ready, key_of, tolerating
from sandbox.kube.view import View

API_VERSION = "sandbox.drover.dev/v1"
APP = "app"
ROLE = "role"
CRD: Object = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "databases.sandbox.drover.dev"},
    "spec": {
        "group": "sandbox.drover.dev",
        "scope": "Namespaced",
        "names": {"kind": "Database", "plural": "databases"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


@dataclass
class Status:
    primary: str
    switchovers: int = 0
    failovers: int = 0
    """How often the primary was lost before it had handed over."""


class DatabaseOperator:
    def __init__(self, view: View) -> None:
        self._view = view
        self._statuses: dict[str, Status] = {}
        """By uid. The cache of the objects lags behind."""
        view.on_change(view.databases, self._sync)
        view.pods.listen(self._pod_changed)
        view.nodes.listen(self._node_changed)

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        metadata = (new or old or {})["metadata"]
        for owner in metadata.get("ownerReferences", []):
            if owner["apiVersion"] == API_VERSION:
                self._view.queue.add(self._sync, f"{metadata['namespace']}/{owner['name']}")

    def _node_changed(self, old: Object | None, new: Object | None) -> None:
        if old and new and nodes.is_cordoned(old) != nodes.is_cordoned(new):
            for database in self._view.databases.all():
                self._view.queue.add(self._sync, key_of(database))

    def _sync(self, key: str) -> None:
        database = self._view.databases.get(key)
        if database is None or "deletionTimestamp" in database["metadata"]:
            return
        names = [f"{database['metadata']['name']}-{number + 1}" for number in range(database["spec"]["instances"])]
        found = {name: self._view.pods.get(f"{database['metadata']['namespace']}/{name}") for name in names}
        status = self._statuses.get(database["metadata"]["uid"]) or self._set_up(database, names)
        if database.get("status"):
            self._choose_primary(status, found)
        # The first primary is created first. Later the old one steps down first, so that there are never two.
        in_order = sorted(names, key=lambda name: name == status.primary) if database.get("status") else names
        for name in in_order:
            self._ensure_pod(database, name, found[name], "primary" if name == status.primary else "replica")
        has_started = database.get("status") or all(map(_serves, found.values()))
        if has_started and database.get("status") != asdict(status):
            path = f"/apis/{API_VERSION}/namespaces/{key.replace('/', '/databases/')}/status"
            with tolerating(404):
                self._view.addons.call("PATCH", path, {"status": asdict(status)}, MERGE_PATCH)

    def _choose_primary(self, status: Status, found: dict[str, Object | None]) -> None:
        replicas = [name for name in found if name != status.primary]
        serving = [name for name in replicas if _serves(found[name])]
        if not _serves(found[status.primary]):
            if serving:
                status.primary, status.failovers = serving[0], status.failovers + 1
        elif self._is_cordoned(found[status.primary]):
            all_have_moved = serving == replicas and not any(self._is_cordoned(found[name]) for name in replicas)
            if serving and all_have_moved:
                status.primary, status.switchovers = serving[0], status.switchovers + 1

    def _is_cordoned(self, pod: Object | None) -> bool:
        node = self._view.nodes.get(pod["spec"]["nodeName"]) if pod else None
        return node is not None and nodes.is_cordoned(node)

    def _set_up(self, database: Object, names: list[str]) -> Status:
        app, spec = database["metadata"]["name"], database["spec"]
        for role, least in (("primary", 1), ("replica", max(len(names) - 2, 0))):
            budget = {"minAvailable": least, "selector": {"matchLabels": {APP: app, ROLE: role}}}
            self._create(database, "/apis/policy/v1", "poddisruptionbudgets", f"{app}-{role}", budget)
        if storage_class := spec.get("storageClassName"):
            size = {"requests": {"storage": "10Gi"}}
            claim = {"accessModes": ["ReadWriteOnce"], "resources": size, "storageClassName": storage_class}
            for name in names:
                self._create(database, "/api/v1", "persistentvolumeclaims", name, claim)
        return self._statuses.setdefault(database["metadata"]["uid"], Status(primary=names[0]))

    def _ensure_pod(self, database: Object, name: str, pod: Object | None, role: str) -> None:
        if pod is None:
            spec = dict(database["spec"]["podSpec"])
            if "storageClassName" in database["spec"]:
                spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
            self._create(database, "/api/v1", "pods", name, spec, {APP: database["metadata"]["name"], ROLE: role})
        elif pod["metadata"]["labels"][ROLE] != role:
            with tolerating(404):
                self._view.addons.call("PATCH", pods.path_of(pod), {"metadata": {"labels": {ROLE: role}}}, MERGE_PATCH)

    def _create(
        self, database: Object, api: str, resource: str, name: str, spec: Object, labels: Object | None = None
    ) -> None:
        own = database["metadata"]
        owner = {"apiVersion": API_VERSION, "kind": "Database", "name": own["name"], "uid": own["uid"]}
        metadata = {"name": name, "labels": labels, "ownerReferences": [{**owner, "controller": True}]}
        with tolerating(409):
            path = f"{api}/namespaces/{own['namespace']}/{resource}"
            self._view.addons.call("POST", path, {"metadata": metadata, "spec": spec})


def _serves(pod: Object | None) -> bool:
    return pod is not None and is_ready(pod) and not pods.is_ending(pod)
