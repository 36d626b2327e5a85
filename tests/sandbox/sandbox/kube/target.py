"""One EKS cluster: its control plane, its authenticator, and the actors that play its nodes and EKS."""

import logging
import sys
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sandbox.kube import aws_auth, fargate, identity, manifests, node_log
from sandbox.kube.addons.installed import Addons
from sandbox.kube.client import Object
from sandbox.kube.cloud_controller import CloudController
from sandbox.kube.control_plane import ControlPlane, Etcd, kubeconfig
from sandbox.kube.eks_nodes import EksNodes
from sandbox.kube.host import Host
from sandbox.kube.kubelet import Kubelets
from sandbox.kube.kubelet_pods import KubeletPods
from sandbox.kube.timeline import Timeline
from sandbox.kube.view import CONFIG_MAPS, View
from sandbox.kube.webhooks import Webhooks
from sandbox.ports import Cloud, Cluster, Endpoint, Principal, TokenError
from sandbox.processes import Processes, StartError

log = logging.getLogger(__name__)

CONTROLLERS = (
    *("daemonset", "deployment", "job", "replicaset", "statefulset"),
    *("disruption", "node-lifecycle", "taint-eviction"),
    *("endpointslice", "persistentvolume-attach-detach", "persistentvolume-binder"),
)
FOREIGN_ROLES = """\
# Kept by the platform team. Ask before you edit.
- rolearn: {iam}:role/platform-admins
  username: admin:{{{{SessionName}}}}  # shows who it was in the audit log
  groups:
    - system:masters
# Deploys from CI.
- rolearn: {iam}:role/ci-deployer
  username: ci
  groups: [deployers]
"""
FOREIGN_USERS = """\
# For emergencies.
- userarn: {iam}:user/break-glass
  username: break-glass
  groups:
    - system:masters
"""

Verifier = Callable[[str, str], Principal]
"""From a token and a cluster's name to who signed it."""


class TargetPlane(ControlPlane):
    """A control plane that asks the sandbox who each EKS token belongs to."""

    def __init__(self, name: str, processes: Processes, etcd: Etcd) -> None:
        super().__init__(name, processes, etcd)
        self.webhooks = Webhooks(self.pki)
        authenticator = kubeconfig("authenticator", f"{self.webhooks.url}/authenticate", self.pki.ca_base64, token="")
        self.extra_flags = [
            f"--authentication-token-webhook-config-file={self.write('authenticator.kubeconfig', authenticator)}",
            "--authentication-token-webhook-version=v1",
            "--authentication-token-webhook-cache-ttl=0s",
        ]

    def stop(self) -> None:
        super().stop()
        self.webhooks.stop()


