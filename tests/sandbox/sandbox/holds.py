"""Makes each of the operator's writes, to AWS or to Kubernetes, wait until a test lets it pass."""

import itertools
import threading
from dataclasses import dataclass, field
from typing import Any

from sandbox.server import HttpError, Request, Server


@dataclass
class _Write:
    description: dict[str, Any]
    passes: bool = False
    decided: threading.Event = field(default_factory=threading.Event)


class Holds:
    def __init__(self) -> None:
        self.active = False
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._waiting: dict[str, _Write] = {}

    def admits(self, service: str, action: str, params: dict[str, Any]) -> bool:
        """Waits for the decision."""
        with self._lock:
            if not self.active:
                return True
            key = str(next(self._ids))
            write = self._waiting[key] = _Write({"id": key, "service": service, "action": action, "params": params})
        write.decided.wait()
        return write.passes

    def reset(self, active: bool) -> None:
        """The writes that wait are dropped."""
        with self._lock:
            self.active = active
            while self._waiting:
                self._waiting.popitem()[1].decided.set()

    def serve(self, server: Server) -> None:
        server.route("GET", "/holds", self._list)
        server.route("POST", "/holds/{id}/pass", self._pass)

    def _list(self, _: Request) -> list[dict[str, Any]]:
        with self._lock:
            return [write.description for write in self._waiting.values()]

    def _pass(self, request: Request) -> None:
        with self._lock:
            write = self._waiting.pop(request.params["id"], None)
        if write is None:
            raise HttpError(404, f"no write {request.params['id']} is waiting")
        write.passes = True
        write.decided.set()
