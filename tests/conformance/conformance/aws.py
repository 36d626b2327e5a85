"""Clients for one set of AWS credentials, and AWS's refusals."""

import base64
import re
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import boto3
import botocore.session
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import ClientError, NoCredentialsError

from conformance.waiting import PROPAGATION, wait_for

T = TypeVar("T")
Json = dict[str, Any]

DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
_CONFIG = Config(retries={"mode": "standard", "total_max_attempts": 6}, connect_timeout=15, max_pool_connections=20)
_LOADER = botocore.session.get_session().get_component("data_loader")
"""Shared, so that each service's model is read once."""
_lock = threading.Lock()


class Aws:
    def __init__(self, region: str | None, keys: Json | None = None) -> None:
        """`keys` are as AssumeRole returns them. Without any, the SDK looks for the user's."""
        core = botocore.session.get_session()
        core.register_component("data_loader", _LOADER)
        if keys:
            core.set_credentials(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])
        self._session = boto3.Session(botocore_session=core, region_name=region)
        self._clients: dict[str, Any] = {}
        self.region: str = self._session.region_name or ""

    def __getitem__(self, service: Any) -> Any:
        with _lock:
            if service not in self._clients:
                self._clients[service] = self._session.client(service, config=_CONFIG)
            return self._clients[service]

    def every(self, service: str, operation: str, path: str, **params: object) -> list[Any]:
        """The items at a JMESPath, from all pages."""
        pages = self[service].get_paginator(operation).paginate(**params)
        return [item for item in pages.search(path) if item is not None]

    def cluster_token(self, cluster: str) -> str:
        """AUTH-15."""
        url = f"{self['sts'].meta.endpoint_url}/?Action=GetCallerIdentity&Version=2011-06-15"
        request = AWSRequest("GET", url, {"x-k8s-aws-id": cluster})
        if (credentials := self._session.get_credentials()) is None:
            raise NoCredentialsError
        SigV4QueryAuth(credentials.get_frozen_credentials(), "sts", self.region, expires=60).add_auth(request)
        return "k8s-aws-v1." + base64.urlsafe_b64encode(str(request.url).encode()).decode().rstrip("=")


def code_of(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def is_about(error: ClientError, words: str) -> bool:
    return bool(re.search(words, error.response.get("Error", {}).get("Message", ""), re.IGNORECASE))


def refusal(call: Callable[[], object], *codes: str, about: str = "") -> ClientError | None:
    """None if AWS accepts the call. An error with another code, or about something else, is raised."""
    try:
        call()
    except ClientError as error:
        if (codes and code_of(error) not in codes) or not is_about(error, about):
            raise
        return error
    return None


def once_propagated(what: str, call: Callable[[], T], *codes: str, about: str = "") -> T:
    """Repeats a call while it is refused in the way that a new role is (IAM-7)."""
    results: list[T] = []
    last: ClientError | None = None

    def is_accepted() -> bool:
        nonlocal last
        last = refusal(lambda: results.append(call()), *codes, about=about)
        return last is None

    wait_for(what, is_accepted, PROPAGATION, lambda: str(last))
    return results[0]
