"""The pod's cluster. Unlike those of the sandbox, it has Kubernetes' default admission plugins and controllers."""

import json
import secrets
import subprocess
from pathlib import Path

from sandbox.kube.control_plane import Etcd, go_environment
from sandbox.kube.pki import Pki
from sandbox.processes import Processes

SERVICES = "172.20.0.0/16"
ADDRESS = "172.20.0.1"
"""That of the Service `kubernetes`. The API server listens on it, so the node needs no kube-proxy."""


def start(processes: Processes) -> Path:
    """Returns an administrator's kubeconfig."""
    folder = processes.scratch / "control-plane"
    folder.mkdir()
    token, signing_key = secrets.token_hex(16), Pki(folder).key_file
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    # The API server makes this certificate itself, for the Service's address and names.
    certificate = folder / "apiserver.crt"
    kubeconfig = folder / "admin.kubeconfig"
    cluster = {"server": f"https://{ADDRESS}", "certificate-authority": str(certificate)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "pod", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "admin"}}],
        "current-context": "pod",
    }
    kubeconfig.touch(mode=0o600)
    kubeconfig.write_text(json.dumps(config))

    subprocess.run(["ip", "address", "add", f"{ADDRESS}/32", "dev", "lo"], check=True)
    etcd = Etcd(processes)
    etcd.wait_until_up()
    command = [
        "kube-apiserver",
        f"--etcd-servers={etcd.url}",
        f"--bind-address={ADDRESS}",
        f"--advertise-address={ADDRESS}",
        "--secure-port=443",
        f"--service-cluster-ip-range={SERVICES}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={signing_key}",
        f"--service-account-signing-key-file={signing_key}",
        "--kubelet-preferred-address-types=InternalIP",
    ]
    api_server = processes.start("node-apiserver", command, go_environment())
    api_server.must_keep_running()
    ready = ["kubectl", f"--kubeconfig={kubeconfig}", "get", "--raw=/readyz"]
    api_server.wait_until(lambda: subprocess.run(ready, capture_output=True, check=False).returncode == 0)

    common = [f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    for name, flags in (("scheduler", []), ("controller-manager", [f"--root-ca-file={certificate}"])):
        processes.start(f"node-{name}", [f"kube-{name}", *common, *flags], go_environment()).must_keep_running()
    return kubeconfig
