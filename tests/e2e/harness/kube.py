"""An administrator's access to an API server, over HTTP."""

import base64
import functools
import json
import os
import tempfile
import threading
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from sandbox.kube.client import APPLY_PATCH, MERGE_PATCH, ApiError, Client, Object, tolerating
from sandbox.kube.informer import Informer, Listener

__all__ = ["API_VERSION", "ApiError", "Kube", "Object", "management"]

API_VERSION = "eks.drover.dev/v1alpha1"
GROUP_KINDS = ("NodeGroup", "SelfManagedNodeGroup", "FargateProfile")
_API_VERSIONS = {
    API_VERSION: ("TargetCluster", *GROUP_KINDS),
    "apps/v1": ("Deployment", "DaemonSet", "ReplicaSet", "StatefulSet"),
    "batch/v1": ("Job",),
    "sandbox.drover.dev/v1": ("Database",),
    "policy/v1": ("PodDisruptionBudget",),
    "coordination.k8s.io/v1": ("Lease",),
    "apiextensions.k8s.io/v1": ("CustomResourceDefinition",),
    "rbac.authorization.k8s.io/v1": ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
}


def api_version_of(kind: str) -> str:
    return next((version for version, kinds in _API_VERSIONS.items() if kind in kinds), "v1")


def path_of(kind: str, name: str = "", namespace: str = "") -> str:
    version = api_version_of(kind)
    parts = ["api" if version == "v1" else "apis", version, namespace and f"namespaces/{namespace}"]
    return "/" + "/".join(filter(None, [*parts, f"{kind.lower()}s", name]))


class Kube(Client):
    """Refusals raise `ApiError`, which has the `status` and the server's message."""

    def __init__(self, kubeconfig: Object) -> None:
        server = kubeconfig["clusters"][0]["cluster"]
        with tempfile.NamedTemporaryFile() as ca:
            ca.write(base64.b64decode(server["certificate-authority-data"]))
            ca.flush()
            port = urlsplit(server["server"]).port or 443
            super().__init__(port, Path(ca.name), kubeconfig["users"][0]["user"]["token"], "e2e")
        self.closed = threading.Event()

    def read(self, kind: str, name: str, namespace: str = "") -> Object | None:
        return self.find(path_of(kind, name, namespace))

    def items(self, kind: str, namespace: str = "", **query: str) -> list[Object]:
        found: list[Object] = self.get(f"{path_of(kind, namespace=namespace)}?{urlencode(query)}")["items"]
        return found

    def apply(self, manifest: Object) -> Object:
        """Server-side apply. `apiVersion` may be left out."""
        kind, metadata = manifest["kind"], manifest["metadata"]
        path = path_of(kind, metadata["name"], metadata.get("namespace", ""))
        body = {"apiVersion": api_version_of(kind), **manifest}
        return self.call("PATCH", f"{path}?fieldManager=e2e&force=true&fieldValidation=Strict", body, APPLY_PATCH)

    def patch(self, kind: str, name: str, namespace: str = "", *, body: Object) -> Object:
        """A merge patch: maps merge, lists are replaced and None removes."""
        return self.call("PATCH", f"{path_of(kind, name, namespace)}?fieldValidation=Strict", body, MERGE_PATCH)

    def delete(self, kind: str, name: str = "", namespace: str = "") -> None:
        """With no name, all of the kind in the namespace. Does not wait."""
        with tolerating(404):
            self.call("DELETE", path_of(kind, name, namespace))

    def follow(self, kind: str, listener: Listener, namespace: str = "", selector: str = "") -> Informer:
        informer = Informer(self, path_of(kind, namespace=namespace), selector)
        informer.listen(listener)
        informer.start(self.closed)
        return informer


@functools.cache
def management() -> Kube:
    return Kube(json.loads(Path(os.environ["KUBECONFIG"]).read_text()))
