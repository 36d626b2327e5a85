"""etcd, kube-apiserver, kube-controller-manager and kube-scheduler, trimmed to start fast and idle cheaply."""

import base64
import http.client
import json
import os
import secrets
import threading
from collections.abc import Sequence
from pathlib import Path

from sandbox.kube import audit
from sandbox.kube.client import Client, Object
from sandbox.kube.pki import Pki
from sandbox.processes import Process, Processes

UNUSED_APIS = (
    "certificates.k8s.io/v1",
    "flowcontrol.apiserver.k8s.io/v1",
    "node.k8s.io/v1",
    "resource.k8s.io/v1",
)
UNUSED_ADMISSION = (
    "CertificateApproval",
    "CertificateSigning",
    "CertificateSubjectRestriction",
    "DefaultIngressClass",
    "DefaultStorageClass",
    "LimitRanger",
    "PersistentVolumeClaimResize",
    "ResourceQuota",
    "RuntimeClass",
    "ServiceAccount",
    "StorageObjectInUseProtection",
)
FEATURE_GATES = "--feature-gates=" + ",".join(
    f"{gate}=false"
    for gate in (
        "DRAAdminAccess",
        "DRAPrioritizedList",
        "DRAResourceClaimDeviceStatus",
        "DRASchedulerFilterTimeout",
        "DynamicResourceAllocation",
        "SizeBasedListCostEstimate",
    )
)
COMMON_CONTROLLERS = ("clusterrole-aggregation", "garbage-collector", "namespace", "serviceaccount")


def go_environment() -> dict[str, str]:
    # Collecting garbage less often trades memory for start-up time.
    return {"PATH": os.environ["PATH"], "GOGC": "300"}


def kubeconfig(name: str, url: str, ca_base64: str, token: str, namespace: str = "default") -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {"server": url, "certificate-authority-data": ca_base64}}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        "current-context": name,
    }


class Etcd:
    """One etcd holds every control plane, each under its own prefix."""

    def __init__(self, processes: Processes) -> None:
        self._port = processes.reserve_port()
        self.url = f"http://127.0.0.1:{self._port}"
        peer = f"http://127.0.0.1:{processes.reserve_port()}"
        command = [
            "etcd",
            f"--data-dir={processes.scratch / 'etcd'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--election-timeout=500",
            "--unsafe-no-fsync",
            "--logger=zap",
            "--log-level=error",
        ]
        # Without this, etcd 3.4 refuses to start on Arm.
        env = {**go_environment(), "ETCD_UNSUPPORTED_ARCH": "arm64"}
        self._process = processes.start("etcd", command, env)
        self._process.must_keep_running()

    def wait_until_up(self) -> None:
        self._process.wait_until(lambda: self._call("GET", "/health", None))

    def delete_folder(self, prefix: str) -> None:
        """`prefix` has no closing slash."""
        start, end = (base64.b64encode(f"{prefix}{last}".encode()).decode() for last in "/0")
        if not self._call("POST", "/v3/kv/deleterange", json.dumps({"key": start, "range_end": end})):
            raise OSError(f"etcd did not delete {prefix}")

    def put(self, key: str, value: str) -> None:
        pair = {name: base64.b64encode(text.encode()).decode() for name, text in (("key", key), ("value", value))}
        if not self._call("POST", "/v3/kv/put", json.dumps(pair)):
            raise OSError(f"etcd did not store {key}")

    def _call(self, method: str, path: str, body: str | None) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=30)
        try:
            connection.request(method, path, body)
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()


