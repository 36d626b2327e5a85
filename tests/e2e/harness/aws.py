"""boto3 clients for the sandbox, made once for each worker."""

import functools
import os
import threading
from typing import Any

import boto3
from botocore.config import Config

_lock = threading.Lock()


def aws(service: str, region: str | None = None, keys: tuple[str, str] | None = None) -> Any:
    """An administrator's client, whose calls are neither logged nor subject to faults."""
    with _lock:
        return _client(service, region, keys)


@functools.cache
def _client(service: Any, region: str | None, keys: tuple[str, str] | None) -> Any:
    key, secret = keys or (None, None)
    return boto3.client(
        service,
        region_name=region,
        endpoint_url=os.environ["SANDBOX_URL"],
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        config=Config(retries={"total_max_attempts": 1}, max_pool_connections=50),
    )
