"""What happened to nodes, in order, so that a test can assert what held throughout."""

import threading
import time

from sandbox.kube.client import Object


class Timeline:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events: list[Object] = []

    def record(self, cluster: str, kind: str, **details: object) -> None:
        with self._lock:
            event = {"seq": len(self._events) + 1, "time": time.time(), "cluster": cluster, "type": kind}
            self._events.append({**event, **details})

    def after(self, seq: int) -> list[Object]:
        with self._lock:
            return self._events[seq:]
