"""Node objects as kubelets report them, of a realistic size."""

import hashlib
import uuid
from collections.abc import Iterable, Mapping
from typing import Literal

from sandbox.kube import capacity
from sandbox.kube.client import Object, timestamp
from sandbox.kube.userdata import Join
from sandbox.ports import Machine, OsFamily, Taint

Health = Literal["starting", "ready", "lost"]

UNINITIALIZED = Taint("node.cloudprovider.kubernetes.io/uninitialized", "true", "NoSchedule")
FARGATE_TAINT = Taint("eks.amazonaws.com/compute-type", "fargate", "NoSchedule")
OS_IMAGES: Mapping[OsFamily, str] = {
    "AL2023": "Amazon Linux 2023",
    "AL2": "Amazon Linux 2",
    "Bottlerocket": "Bottlerocket OS",
    "Windows": "Windows Server Datacenter",
}
CALM = {
    "MemoryPressure": ("KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    "DiskPressure": ("KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    "PIDPressure": ("KubeletHasSufficientPID", "kubelet has sufficient PID available"),
}
CACHED_IMAGES = [
    {
        "names": [f"registry.example/{name}@sha256:{hashlib.sha256(name.encode()).hexdigest()}", f"{name}:v1"],
        "sizeBytes": 40_000_000,
    }
    for name in ("pause", "kube-proxy", "cni", "cni-init", "coredns", *(f"team/app-{n}" for n in range(15)))
]


def conditions(health: Health) -> list[Object]:
    states = {kind: ("False", *text) for kind, text in CALM.items()}
    states["Ready"] = ("True", "KubeletReady", "kubelet is posting ready status")
    if health == "starting":
        states["Ready"] = ("False", "KubeletNotReady", "container runtime network not ready")
    if health == "lost":
        states = dict.fromkeys(states, ("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status."))
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp())
    return [
        {"type": kind, "status": status, "reason": reason, "message": message, **times}
        for kind, (status, reason, message) in states.items()
    ]


def taint_object(taint: Taint) -> Object:
    return {"key": taint.key, "value": taint.value, "effect": taint.effect}


def instance_id_of(node: Object) -> str | None:
    last = str(node["spec"].get("providerID", "")).rpartition("/")[2]
    return last if last.startswith("i-") else None


def ec2_node(name: str, machine: Machine, join: Join) -> Object:
    system = "windows" if machine.image.os == "Windows" else "linux"
    architecture = "arm64" if machine.architecture == "arm64" else "amd64"
    labels = {
        **_well_known_labels(machine.private_dns_name, system, architecture, machine.region, machine.zone),
        "node.kubernetes.io/instance-type": machine.instance_type,
        "beta.kubernetes.io/instance-type": machine.instance_type,
    }
    taints = [*(taint for taint in join.taints if taint.key != UNINITIALIZED.key), UNINITIALIZED]
    node = _node(name, {**join.labels, **labels}, taints, f"aws:///{machine.zone}/{machine.instance_id}")
    node["status"] = {
        **capacity.of_instance(machine, join),
        **_description(name, machine.private_ip, machine.private_dns_name),
        "conditions": conditions("starting"),
        "nodeInfo": _node_info(name, system, architecture, OS_IMAGES[machine.image.os], machine.image.kubelet_version),
    }
    return node


def fargate_node(name: str, address: str, region: str, zone: str, version: str) -> Object:
    dns_name = name.removeprefix("fargate-")
    labels = {**_well_known_labels(dns_name, "linux", "amd64", region, zone), FARGATE_TAINT.key: FARGATE_TAINT.value}
    node = _node(name, labels, [FARGATE_TAINT], f"aws:///{zone}/{uuid.uuid4().hex}/{name}")
    node["status"] = {
        **capacity.of_fargate(),
        **_description(name, address, dns_name),
        "conditions": conditions("ready"),
        "nodeInfo": _node_info(name, "linux", "amd64", "Minimal", f"{version}.0"),
    }
    return node


def _node(name: str, labels: Mapping[str, str], taints: Iterable[Taint], provider_id: str) -> Object:
    annotations = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"providerID": provider_id, "taints": [taint_object(taint) for taint in taints]},
    }


def _well_known_labels(hostname: str, system: str, architecture: str, region: str, zone: str) -> dict[str, str]:
    return {
        "kubernetes.io/hostname": hostname,
        "kubernetes.io/os": system,
        "kubernetes.io/arch": architecture,
        "beta.kubernetes.io/os": system,
        "beta.kubernetes.io/arch": architecture,
        "topology.kubernetes.io/region": region,
        "topology.kubernetes.io/zone": zone,
        "failure-domain.beta.kubernetes.io/region": region,
        "failure-domain.beta.kubernetes.io/zone": zone,
    }


def _description(name: str, address: str, dns_name: str) -> Object:
    addresses = {"InternalIP": address, "InternalDNS": dns_name, "Hostname": name}
    return {
        "addresses": [{"type": kind, "address": value} for kind, value in addresses.items()],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "images": CACHED_IMAGES,
    }


def _node_info(name: str, system: str, architecture: str, os_image: str, kubelet_version: str) -> Object:
    identity = uuid.uuid5(uuid.NAMESPACE_DNS, name)
    return {
        "architecture": architecture,
        "operatingSystem": system,
        "osImage": os_image,
        "kernelVersion": "10.0.20348" if system == "windows" else "6.12.0",
        "containerRuntimeVersion": "containerd://2.1.4",
        "kubeletVersion": f"v{kubelet_version}-eks-5a4d0b0",
        "machineID": identity.hex,
        "systemUUID": str(identity),
        "bootID": str(uuid.uuid4()),
    }
