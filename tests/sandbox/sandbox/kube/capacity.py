"""How much a node has, and how much of that is left for pods, by the formulas of EKS's images."""

from sandbox.kube.client import Object
from sandbox.kube.userdata import Join
from sandbox.ports import Machine

KUBELETS_MAX_PODS = 110
HOST_NETWORK_PODS = 2
KERNEL_SHARE = 0.075
"""Of the instance type's memory. It varies with the type and the kernel, and this is Karpenter's estimate."""
RESERVED_OF_EACH_CORE = (60, 10, 5, 5)
RESERVED_OF_FURTHER_CORES = 2.5
EVICTION_MEMORY_MIB = 100
EVICTION_DISK_SHARE = 0.1
RESERVED_DISK_MIB = 1024


def of_instance(machine: Machine, join: Join) -> Object:
    memory, disk = int(machine.memory_mib * (1 - KERNEL_SHARE)), machine.disk_gib * 1024
    # A higher pod limit in the user data does not raise what the image reserves.
    reserved_memory = 255 + 11 * _default_max_pods(machine) + EVICTION_MEMORY_MIB
    pods = str(_max_pods(machine, join))
    return {
        "capacity": {
            "cpu": str(machine.vcpus),
            "memory": f"{memory}Mi",
            "ephemeral-storage": f"{disk}Mi",
            "pods": pods,
        },
        "allocatable": {
            "cpu": f"{machine.vcpus * 1000 - _reserved_millicores(machine.vcpus)}m",
            "memory": f"{max(0, memory - reserved_memory)}Mi",
            "ephemeral-storage": f"{max(0, int(disk * (1 - EVICTION_DISK_SHARE)) - RESERVED_DISK_MIB)}Mi",
            "pods": pods,
        },
    }


def of_fargate() -> Object:
    resources = {"cpu": "2", "memory": "4096Mi", "ephemeral-storage": "20Gi", "pods": "1"}
    return {"capacity": resources, "allocatable": resources}


def _reserved_millicores(vcpus: int) -> int:
    further = max(0, vcpus - len(RESERVED_OF_EACH_CORE))
    return sum(RESERVED_OF_EACH_CORE[:vcpus]) + int(further * RESERVED_OF_FURTHER_CORES)


def _is_managed(machine: Machine) -> bool:
    return "eks:nodegroup-name" in machine.tags


def _default_max_pods(machine: Machine) -> int:
    by_addresses = machine.pod_addresses + HOST_NETWORK_PODS
    if _is_managed(machine):
        return min(by_addresses, 110 if machine.vcpus < 30 else 250)
    return by_addresses


def _max_pods(machine: Machine, join: Join) -> int:
    if join.max_pods is not None:
        return join.max_pods
    if machine.image.os == "Windows" or (join.settings.get("use-max-pods") == "false" and not _is_managed(machine)):
        return KUBELETS_MAX_PODS
    return _default_max_pods(machine)
