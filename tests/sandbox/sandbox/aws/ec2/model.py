"""Launch templates, instances and what is attached to them."""

from dataclasses import dataclass, field
from datetime import datetime

from sandbox.aws.basics import AwsError, Json, Tags, new_id, now
from sandbox.aws.ec2.catalogue import Image
from sandbox.aws.iam.directory import Profile
from sandbox.ports import NodeEdit, Taint


@dataclass
class Version:
    number: int
    data: Json
    description: str | None
    created_by: str
    created: datetime = field(default_factory=now)
    late_labels: Tags = field(default_factory=dict)
    late_taints: tuple[Taint, ...] = ()
    """In EKS's own templates: what it puts on a node itself, as it cannot through user data (LT-9)."""


@dataclass
class Template:
    name: str
    created_by: str
    tags: Tags
    id: str = field(default_factory=lambda: new_id("lt"))
    created: datetime = field(default_factory=now)
    versions: dict[int, Version] = field(default_factory=dict)
    default: int = 1
    last_number: int = 0

    def add(self, data: Json, description: str | None, created_by: str) -> Version:
        self.last_number += 1
        self.versions[self.last_number] = Version(self.last_number, data, description, created_by)
        return self.versions[self.last_number]

    def version(self, name: str | None) -> Version:
        aliases = {None: self.default, "$Default": self.default, "$Latest": max(self.versions)}
        number = int(name) if name and name.isdecimal() else aliases.get(name, 0)
        if number not in self.versions:
            raise AwsError(
                "InvalidLaunchTemplateId.VersionNotFound",
                f"Could not find launch template version {name} for the launch template {self.id}.",
            )
        return self.versions[number]


@dataclass
class Volume:
    instance_id: str | None
    device: str
    zone: str
    settings: Json
    tags: Tags
    id: str = field(default_factory=lambda: new_id("vol"))
    created: datetime = field(default_factory=now)


@dataclass
class Interface:
    instance_id: str | None
    index: int
    subnet: Json
    address: str
    groups: list[str]
    deleted_with_instance: bool
    tags: Tags
    id: str = field(default_factory=lambda: new_id("eni"))


@dataclass(eq=False)
class Instance:
    id: str
    type: str
    image: Image
    subnet: Json
    market: str
    template: Template
    version: Version
    profile: Profile | None
    security_groups: list[str]
    address: str
    dns_name: str
    has_public_ip: bool
    tags: Tags
    group_name: str
    volumes: list[Volume] = field(default_factory=list)
    interfaces: list[Interface] = field(default_factory=list)
    state: str = "pending"
    launched: datetime = field(default_factory=now)
    edits_before_boot: list[NodeEdit] = field(default_factory=list)

    @property
    def zone(self) -> str:
        return str(self.subnet["AvailabilityZone"])

    @property
    def is_alive(self) -> bool:
        return self.state in ("pending", "running")
