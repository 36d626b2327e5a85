"""Backups of the management cluster, and a second install."""

import time
from collections.abc import Iterable

from harness.control import sandbox
from harness.kube import GROUP_KINDS, Kube, Object
from harness.resource import Resource, condition
from harness.waiting import wait_for


def _namespaces(objects: list[Object]) -> list[str]:
    return sorted({item["metadata"]["namespace"] for item in objects if item["kind"] in GROUP_KINDS})


def restore(objects: list[Object], namespaces: Iterable[str] = ()) -> None:
    """The groups of their namespaces, and of these, are replaced by the objects. The operator starts again."""
    sandbox("POST", "/management/restore", objects=objects, namespaces=[*_namespaces(objects), *namespaces])


def while_deleted(resource: Resource) -> Object:
    """The object as a backup had it just after its deletion began."""
    return wait_for(
        "a deletion", lambda: next((it for it in resource.history() if "deletionTimestamp" in it["metadata"]), None)
    )


class SecondInstall:
    """It starts with these objects. A `copy` also has the first install's UIDs, as from a snapshot of etcd."""

    def __init__(self, objects: list[Object], copy: bool = False) -> None:
        sandbox("POST", "/second/start", objects=objects, namespaces=_namespaces(objects), copy=copy)
        self.started = time.time()
        self.kube = Kube(sandbox("GET", "/second/kubeconfig"))

    def groups(self) -> list[Object]:
        return [item for kind in GROUP_KINDS for item in self.kube.items(kind)]

    def read(self, resource: Resource) -> Object | None:
        return self.kube.read(resource.kind, resource.name, resource.namespace)

    def wait_reason(self, resource: Resource, reason: str) -> str:
        """Until the object's `Ready` has the reason here. Returns the message."""

        def found() -> Object | None:
            ready = condition(self.read(resource) or {}, "Ready")
            return ready if ready.get("reason") == reason else None

        return str(
            wait_for(f"the second {resource} to say {reason}", found, explain=lambda: str(self.read(resource)))[
                "message"
            ]
        )

    def stop(self) -> None:
        sandbox("POST", "/second/kill")
