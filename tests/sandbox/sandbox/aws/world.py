"""Everything that exists, by account and region. One lock guards it all."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sandbox.aws.asg.model import Group
from sandbox.aws.asg.zone_ties import ZoneTies
from sandbox.aws.basics import Json, partition_of
from sandbox.aws.behaviour import Behaviour
from sandbox.aws.clock import Clock, Timings
from sandbox.aws.ec2.catalogue import Catalogue
from sandbox.aws.ec2.model import Instance, Interface, Template, Volume
from sandbox.aws.ec2.network import Network
from sandbox.aws.eks.failures import Failures
from sandbox.aws.eks.model import Cluster
from sandbox.aws.iam.directory import Directory
from sandbox.aws.iam.identities import Identities
from sandbox.ports import Kubernetes

DEFAULT_QUOTAS = {
    "nodegroups": 30,
    "nodesPerGroup": 450,
    "fargateProfiles": 10,
    "autoScalingGroups": 500,
    "launchTemplates": 5000,
    "launchTemplateVersions": 10_000,
    "instances": 1_000_000,
    "roles": 1000,
}


@dataclass(eq=False)
class Region:
    world: "World"
    account: str
    name: str
    iam: Directory
    network: Network
    catalogue: Catalogue
    templates: dict[str, Template] = field(default_factory=dict)
    instances: dict[str, Instance] = field(default_factory=dict)
    volumes: dict[str, Volume] = field(default_factory=dict)
    interfaces: dict[str, Interface] = field(default_factory=dict)
    launch_configurations: set[str] = field(default_factory=set)
    groups: dict[str, Group] = field(default_factory=dict)
    zone_ties: ZoneTies = field(default_factory=ZoneTies)
    clusters: dict[str, Cluster] = field(default_factory=dict)
    quotas: dict[tuple[str, str | None], int] = field(default_factory=dict)
    shortages: set[tuple[str, str | None, str | None]] = field(default_factory=set)
    """Instance type, zone and market; None stands for any."""
    withdrawn: set[tuple[str, str | None]] = field(default_factory=set)
    """Instance type and zone."""
    unusable_keys: set[str] = field(default_factory=set)
    """KMS keys that are disabled, or whose policy leaves out Auto Scaling (IAM-12)."""
    metadata_defaults: Json = field(default_factory=dict)
    """The account's own defaults for the instance metadata service (LT-22)."""
    tokens: dict[tuple[str, str], tuple[Json, Any]] = field(default_factory=dict)
    """By action and client token: the first request and its result."""

    @property
    def partition(self) -> str:
        return partition_of(self.name)

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{self.name}:{self.account}:{resource}"

    def quota(self, name: str, cluster: str | None = None) -> int:
        return self.quotas.get((name, cluster), self.quotas.get((name, None), DEFAULT_QUOTAS[name]))

    def offers(self, instance_type: str, zone: str) -> bool:
        return not {(instance_type, zone), (instance_type, None)} & self.withdrawn


class World:
    def __init__(self, kubernetes: Kubernetes, policy_file: Path) -> None:
        self.lock = threading.RLock()
        self.clock = Clock(self.lock)
        self.timings = Timings()
        self.kubernetes = kubernetes
        self.identities = Identities(policy_file)
        self.regions: dict[tuple[str, str], Region] = {}
        self.directories: dict[tuple[str, str], Directory] = {}
        self.endings: dict[str, Json] = {}
        """Who ended each instance and how, by its id. It outlasts AWS's own memory of the instance."""
        self.needed_statements: defaultdict[str, set[str]] = defaultdict(set)
        """By principal's ARN, the `Sid` of each statement without which one of its calls would have been denied."""
        self.behaviour = Behaviour()
        self.failures = Failures()

    def directory(self, account: str, region: str) -> Directory:
        key = (account, partition_of(region))
        if key not in self.directories:
            self.directories[key] = Directory(account, region)
        return self.directories[key]

    def region(self, account: str, name: str) -> Region:
        if (account, name) not in self.regions:
            iam = self.directory(account, name)
            self.regions[account, name] = Region(self, account, name, iam, Network(account, name), Catalogue(name))
        return self.regions[account, name]
