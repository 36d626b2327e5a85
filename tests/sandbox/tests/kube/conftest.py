"""A target cluster driven directly through `ports.Kubernetes`, with no AWS half."""

import dataclasses
import itertools
import json
import time

import pytest

from sandbox.kube import aws_auth, manifests
from sandbox.kube.client import MERGE_PATCH
from sandbox.kube.control_plane import Etcd
from sandbox.kube.fleet import Fleet
from sandbox.ports import Cluster, Image, Machine
from sandbox.processes import Processes
from sandbox.toolchain import REPOSITORY

CLUSTER = Cluster(
    arn="arn:aws:eks:us-east-1:123456789012:cluster/demo",
    name="demo",
    region="us-east-1",
    version="1.34",
    auth_mode="API_AND_CONFIG_MAP",
    ip_family="ipv4",
    service_cidr="172.20.0.0/16",
    vpc_cidr="10.0.0.0/16",
)
NUMBERS = itertools.count(1)
API_VERSIONS = {
    **dict.fromkeys(("DaemonSet", "Deployment", "StatefulSet"), "apps/v1"),
    "Database": "sandbox.drover.dev/v1",
    "Job": "batch/v1",
    "PodDisruptionBudget": "policy/v1",
}


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


class FakeCloud:
    """Its Auto Scaling groups launch nothing."""

    def __init__(self):
        self.groups = {}

    def scaling_groups(self, cluster_arn):
        return list(self.groups.values())

    def grow(self, cluster_arn, group):
        self.groups[group.name] = dataclasses.replace(group, desired=group.desired + 1)


class Bench:
    def __init__(self, fleet):
        self.fleet = fleet
        self.cloud = fleet.cloud = FakeCloud()
        self.arn = CLUSTER.arn
        self.endpoint = fleet.start_cluster(CLUSTER)
        self.target = fleet.named("demo")[0]
        self.target.wait_until_up()
        self.api = self.target.plane.client

    def update(self, **changes):
        self.fleet.update_cluster(dataclasses.replace(CLUSTER, **changes))

    def role(self, use="linux"):
        arn = f"arn:aws:iam::123456789012:role/team/node-{next(NUMBERS)}"
        if use:
            self.fleet.map_role(self.arn, arn, use)
            wait_for(lambda: aws_auth.without_path(arn) in self.target.view.aws_auth.grants)
        return arn

    def node_config(self, *flags, **cluster):
        details = {
            "name": "demo",
            "apiServerEndpoint": self.endpoint.url,
            "certificateAuthority": self.endpoint.certificate_authority,
            "cidr": CLUSTER.service_cidr,
        }
        spec = {"cluster": {**details, **cluster}, "kubelet": {"flags": flags}}
        return json.dumps({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}).encode()

    def boot(self, role, **changes):
        number = next(NUMBERS)
        machine = Machine(
            instance_id=f"i-{number:017x}",
            region="us-east-1",
            zone="us-east-1a",
            instance_type="t3.medium",
            architecture="x86_64",
            private_dns_name=f"ip-10-0-0-{number}.ec2.internal",
            private_ip=f"10.0.0.{number}",
            image=Image("ami-1", "AL2023", "1.34.1"),
            role_arn=role,
            role_id="AROA1",
            has_route_out=True,
            reachable_clusters=frozenset([self.arn]),
            tags={"kubernetes.io/cluster/demo": "owned"},
            user_data=self.node_config(),
        )
        machine = dataclasses.replace(machine, **changes)
        self.fleet.boot(machine)
        return machine

    def state(self, machine):
        return self.fleet.node_state(machine.instance_id)

    def joined(self, machine):
        wait_for(lambda: self.state(machine).ready)
        return self.node(machine)

    def refusal(self, machine):
        wait_for(lambda: "booting" not in (self.state(machine).problem or ""))
        assert self.node(machine) is None
        return self.state(machine).problem

    def node(self, machine):
        return self.api.find(f"/api/v1/nodes/{machine.private_dns_name}")

    def create(self, namespace, kind, name, spec):
        version = API_VERSIONS.get(kind, "v1")
        self.api.call(
            "POST", self.path(namespace, kind), {"apiVersion": version, "kind": kind, "metadata": name, "spec": spec}
        )

    def path(self, namespace, kind):
        api = f"apis/{API_VERSIONS[kind]}" if kind in API_VERSIONS else "api/v1"
        return f"/{api}/namespaces/{namespace}/{manifests.plural_of(kind)}"

    def pool(self, name, zones, *flags):
        """A Ready node in each of the zones, with the label `test=NAME`."""
        role, user_data = self.role(), self.node_config(f"--node-labels=test={name}", *flags)
        machines = [self.boot(role, zone=f"us-east-1{zone}", user_data=user_data) for zone in zones]
        for machine in machines:
            self.joined(machine)
        return machines

    def cordon(self, name):
        self.api.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}}, MERGE_PATCH)

    def workload(self, namespace, kind, app, pod_spec=None, **spec):
        containers = [{"name": "app", "image": "app"}]
        template = {"metadata": {"labels": {"app": app}}, "spec": {"containers": containers, **(pod_spec or {})}}
        spec |= {"selector": {"matchLabels": {"app": app}}, "template": template}
        self.create(namespace, kind, {"name": app}, spec)

    def pods(self, namespace, phase="Running"):
        return self.api.get(f"/api/v1/namespaces/{namespace}/pods?fieldSelector=status.phase={phase}")["items"]

    def events(self, kind, machine):
        timeline = self.fleet.timeline.after(0)
        return [event for event in timeline if event["type"] == kind and event["instanceID"] == machine.instance_id]


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("scratch"), tmp_path_factory.mktemp("logs"))
    try:
        bench = Bench(Fleet(processes, Etcd(processes), REPOSITORY, "http://127.0.0.1"))
        yield bench
        bench.target.stop()
    finally:
        processes.stop()


@pytest.fixture
def namespace(bench):
    name = f"test-{next(NUMBERS)}"
    bench.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    return name


@pytest.fixture(scope="session")
def until():
    return wait_for


@pytest.fixture
def cluster():
    return CLUSTER
