"""An Auto Scaling group. The same model stands behind managed and self-managed node groups."""

import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from sandbox.aws.basics import Json, Tags, now
from sandbox.aws.clock import Task
from sandbox.aws.ec2.model import Instance

LAUNCHING = "autoscaling:EC2_INSTANCE_LAUNCHING"
TERMINATING = "autoscaling:EC2_INSTANCE_TERMINATING"
STANDBY = "Standby"
KEPT_ACTIVITIES = 200


@dataclass(eq=False)
class Member:
    instance: Instance
    weight: int
    protected: bool
    state: str = "Pending"
    healthy: bool = True
    awaited_hooks: dict[str, float] = field(default_factory=dict)
    """When each times out."""
    abandoned: bool = False

    @property
    def is_leaving(self) -> bool:
        return self.state.startswith("Terminating")


@dataclass(eq=False)
class Group:
    name: str
    arn: str
    min: int = 0
    max: int = 0
    desired: int = 0
    subnets: list[Json] = field(default_factory=list)
    template: Json = field(default_factory=dict)
    """The launch template's id, name and version."""
    launch_configuration: str | None = None
    """In place of a template. Such a group never has instances here."""
    overrides: list[Json] = field(default_factory=list)
    distribution: Json | None = None
    """Set if and only if the group has a mixed instances policy."""
    settings: Json = field(default_factory=dict)
    """Whatever else DescribeAutoScalingGroups echoes."""
    tags: Tags = field(default_factory=dict)
    unpropagated: set[str] = field(default_factory=set)
    members: dict[str, Member] = field(default_factory=dict)
    suspended: set[str] = field(default_factory=set)
    metrics: set[str] = field(default_factory=set)
    traffic_sources: dict[str, str] = field(default_factory=dict)
    """Types by identifier."""
    hooks: dict[str, Json] = field(default_factory=dict)
    policies: dict[str, Json] = field(default_factory=dict)
    scheduled_actions: dict[str, Json] = field(default_factory=dict)
    notifications: dict[str, list[str]] = field(default_factory=dict)
    """Types by topic."""
    activities: deque[Json] = field(default_factory=lambda: deque(maxlen=KEPT_ACTIVITIES))
    created: datetime = field(default_factory=now)
    deleting: bool = False
    launch_error: str | None = None
    """Why the last launch failed, until one succeeds (EKS-30)."""
    failing_since: float | None = None
    """Since when every launch has failed."""
    resized_by: str | None = None
    """The user whose call last set the sizes, or None for EKS. A scale-in is put down to them."""
    retry_at: float = 0
    is_awake: bool = False
    is_swapping: bool = False
    redistribute: bool = False
    drain: Callable[[Instance], Task] | None = None
    """EKS's terminating hook on a managed group."""
    on_resize: Callable[[], None] | None = None

    @property
    def staying(self) -> list[Member]:
        """The instances that count towards the desired size."""
        return [member for member in self.members.values() if not member.is_leaving and member.state != STANDBY]

    @property
    def on_standby(self) -> list[Member]:
        return [member for member in self.members.values() if member.state == STANDBY]

    @property
    def capacity(self) -> int:
        return sum(member.weight for member in self.staying)

    @property
    def zones(self) -> list[str]:
        return sorted({subnet["AvailabilityZone"] for subnet in self.subnets})

    def record(self, description: str, cause: str, failure: str | None = None) -> Json:
        activity = {
            "ActivityId": str(uuid.uuid4()),
            "AutoScalingGroupName": self.name,
            "AutoScalingGroupARN": self.arn,
            "Description": description,
            "Cause": f"At {now():%Y-%m-%dT%H:%M:%SZ} {cause}.",
            "StartTime": now(),
            "StatusCode": "InProgress",
            "Progress": 0,
        }
        self.activities.appendleft(activity)
        if failure:
            finish(activity, "Failed", failure)
        return activity


def finish(activity: Json, status: str = "Successful", message: str | None = None) -> None:
    activity.update(StatusCode=status, StatusMessage=message, Progress=100, EndTime=now())