class ControlPlane:
    def __init__(self, name: str, processes: Processes, etcd: Etcd) -> None:
        """`name` is unique in the sandbox. The address and certificate are settled here, before anything starts."""
        self.name = name
        self.folder = processes.scratch / name
        self.folder.mkdir()
        self.pki = Pki(self.folder)
        self._port = processes.reserve_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self._token = secrets.token_hex(16)
        self.client = self.client_as("sandbox")
        self.admin_kubeconfig = self.write_kubeconfig("admin", self._token)
        self.audit_log = audit.AuditLog(processes.logs / f"{name}-audit.log")
        self.extra_flags: list[str] = []
        self._processes = processes
        self._etcd = etcd
        self._lock = threading.Lock()
        self._api_server: Process | None = None
        self._controllers: list[Process] = []

    def client_as(self, field_manager: str) -> Client:
        return Client(self._port, self.pki.ca_file, self._token, field_manager)

    def write_kubeconfig(self, user: str, token: str, namespace: str = "default") -> Path:
        return self.write(f"{user}.kubeconfig", kubeconfig(self.name, self.url, self.pki.ca_base64, token, namespace))

    def write(self, name: str, content: Object) -> Path:
        path = self.folder / name
        path.touch(mode=0o600)
        path.write_text(json.dumps(content, indent=2))
        return path

    def start_api_server(self) -> None:
        self.launch_api_server().wait_until(lambda: self.client.answers("/readyz"))

    def launch_api_server(self) -> Process:
        self._etcd.wait_until_up()
        with self._lock:
            if self._api_server is None:
                self._api_server = self._start("kube-apiserver", self._api_server_flags())
            return self._api_server

    def stop_api_server(self) -> None:
        with self._lock:
            if self._api_server:
                self._api_server.kill()
            self._api_server = None

    def start_scheduler(self) -> None:
        self._controllers.append(self._start("kube-scheduler", self._controller_flags()))

    def start_controllers(self, extra: Sequence[str] = ()) -> None:
        flags = [
            "--controllers=" + ",".join(f"{name}-controller" for name in (*COMMON_CONTROLLERS, *extra)),
            # Simulated kubelets send no heartbeats: they say for themselves when their node is lost.
            "--node-monitor-grace-period=8760h",
            "--node-monitor-period=2s",
            "--concurrent-gc-syncs=4",
        ]
        manager = self._start("kube-controller-manager", [*self._controller_flags(), *flags])
        self._controllers.append(manager)
        manager.wait_until(lambda: self.client.answers("/api/v1/namespaces/default/serviceaccounts/default"))

    def erase(self, folder: str) -> None:
        """Removes objects from storage, behind the API server's back."""
        self._etcd.delete_folder(f"/{self.name}/{folder}")

    def store(self, folder: str, item: Object) -> None:
        """Puts a custom resource or a CRD in storage as it is, with its UID, its status and any time of deletion."""
        metadata = {key: value for key, value in item["metadata"].items() if key != "resourceVersion"}
        key = "/".join(filter(None, [self.name, folder, metadata.get("namespace"), metadata["name"]]))
        self._etcd.put(f"/{key}", json.dumps({**item, "metadata": metadata}))

    def stop(self) -> None:
        for process in self._controllers:
            process.kill()
        self.stop_api_server()

    def _start(self, program: str, flags: list[str]) -> Process:
        name = f"{self.name}-{program.removeprefix('kube-')}"
        process = self._processes.start(name, [program, FEATURE_GATES, "--profiling=false", *flags], go_environment())
        process.must_keep_running()
        return process

    def _controller_flags(self) -> list[str]:
        return [
            f"--kubeconfig={self.admin_kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]

    def _api_server_flags(self) -> list[str]:
        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        return [
            f"--etcd-servers={self._etcd.url}",
            f"--etcd-prefix=/{self.name}",
            "--etcd-count-metric-poll-period=0",
            "--etcd-db-metric-poll-interval=0",
            "--watch-cache=false",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=172.20.0.0/16",
            f"--cert-dir={self.folder}",
            f"--tls-cert-file={self.pki.certificate_file}",
            f"--tls-private-key-file={self.pki.key_file}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.pki.key_file}",
            f"--service-account-signing-key-file={self.pki.key_file}",
            f"--audit-policy-file={self.write('audit-policy.json', audit.POLICY)}",
            f"--audit-log-path={self.audit_log.path}",
            "--audit-log-maxsize=100000",
            "--enable-priority-and-fairness=false",
            "--allow-privileged=true",
            "--runtime-config=" + ",".join(f"{api}=false" for api in UNUSED_APIS),
            "--disable-admission-plugins=" + ",".join(UNUSED_ADMISSION),
            *self.extra_flags,
        ]
