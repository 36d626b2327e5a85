"""The management cluster: drover's CRDs, and the ServiceAccount that the operator runs as."""

from pathlib import Path

from sandbox.kube import manifests
from sandbox.kube.client import Object
from sandbox.kube.control_plane import ControlPlane, Etcd
from sandbox.processes import Processes

NAMESPACE = "drover-system"
ACCOUNT = "drover"
API_GROUP = "eks.drover.dev"
GROUP_PLURALS = ("nodegroups", "selfmanagednodegroups", "fargateprofiles")
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
TOKEN_LIFETIME = 30 * 24 * 3600


class Management:
    def __init__(self, processes: Processes, etcd: Etcd, repository: Path, name: str = "management") -> None:
        self.plane = ControlPlane(name, processes, etcd)
        self.operator_kubeconfig = self.plane.write_kubeconfig("operator", token="")
        self._repository = repository

    def start(self) -> None:
        crds = [crd for path in sorted(self._repository.glob("crds/*.yaml")) for crd in manifests.load(path)]
        self.plane.start_api_server()
        manifests.apply(self.plane.client, crds, NAMESPACE)
        self._create_operator_account()
        for crd in crds:
            manifests.wait_until_served(self.plane.client, crd)
        # Last, since the garbage collector looks for new kinds only twice a minute.
        self.plane.start_controllers()

    def wipe(self) -> None:
        """Loses every drover object, and the operator's Lease, with no finalizer run."""
        self.plane.erase(API_GROUP)
        self.plane.erase(f"leases/{NAMESPACE}")

    def restore(self, objects: list[Object], namespaces: list[str]) -> None:
        """As a snapshot of etcd would: the groups of these namespaces are lost, and the objects come back unchanged."""
        for namespace in namespaces:
            manifests.apply(
                self.plane.client, [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}], ""
            )
            for plural in GROUP_PLURALS:
                self.plane.erase(f"{API_GROUP}/{plural}/{namespace}")
        for item in objects:
            self.plane.store(f"{API_GROUP}/{manifests.plural_of(item['kind'])}", item)

    def crd_uids(self) -> dict[str, str]:
        return {name: crd["metadata"]["uid"] for name, crd in self._crds().items()}

    def set_crd_uids(self, uids: dict[str, str]) -> None:
        for name, crd in self._crds().items():
            if crd["metadata"]["uid"] != uids[name]:
                crd["metadata"]["uid"] = uids[name]
                self.plane.store("apiextensions.k8s.io/customresourcedefinitions", crd)

    def _crds(self) -> dict[str, Object]:
        names = (f"{plural}.{API_GROUP}" for plural in ("targetclusters", *GROUP_PLURALS))
        return {name: self.plane.client.get(f"{CRDS}/{name}") for name in names}

    def _create_operator_account(self) -> None:
        objects = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": ACCOUNT}},
            *manifests.load(self._repository / "deploy/base/rbac.yaml"),
        ]
        manifests.apply(self.plane.client, objects, NAMESPACE)
        path = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{ACCOUNT}/token"
        reply = self.plane.client.call("POST", path, {"spec": {"expirationSeconds": TOKEN_LIFETIME}})
        self.plane.write_kubeconfig("operator", reply["status"]["token"], NAMESPACE)
