"""A cache of one kind of object, kept fresh by a watch."""

import threading
from collections.abc import Callable

from sandbox import crashes
from sandbox.kube.client import ApiError, Client, Object, key_of

RECONNECT_DELAY = 0.5

Listener = Callable[[Object | None, Object | None], None]
"""Called on the watch's thread with the object before and after each change."""


class Informer:
    def __init__(self, client: Client, path: str, selector: str = "") -> None:
        self._client = client
        self._path = f"{path}?fieldSelector={selector}"
        self._items: dict[str, Object] = {}
        self._listeners: list[Listener] = []

    def listen(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def start(self, stopped: threading.Event) -> None:
        threading.Thread(target=self._follow, args=(self._list(), stopped), name=self._path, daemon=True).start()

    def get(self, key: str) -> Object | None:
        return self._items.get(key)

    def all(self) -> list[Object]:
        return list(self._items.values())

    def _follow(self, version: str | None, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                version = self._watch(version or self._list())
            except ApiError:
                version = None
                stopped.wait(RECONNECT_DELAY)

    def _list(self) -> str:
        listing = self._client.get(self._path)
        found = {key_of(item): item for item in listing["items"]}
        for key in self._items.keys() | found.keys():
            self._store(key, found.get(key))
        return str(listing["metadata"]["resourceVersion"])

    def _watch(self, version: str) -> str:
        for event in self._client.watch(f"{self._path}&watch=true&resourceVersion={version}"):
            item = event["object"]
            if event["type"] == "ERROR":
                raise ApiError(item["code"], item["message"])
            self._store(key_of(item), None if event["type"] == "DELETED" else item)
            version = item["metadata"]["resourceVersion"]
        return version

    def _store(self, key: str, item: Object | None) -> None:
        old = self._items.get(key)
        if item is None:
            self._items.pop(key, None)
        else:
            self._items[key] = item
        if old != item:
            for listener in self._listeners:
                with crashes.recorded(f"a listener of {self._path}"):
                    listener(old, item)
