"""An EKS cluster of the sandbox, with the TargetCluster that names it."""

import contextlib
import fcntl
import functools
import itertools
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from harness import locks
from harness.aws import aws
from harness.control import environment_of, sandbox
from harness.kube import Object, management
from harness.resource import Resource
from harness.target import role_entries, target

SPARES = 3
ROOMY: Object = {"disruption": {"maxGroups": 100}}


class Cluster(Resource):
    def __init__(self, name: str, eks_name: str, region: str | None = None, keys: tuple[str, str] | None = None):
        super().__init__("TargetCluster", name)
        self.eks_name, self._region, self._keys = eks_name, region, keys
        self.arn: str = self.describe()["arn"]
        self.target = target(self.arn)
        self.kube = self.target.kube
        self.route = f"/clusters/{eks_name if eks_name == 'demo' else quote(self.arn, safe='')}"
        """The start of the sandbox's routes for this cluster."""
        _, partition, _, self.region, self.account, _ = self.arn.split(":")
        self.node_role = f"arn:{partition}:iam::{self.account}:role/{eks_name}-node"

    def aws(self, service: str) -> Any:
        """An administrator's client in the cluster's account and region."""
        return aws(service, self._region, self._keys)

    def as_administrator(self) -> dict[str, str]:
        """The variables under which a command runs as an administrator of the cluster's account."""
        return environment_of(sandbox("POST", "/principals", admin=True, account=self.account, region=self.region))

    def describe(self) -> Object:
        found: Object = self.aws("eks").describe_cluster(name=self.eks_name)["cluster"]
        return found

    def apply(self, **spec: object) -> Object:
        spec = {"eksName": self.eks_name, **({"region": self._region} if self._region else {}), **spec}
        return management().apply({"kind": self.kind, "metadata": {"name": self.name}, "spec": spec})

    def subnets(self, tier: str = "private") -> list[str]:
        """The ids of the `private` or `public` subnets, in the order of their zones."""
        return _subnets(self.eks_name, tier, self._region, self._keys)[:]

    def aws_auth(self) -> Object | None:
        return self.kube.read("ConfigMap", "aws-auth", "kube-system")

    def role_entries(self, role_arn: str | None = None) -> list[Object]:
        """The entries of aws-auth's mapRoles, or those of one role."""
        return [each for each in role_entries(self.aws_auth()) if role_arn in (None, each.get("rolearn"))]

    def access_entries(self) -> list[str]:
        if self.describe()["accessConfig"]["authenticationMode"] == "CONFIG_MAP":
            return []
        pages = self.aws("eks").get_paginator("list_access_entries").paginate(clusterName=self.eks_name)
        return [arn for page in pages for arn in page["accessEntries"]]


@functools.cache
def _subnets(cluster: str, tier: str, region: str | None, keys: tuple[str, str] | None) -> list[str]:
    named = {"Name": "tag:Name", "Values": [f"{cluster}-{tier}-{zone}" for zone in "abc"]}
    found = aws("ec2", region, keys).describe_subnets(Filters=[named])["Subnets"]
    return [each["SubnetId"] for each in sorted(found, key=lambda each: each["AvailabilityZone"])]


@functools.cache
def demo() -> Cluster:
    for quota in ("nodegroups", "fargateProfiles"):
        sandbox("POST", "/quotas", name=quota, value=500, cluster="demo")
    return Cluster("default", "demo")


@contextlib.contextmanager
def spare(name: str, auth_mode: str) -> Iterator[Cluster]:
    """Waits for a cluster of the pool, and hands it back with no mappings."""
    stem, size = ("spare", SPARES) if auth_mode == "API_AND_CONFIG_MAP" else (f"spare-{auth_mode.lower()}", 1)
    with contextlib.ExitStack() as stack:
        for number in itertools.cycle(range(size)):
            eks_name = f"{stem.replace('_', '-')}-{number}"
            with contextlib.suppress(BlockingIOError):
                stack.enter_context(locks.held(eks_name, fcntl.LOCK_EX | fcntl.LOCK_NB))
                break
            time.sleep(0.1)
        try:
            aws("eks").describe_cluster(name=eks_name)
        except aws("eks").exceptions.ResourceNotFoundException:
            sandbox("POST", "/clusters", name=eks_name, authMode=auth_mode)
        cluster = Cluster(name, eks_name)
        yield cluster
        cluster.kube.delete("ConfigMap", "aws-auth", "kube-system")
        for arn in cluster.access_entries():
            aws("eks").delete_access_entry(clusterName=eks_name, principalArn=arn)


@contextlib.contextmanager
def fresh(name: str, options: Object) -> Iterator[Cluster]:
    made = sandbox("POST", "/clusters", name=name, **options)
    keys = (made["accessKeyId"], made["secretAccessKey"])
    cluster = Cluster(name, name, options.get("region"), keys)
    yield cluster
    cluster.kube.closed.set()
    eks = cluster.aws("eks")
    with contextlib.suppress(eks.exceptions.ResourceNotFoundException, eks.exceptions.ResourceInUseException):
        eks.delete_cluster(name=name)
