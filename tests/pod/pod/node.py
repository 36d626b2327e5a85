"""containerd and a kubelet, set up to run in a user namespace."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from pod import image, resolver
from sandbox.kube.client import Object
from sandbox.processes import Processes

NAME = "node"
ADDRESS = "172.21.0.1"
HOME = Path(__file__).resolve().parent.parent
SOCKET = "/run/containerd/containerd.sock"
TASKS = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")


def start(processes: Processes, kubeconfig: Path, archive: Path) -> None:
    """The node holds the image in `archive`."""
    subprocess.run(["ip", "address", "add", f"{ADDRESS}/32", "dev", "lo"], check=True)
    _start_containerd(processes)
    pause = image.pause(Path(shutil.which("busybox") or "busybox"), image.describe(archive)[1])
    for content in (pause, archive.read_bytes()):
        command = ["ctr", f"--address={SOCKET}", "--namespace=k8s.io", "images", "import", "--snapshotter=native", "-"]
        subprocess.run(command, input=content, check=True)
    _start_kubelet(processes, kubeconfig)


def process_of(pod: Object) -> Path:
    """The folder in /proc of a pod's only container."""
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    return Path("/proc", (TASKS / container / "init.pid").read_text())


def _start_containerd(processes: Processes) -> None:
    # containerd.toml names this folder.
    folder = Path("/run/node-network")
    folder.mkdir()
    network = {"cniVersion": "0.3.1", "name": "pods", "plugins": [{"type": "node"}]}
    (folder / "pods.conflist").write_text(json.dumps(network))
    for plugin in ("loopback", "node"):
        (folder / plugin).symlink_to(HOME / "cni")
    command = ["containerd", f"--config={HOME / 'containerd.toml'}"]
    containerd = processes.start("containerd", command, {"PATH": os.environ["PATH"]})
    containerd.must_keep_running()
    containerd.wait_until(Path(SOCKET).exists)


def _start_kubelet(processes: Processes, kubeconfig: Path) -> None:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{SOCKET}",
        "featureGates": {"KubeletInUserNamespace": True},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "clusterDNS": [resolver.ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "makeIPTablesUtilChains": False,
        # The machine's swap and free disk space are no concern of the tests.
        "failSwapOn": False,
        "evictionHard": {"memory.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
        # The API server has no client certificate to ask for logs with. Nothing outside reaches this network.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    path = processes.scratch / "kubelet.json"
    path.write_text(json.dumps(config))
    flags = [f"--config={path}", f"--kubeconfig={kubeconfig}", f"--hostname-override={NAME}", f"--node-ip={ADDRESS}"]
    processes.start("kubelet", ["kubelet", *flags], {"PATH": os.environ["PATH"]}).must_keep_running()
