"""Calls into moto, which keeps IAM and the VPCs. moto is slow, so reads are remembered until they may be stale."""

import functools
import importlib
import os
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from botocore.parsers import create_parser
from botocore.serialize import create_serializer

from sandbox.aws.basics import AwsError, Json, unsupported
from sandbox.aws.wire.models import PROTOCOLS, operation_of
from sandbox.aws.wire.paging import PAGING_PARAMS

Value = TypeVar("Value")

_RESPONDERS = {"iam": "IamResponse", "ec2": "EC2Response"}


def is_write(action: str) -> bool:
    return not action.startswith(("Describe", "List", "Get", "Simulate", "AssumeRole"))


@functools.cache
def moto_module(name: str) -> Any:
    """moto reads its settings as it is imported, which also takes seconds."""
    os.environ["MOTO_IAM_LOAD_MANAGED_POLICIES"] = "true"
    os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
    os.environ.pop("MOTO_ACCOUNT_ID", None)
    return importlib.import_module(f"moto.{name}")


@functools.cache
def _responder(service: str) -> Any:
    responses = moto_module("core.responses")
    # moto would list its responder's hundreds of methods anew for every call.
    responses.method_names_from_class = functools.cache(moto_module("core.utils").method_names_from_class)
    return getattr(moto_module(f"{service}.responses"), _RESPONDERS[service])


class Moto:
    """One service of one account. Callers must not change what it returns."""

    def __init__(self, service: str, account: str, region: str) -> None:
        self._service, self._account, self._region = service, account, region
        self._known: dict[str, dict[Hashable, Any]] = {}
        """By the role that it is about, so that work on one role leaves the others remembered; the rest is under ""."""

    def __call__(self, action: str, /, **params: Any) -> Json:
        params = {name: value for name, value in params.items() if name not in PAGING_PARAMS}
        role = params.get("RoleName", "").lower()
        if not is_write(action):
            return self.remember((action, repr(params)), lambda: self._send(action, params), role)
        for stale in ("", role) if role or action.startswith("Create") else list(self._known):
            self._known.pop(stale, None)
        return self._send(action, params)

    def remember(self, key: Hashable, read: Callable[[], Value], role: str = "") -> Value:
        """`read` runs again only after a write."""
        known = self._known.setdefault(role, {})
        if key not in known:
            known[key] = read()
        value: Value = known[key]
        return value

    def _send(self, action: str, params: Json) -> Json:
        service, operation = self._service, operation_of(self._service, action)
        if service == "iam" and operation.input_shape and "MaxItems" in operation.input_shape.members:
            params = {**params, "MaxItems": 100_000}
        form = create_serializer(PROTOCOLS[service], False).serialize_to_request(params, operation)["body"]
        request = moto_module("core.request").Request.from_values(
            method="POST",
            base_url=f"https://{service}.{self._region}.amazonaws.com",
            data={name: str(value) for name, value in form.items()},
            headers={
                "x-moto-account-id": self._account,
                "Authorization": f"AWS4-HMAC-SHA256 Credential=sandbox/20200101/{self._region}/{service}/aws4_request",
            },
        )
        try:
            status, _, body = _responder(service).dispatch(request)
        except NotImplementedError as error:
            raise unsupported(f"{service}:{action}") from error
        reply = {"status_code": status, "headers": {}, "body": body.encode() if isinstance(body, str) else body}
        result: Json = create_parser(PROTOCOLS[service]).parse(reply, operation.output_shape)
        if status >= 300:
            raise AwsError(result["Error"]["Code"], result["Error"].get("Message") or "", status)
        return result
