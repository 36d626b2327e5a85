"""The Kubernetes half as AWS sees it: every cluster, and every instance on its way to one."""

import itertools
import logging
import threading
from pathlib import Path

from sandbox.kube import aws_auth, tokens, userdata
from sandbox.kube.client import is_ready
from sandbox.kube.control_plane import Etcd
from sandbox.kube.host import Host
from sandbox.kube.target import Target, TargetPlane
from sandbox.kube.timeline import Timeline
from sandbox.kube.work_queue import WorkQueue
from sandbox.ports import Cloud, Cluster, Endpoint, Machine, NodeEdit, NodeState, Principal, Removal, RoleUse
from sandbox.processes import Processes

log = logging.getLogger(__name__)


class Fleet:
    """Implements `ports.Kubernetes`. Set `cloud` before the first cluster starts."""

    cloud: Cloud

    def __init__(self, processes: Processes, etcd: Etcd, repository: Path, sandbox_url: str) -> None:
        self.timeline = Timeline()
        self._processes = processes
        self._etcd = etcd
        self._repository = repository
        self._sandbox_url = sandbox_url
        self._targets: dict[str, Target] = {}
        self._warm: dict[str, TargetPlane] = {}
        self._hosts: dict[str, Host] = {}
        self._numbers = itertools.count(1)
        self._boots = WorkQueue()
        threading.Thread(target=self._boots.run, name="boot", daemon=True).start()

    def targets(self) -> list[Target]:
        return list(self._targets.values())

    def named(self, name_or_arn: str) -> list[Target]:
        return [each for each in self.targets() if name_or_arn in (each.view.cluster.name, each.view.cluster.arn)]

    def instance_ids(self) -> list[str]:
        return list(self._hosts)

    def warm_up(self, name: str) -> None:
        """Starts the API server of a cluster that AWS is about to create."""
        plane = self._warm[name] = self._new_plane(name)
        plane.launch_api_server()

    def start_cluster(self, cluster: Cluster) -> Endpoint:
        plane = self._warm.pop(cluster.name, None) or self._new_plane(cluster.name)
        target = self._targets[cluster.arn] = Target(cluster, plane, self.timeline, self._verify, self.cloud)
        target.start(self._repository)
        return target.endpoint

    def cluster_is_up(self, arn: str) -> bool:
        target = self._targets.get(arn)
        return target is not None and target.is_up

    def update_cluster(self, cluster: Cluster) -> None:
        if target := self._targets.get(cluster.arn):
            target.update(cluster)

    def stop_cluster(self, arn: str) -> None:
        if target := self._targets.pop(arn, None):
            target.stop()

    def boot(self, machine: Machine) -> None:
        if host := self._hosts.get(machine.instance_id):
            host.machine = machine
            self._refresh(host)
            return
        host = self._hosts[machine.instance_id] = Host(machine)
        if machine.late_labels or machine.late_taints:
            host.edits.append(NodeEdit(set_labels=machine.late_labels, set_taints=machine.late_taints))
        self._boots.add(self._run_user_data, host)

    def end(self, instance_id: str) -> None:
        if host := self._hosts.pop(instance_id, None):
            host.ended = True
            self._refresh(host)

    def hang(self, instance_id: str) -> None:
        host = self._hosts[instance_id]
        host.hangs = True
        self._refresh(host)

    def node_state(self, instance_id: str) -> NodeState:
        host = self._hosts.get(instance_id)
        if host is None:
            return NodeState(registered=False, ready=False, problem="it is not running")
        target = self._target_of(host)
        node = target.view.nodes.get(host.node_name) if target else None
        if node is None:
            return NodeState(registered=False, ready=False, problem=host.problem or "it has no Node")
        in_use = bool(node["status"].get("volumesInUse"))
        return NodeState(registered=True, ready=is_ready(node), problem=host.problem, has_volumes_in_use=in_use)

    def edit_node(self, instance_id: str, edit: NodeEdit) -> None:
        if host := self._hosts.get(instance_id):
            host.edits.append(edit)
            self._refresh(host)

    def drain(self, instance_id: str, removal: Removal = Removal.EVICT) -> tuple[str, ...]:
        host = self._hosts.get(instance_id)
        target = self._target_of(host) if host else None
        return target.eks_nodes.drain(host, removal) if host and target else ()

    def map_role(self, cluster_arn: str, role_arn: str, use: RoleUse) -> None:
        if target := self._targets.get(cluster_arn):
            target.edit_roles(lambda roles: aws_auth.with_role(roles, role_arn, use))

    def unmap_role(self, cluster_arn: str, role_arn: str) -> None:
        if target := self._targets.get(cluster_arn):
            target.edit_roles(lambda roles: aws_auth.without_role(roles, role_arn))

    def aws_auth_is_readable(self, cluster_arn: str) -> bool:
        target = self._targets.get(cluster_arn)
        return target is None or target.view.aws_auth.readable

    def _new_plane(self, name: str) -> TargetPlane:
        return TargetPlane(f"{name}-{next(self._numbers)}", self._processes, self._etcd)

    def _verify(self, token: str, cluster_name: str) -> Principal:
        return tokens.verify(token, cluster_name, self.cloud, self._sandbox_url)

    def _target_of(self, host: Host) -> Target | None:
        return self._targets.get(host.cluster_arn or "")

    def _refresh(self, host: Host) -> None:
        if target := self._target_of(host):
            target.refresh(host)

    def _run_user_data(self, host: Host) -> None:
        machine = host.machine
        try:
            if machine.image.broken:
                raise userdata.BootError(f"the image {machine.image.id} does not start a kubelet")
            host.join = userdata.parse(machine.image.os, machine.user_data)
            target = self._destination(host)
            userdata.check(host.join, target.view.cluster, target.endpoint)
        except userdata.BootError as error:
            host.problem = str(error)
            log.info("%s will never join: %s", machine.instance_id, error)
            return
        host.cluster_arn = target.view.cluster.arn
        self._refresh(host)

    def _destination(self, host: Host) -> Target:
        """With no endpoint in its user data, a machine asks EKS in its own account and region."""
        machine, name = host.machine, host.join.cluster_name
        account = (machine.role_arn or "::::").split(":")[4]
        candidates = [target for target in self.named(name) if target.endpoint.url == host.join.endpoint]
        candidates += [
            target for target in self.named(name) if f":{machine.region}:{account}:" in target.view.cluster.arn
        ]
        if not candidates:
            raise userdata.BootError(f"its user data joins {name!r}, and it can find no such cluster")
        return candidates[0]
