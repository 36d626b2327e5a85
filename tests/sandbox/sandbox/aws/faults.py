"""Failures that tests ask for, and throttling."""

import json
import threading
import time
import uuid
from dataclasses import dataclass, field

from sandbox.aws.basics import AwsError, like
from sandbox.aws.call import Call

MODES = ("error", "hang", "hang-after", "lose-reply", "not-found", "empty-page")

_INTERNAL_ERRORS = {"eks": "ServerException", "ec2": "InternalError", "ssm": "InternalServerError"}
_THROTTLES = {"eks": "TooManyRequestsException", "ec2": "RequestLimitExceeded", "ssm": "ThrottlingException"}
_NOT_FOUND = {"eks": "ResourceNotFoundException", "iam": "NoSuchEntity", "ssm": "ParameterNotFound"}
_EC2_NOT_FOUND = {
    "LaunchTemplateId": "InvalidLaunchTemplateId.NotFound",
    "LaunchTemplateName": "InvalidLaunchTemplateName.NotFoundException",
    "InstanceId": "InvalidInstanceID.NotFound",
    "Resource": "InvalidInstanceID.NotFound",
    "VolumeId": "InvalidVolume.NotFound",
    "ImageId": "InvalidAMIID.NotFound",
    "SubnetId": "InvalidSubnetID.NotFound",
    "GroupId": "InvalidGroup.NotFound",
}


@dataclass
class Fault:
    action: str
    mode: str = "error"
    code: str | None = None
    message: str | None = None
    service: str | None = None
    match: str = ""
    count: int = 1
    skip: int = 0
    seconds: float = 120
    hits: int = 0
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    removed: threading.Event = field(default_factory=threading.Event)

    def strikes(self, call: Call) -> bool:
        if self.hits == self.count or self.service not in (None, call.service) or not like(self.action, call.action):
            return False
        if self.match and self.match not in json.dumps(call.params, default=str):
            return False
        if self.skip > 0:
            self.skip -= 1
            return False
        self.hits += 1
        return True

    def error(self, service: str) -> AwsError:
        code = self.code or _INTERNAL_ERRORS.get(service, "InternalFailure")
        return AwsError(code, self.message or f"{code} was injected by the sandbox.")


def not_found(call: Call) -> AwsError | None:
    """None where AWS reports absence with an empty list."""
    code = _NOT_FOUND.get(call.service)
    if call.service == "ec2":
        code = next((code for name, code in _EC2_NOT_FOUND.items() if {name, f"{name}s"} & call.params.keys()), None)
    if code is None and call.action.startswith("Describe"):
        return None
    return AwsError(code or "ValidationError", "The resource was not found.")


@dataclass
class RateLimit:
    rate: float
    burst: float
    service: str | None = None
    _buckets: dict[tuple[str, str, str], tuple[float, float]] = field(default_factory=dict)

    def admit(self, call: Call) -> None:
        if self.service not in (None, call.service):
            return
        key, moment = (call.region.account, call.region.name, call.service), time.monotonic()
        tokens, since = self._buckets.get(key, (self.burst, moment))
        tokens = min(self.burst, tokens + (moment - since) * self.rate)
        if tokens < 1:
            raise AwsError(_THROTTLES.get(call.service, "Throttling"), "Rate exceeded")
        self._buckets[key] = (tokens - 1, moment)