class Target:
    def __init__(
        self, cluster: Cluster, plane: TargetPlane, timeline: Timeline, verify: Verifier, cloud: Cloud
    ) -> None:
        self.plane = plane
        self.endpoint = Endpoint(plane.url, plane.pki.ca_base64)
        self.view = View(
            cluster, plane.client_as("kubelet"), plane.client_as("eks"), plane.client_as("addons"), timeline
        )
        self.view.config_map.listen(self._aws_auth_changed)
        self.view.nodes.listen(partial(node_log.record_change, self.view))
        kubelet_pods = KubeletPods(self.view)
        self._kubelets = Kubelets(self.view, kubelet_pods, self._node_registered)
        self._cloud_controller = CloudController(self.view, kubelet_pods)
        self.eks_nodes = EksNodes(self.view)
        self.addons = Addons(self.view, cloud)
        self.is_up = False
        self.standing_access = True
        """Whether the operator is in the group `drover` when no mapping names it."""
        self._fargate = fargate.Fargate(self.view, kubelet_pods)
        self._verify = verify
        self._role_edits: deque[Callable[[str], str]] = deque()
        self._settled = threading.Event()
        self._failure: Exception | None = None

    def start(self, repository: Path) -> None:
        threading.Thread(target=self._run, args=(repository,), name=self.plane.name, daemon=True).start()

    def wait_until_up(self) -> None:
        self._settled.wait()
        if self._failure:
            raise StartError(f"the cluster {self.view.cluster.name} did not start") from self._failure

    def stop(self) -> None:
        self.view.queue.stop()

    def update(self, cluster: Cluster) -> None:
        if cluster != self.view.cluster:
            self.view.cluster = cluster
            self._access_changed("access-entry", None)

    def refresh(self, host: Host) -> None:
        """Call it whenever anything about the instance has changed."""
        if host.ended:
            self._cloud_controller.remove(host)
            return
        self.view.hosts[host.machine.instance_id] = host
        self._kubelets.refresh(host)
        self.eks_nodes.apply_edits(host)

    def edit_roles(self, edit: Callable[[str], str]) -> None:
        self._role_edits.append(edit)
        self.view.queue.add(self._write_roles)

    def _run(self, repository: Path) -> None:
        self.plane.webhooks.hooks.update({"/authenticate": self._authenticate, "/fargate": self._fargate.admit})
        try:
            self._start(repository)
            self.is_up = True
        except Exception as error:
            self._failure = error
            self.stop()
            print(f"sandbox: {self.plane.name}: {error}", file=sys.stderr)
        self._settled.set()
        self.view.queue.run()
        self.plane.stop()

    def _start(self, repository: Path) -> None:
        plane, view = self.plane, self.view
        plane.start_api_server()
        plane.start_scheduler()
        objects = manifests.load(repository / "deploy/target/rbac.yaml")
        objects += manifests.load(repository / "deploy/target/restart-singletons.yaml")
        objects.append(fargate.webhook_configuration(f"{plane.webhooks.url}/fargate", plane.pki.ca_base64))
        manifests.apply(plane.client, objects, "kube-system")
        if view.cluster.name == "demo" and view.cluster.auth_mode != "API":
            self._create_foreign_entries()
        # Before the controllers, since the garbage collector looks for new kinds only twice a minute.
        self.addons.install(plane.webhooks, plane.pki.ca_base64)
        plane.start_controllers(CONTROLLERS)
        view.start_informers()

    def _node_registered(self, host: Host) -> None:
        self._cloud_controller.initialize(host)
        self.eks_nodes.apply_edits(host)

    def _create_foreign_entries(self) -> None:
        _, partition, _, _, account, _ = self.view.cluster.arn.split(":")
        iam = f"arn:{partition}:iam::{account}"
        data = {"mapRoles": FOREIGN_ROLES.format(iam=iam), "mapUsers": FOREIGN_USERS.format(iam=iam)}
        self.plane.client.call("POST", CONFIG_MAPS, {"metadata": {"name": "aws-auth"}, "data": data})

    def _authenticate(self, review: Object) -> Object:
        cluster = self.view.cluster
        try:
            principal = self._verify(review["spec"]["token"], cluster.name)
        except TokenError as error:
            log.info("%s refuses a token: %s", cluster.name, error)
            return {"status": {"authenticated": False}}
        user = identity.user_of(cluster, self.view.aws_auth, principal) or self._standing_user(principal)
        if user is None:
            log.info("%s does not map %s", cluster.name, principal.arn)
            return {"status": {"authenticated": False}}
        return {"status": {"authenticated": True, "user": {"username": user.username, "groups": user.groups}}}

    def _standing_user(self, principal: Principal) -> aws_auth.Grant | None:
        """The grants that no mapping shows, like the one that EKS keeps for a cluster's creator."""
        if principal.arn.split(":")[4] != self.view.cluster.arn.split(":")[4]:
            return None
        if principal.is_operator and self.standing_access:
            return identity.OPERATOR
        return identity.CREATOR if principal.is_admin and ":user/" in principal.arn else None

    def _aws_auth_changed(self, _: Object | None, new: Object | None) -> None:
        self.view.aws_auth = aws_auth.parse((new or {}).get("data", {}))
        self._access_changed("aws-auth", aws_auth.last_writer(new) or self.plane.audit_log.last_aws_auth_writer())

    def _access_changed(self, cause: str, writer: str | None) -> None:
        self._kubelets.access_changed(cause, writer)
        self._fargate.access_changed(cause, writer)

    def _write_roles(self) -> None:
        while self._role_edits:
            found = self.view.eks.find(f"{CONFIG_MAPS}/aws-auth")
            config_map = found or {"metadata": {"name": "aws-auth"}}
            data = config_map.setdefault("data", {})
            before = data.get("mapRoles", "")
            if aws_auth.parse(data).readable and (after := self._role_edits[0](before)) != before:
                data["mapRoles"] = after
                method, path = ("PUT", f"{CONFIG_MAPS}/aws-auth") if found else ("POST", CONFIG_MAPS)
                self.view.eks.call(method, path, config_map)
            self._role_edits.popleft()
