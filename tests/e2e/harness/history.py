"""Every version of every drover object, however brief, as this worker's watches saw it."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from harness.kube import GROUP_KINDS, Object, management


@dataclass(frozen=True)
class Version:
    item: Object
    seen: float

    @property
    def number(self) -> int:
        """The sandbox's API servers share one etcd, so these order events across clusters."""
        return int(self.item["metadata"]["resourceVersion"])


class History:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started = False
        self._versions: defaultdict[tuple[str, str, str], list[Version]] = defaultdict(list)
        self._listeners: list[Callable[[Object], None]] = []

    def start(self) -> None:
        with self._lock:
            if not self._started:
                for kind in ("TargetCluster", *GROUP_KINDS):
                    management().follow(kind, self._note)
                self._started = True

    def listen(self, listener: Callable[[Object], None]) -> None:
        """It is called on a watch's thread with each new version of any object."""
        self._listeners.append(listener)

    def stop_listening(self, listener: Callable[[Object], None]) -> None:
        self._listeners.remove(listener)

    def of(self, kind: str, namespace: str, name: str) -> list[Version]:
        return list(self._versions[kind, namespace, name])

    def keys(self) -> list[tuple[str, str, str]]:
        return list(self._versions)

    def forget(self, namespace: str) -> None:
        for key in self.keys():
            if key[1] == namespace:
                self._versions[key].clear()

    def _note(self, _: Object | None, new: Object | None) -> None:
        if new:
            key = new["kind"], new["metadata"].get("namespace", ""), new["metadata"]["name"]
            self._versions[key].append(Version(new, time.time()))
            for listener in self._listeners[:]:
                listener(new)


history = History()
