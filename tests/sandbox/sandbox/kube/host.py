"""One instance, and every reason for which its kubelet would not be, or stay, a node."""

from collections import deque
from dataclasses import dataclass, field

from sandbox.kube import identity
from sandbox.kube.aws_auth import AwsAuth
from sandbox.kube.node_object import Health
from sandbox.kube.userdata import Join
from sandbox.ports import Cluster, Machine, NodeEdit, Principal

MAX_KUBELET_LAG = 3


@dataclass(eq=False)
class Host:
    machine: Machine
    join: Join = field(default_factory=lambda: Join(cluster_name=""))
    cluster_arn: str | None = None
    """Set once its user data has led it to a cluster."""
    problem: str | None = "it is still booting"
    health: Health | None = None
    """What its Node was last told. None until it registers."""
    mapped: bool = False
    change_due: float | None = None
    ended: bool = False
    hangs: bool = False
    edits: deque[NodeEdit] = field(default_factory=deque)

    @property
    def node_name(self) -> str:
        return self.machine.instance_id if self.join.named_by_instance_id else self.machine.private_dns_name

    def registration_refusal(self, cluster: Cluster) -> str | None:
        tag = f"kubernetes.io/cluster/{cluster.name}"
        if self.machine.tags.get(tag) not in ("owned", "shared"):
            return f"it lacks the tag {tag}=owned (BOOT-15)"
        version = self.machine.image.kubelet_version
        if not 0 <= int(cluster.version.split(".")[1]) - int(version.split(".")[1]) <= MAX_KUBELET_LAG:
            return f"kubelet {version} does not work with a control plane at {cluster.version} (EKS-15)"
        return None

    def network_refusal(self, cluster: Cluster) -> str | None:
        if self.hangs:
            return "it hangs"
        if not self.machine.has_route_out:
            return "it has no route out"
        if cluster.arn not in self.machine.reachable_clusters:
            return "the control plane does not admit its security groups"
        return None

    def role_refusal(self, cluster: Cluster, aws_auth: AwsAuth) -> str | None:
        machine = self.machine
        if machine.role_arn is None:
            return "it has no instance profile with a role"
        role = Principal(machine.role_arn, machine.role_id or "", session_name=machine.instance_id)
        if machine.image.os == "Windows":
            return identity.node_refusal(cluster, aws_auth, role, "windows", machine.private_dns_name, self.node_name)
        return identity.node_refusal(cluster, aws_auth, role, "linux", machine.private_dns_name, self.node_name)
