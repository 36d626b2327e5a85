"""Failures that tests ask for, and throttling."""

import json
import re
import threading
import time
import uuid
from dataclasses import dataclass, field

from sandbox.aws.basics import AwsError, like
from sandbox.aws.call import Call
from sandbox.aws.moto_bridge import is_write

MODES = ("error", "hang", "hang-after", "lose-reply", "not-found", "empty-page")
SCOPES = ("action", "resource", "new-resource")
NEW_SECONDS = 10

_IDENTIFIER = re.compile("(Name|Id|Arn)s?$|^Resources$")
_CREATED_NAMES = {
    "CreateNodegroup": "nodegroupName",
    "CreateFargateProfile": "fargateProfileName",
    "CreateAccessEntry": "principalArn",
    "CreateAutoScalingGroup": "AutoScalingGroupName",
    "CreateLaunchTemplate": "LaunchTemplateName",
    "CreateRole": "RoleName",
    "CreateInstanceProfile": "InstanceProfileName",
}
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


def _resource_of(call: Call) -> str:
    """A read of many resources at once counts as one of none, since batches are made up by chance."""
    named = {key: value for key, value in call.params.items() if _IDENTIFIER.search(key)}
    if is_write(call.action):
        tags = call.params.get("Tags")
        named["tagged"] = sorted({tag.get("ResourceId", "") for tag in tags}) if isinstance(tags, list) else []
    else:
        named = {key: value for key, value in named.items() if not isinstance(value, list) or len(value) == 1}
    return json.dumps(named, sort_keys=True)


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
    each: str | None = None
    hits: int = 0
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    removed: threading.Event = field(default_factory=threading.Event)
    _struck: set[tuple[str, str, str]] = field(default_factory=set)
    _created: dict[str, float] = field(default_factory=dict)

    def strikes(self, call: Call) -> bool:
        if self.hits == self.count or self.service not in (None, call.service) or not like(self.action, call.action):
            return False
        if self.match and self.match not in json.dumps(call.params, default=str):
            return False
        if self.each and not self._is_first(call):
            return False
        if self.skip > 0:
            self.skip -= 1
            return False
        self.hits += 1
        return True

    def note_success(self, call: Call) -> None:
        if self.each == "new-resource" and (key := _CREATED_NAMES.get(call.action)):
            self._created[call.params[key]] = time.monotonic()

    def _is_first(self, call: Call) -> bool:
        resource = "" if self.each == "action" else _resource_of(call)
        if self.each == "new-resource":
            new = (name for name, made in self._created.items() if time.monotonic() - made < NEW_SECONDS)
            if call.action in _CREATED_NAMES or not any(json.dumps(name) in resource for name in new):
                return False
        key = (call.service, call.action, resource)
        is_first = key not in self._struck
        self._struck.add(key)
        return is_first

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
