"""The sandbox's control routes, logs, timeline and calls."""

import bisect
import http.client
import json
import math
import os
import threading
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from sandbox import crashes
from sandbox.kube.client import Object

alone = False
"""Whether the running test is marked `exclusive`."""

SEED = int(os.environ.get("DROVER_SEED", "9"))
"""For whatever a test leaves to chance."""

_DISTURBS_EVERYONE = (
    "POST /operator/kill",
    "POST /operator/start",
    "POST /management/",
    "POST /second/",
    "POST /clusters/demo/",
    "DELETE /clusters/demo/",
    "POST /holds",
    "POST /rate-limit",
    "POST /timings",
    "POST /behaviour",
)


def sandbox(method: str, path: str, /, **fields: object) -> Any:
    """Calls a route of docs/dev/sandbox.md or docs/dev/sandbox-aws.md, with `fields` as its query or body."""
    is_narrowed = fields.get("cluster", "demo") != "demo"
    disturbs = f"{method} {path}".startswith(_DISTURBS_EVERYONE) and not is_narrowed
    assert alone or not disturbs, f"{path} needs a test marked exclusive"
    body = json.dumps(fields) if method == "POST" else None
    if body is None and fields:
        path += "?" + urlencode(fields)
    connection = http.client.HTTPConnection(urlsplit(os.environ["SANDBOX_URL"]).netloc, timeout=180)
    try:
        connection.request(method, path, body)
        reply = connection.getresponse()
        text = reply.read().decode()
    finally:
        connection.close()
    assert reply.status == 200, f"{method} {path}: {text}"
    return json.loads(text)


def environment_of(keys: Object) -> dict[str, str]:
    """The variables for keys that a route of the sandbox gave."""
    names = {
        "AWS_ACCESS_KEY_ID": "accessKeyId",
        "AWS_SECRET_ACCESS_KEY": "secretAccessKey",
        "AWS_SESSION_TOKEN": "token",
    }
    return {variable: keys[key] for variable, key in names.items() if key in keys}


def assert_no_crash(since: float) -> None:
    """Of a simulator in the sandbox, or of a listener or webhook in this process."""
    __tracebackhide__ = True
    if found := [*sandbox("GET", "/crashes", since=since), *crashes.since(since)]:
        raise AssertionError("\n".join(f"{crash['where']} crashed: {crash['error']}" for crash in found))


def log_lines(name: str, *needles: str) -> list[str]:
    """The lines of one of the sandbox's logs that hold any of the needles."""
    lines = (Path(os.environ["SANDBOX_LOGS"]) / f"{name}.log").read_text(errors="replace").splitlines()
    return [line for line in lines if not needles or any(needle in line for needle in needles)]


class Timeline:
    """This worker's copy of the sandbox's timeline."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events: list[Object] = []

    def events(self) -> list[Object]:
        with self._lock:
            self._events += sandbox("GET", "/timeline", after=len(self._events))
            return list(self._events)


class CallLog:
    """This worker's copy of the operator's AWS calls. A sweep has too many for each scene to fetch them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls: list[Object] = []
        self._start = math.inf

    def since(self, since: float) -> list[Object]:
        with self._lock:
            if since < self._start:
                self._start, self._calls = since, []
            latest = self._calls[-1]["time"] if self._calls else self._start
            self._calls[self._first_at(latest) :] = sandbox("GET", "/calls", since=latest)
            return self._calls[self._first_at(since) :]

    def _first_at(self, time: float) -> int:
        return bisect.bisect_left(self._calls, time, key=lambda call: call["time"])


timeline = Timeline()
call_log = CallLog()
