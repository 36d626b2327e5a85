"""A minimal Kubernetes client: JSON over one kept-alive connection for each thread."""

import contextlib
import http.client
import json
import ssl
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Object = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
UNREACHABLE = 0
TIMEOUT = 60


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


@contextlib.contextmanager
def tolerating(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def key_of(item: Object) -> str:
    metadata = item["metadata"]
    return "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))


def is_ready(item: Object) -> bool:
    conditions = item.get("status", {}).get("conditions", [])
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


class Client:
    def __init__(self, port: int, ca_file: Path, token: str, user_agent: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": user_agent}
        self._local = threading.local()

    def call(
        self, method: str, path: str, body: Object | None = None, content_type: str = "application/json"
    ) -> Object:
        if not hasattr(self._local, "connection"):
            self._local.connection = self._connect(TIMEOUT)
        connection: http.client.HTTPSConnection = self._local.connection
        payload = None if body is None else json.dumps(body).encode()
        was_open = connection.sock is not None
        try:
            connection.request(method, path, payload, {**self._headers, "Content-Type": content_type})
            response = connection.getresponse()
            data = response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            if was_open and not isinstance(error, TimeoutError):
                # The server closes idle connections.
                return self.call(method, path, body, content_type)
            raise ApiError(UNREACHABLE, repr(error)) from error
        reply: Object = json.loads(data) if data.startswith(b"{") else {"message": data.decode(errors="replace")}
        if response.status >= 400:
            raise ApiError(response.status, reply.get("message", ""))
        return reply

    def get(self, path: str) -> Object:
        return self.call("GET", path)

    def find(self, path: str) -> Object | None:
        with tolerating(404):
            return self.get(path)
        return None

    def answers(self, path: str) -> bool:
        try:
            self.get(path)
        except ApiError:
            return False
        return True

    def watch(self, path: str) -> Iterator[Object]:
        with contextlib.closing(self._connect(None)) as connection:
            try:
                connection.request("GET", path, headers=self._headers)
                response = connection.getresponse()
                if response.status != 200:
                    raise ApiError(response.status, response.read().decode(errors="replace"))
                yield from map(json.loads, response)
            except (OSError, ValueError, http.client.HTTPException) as error:
                raise ApiError(UNREACHABLE, repr(error)) from error

    def _connect(self, timeout: float | None) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=timeout)
