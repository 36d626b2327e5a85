"""Restores of the management cluster: in its place, or as a second install beside it."""

import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from sandbox.kube.client import Object
from sandbox.kube.management import Management
from sandbox.operator_process import Operator
from sandbox.server import HttpError, Request, Response, Server


class SecondInstall:
    """A management cluster of its own, with an operator that has the first one's owner id and AWS keys."""

    def __init__(self, management: Management, operator_for: Callable[[Path], Operator]) -> None:
        management.start()
        self.management = management
        self.own_uids = management.crd_uids()
        self.operator = operator_for(management.operator_kubeconfig)


class Restores:
    def __init__(self, management: Management, operator: Operator, make_second: Callable[[], SecondInstall]) -> None:
        self._management, self._operator, self._make_second = management, operator, make_second
        self._lock = threading.Lock()

    @cached_property
    def _second(self) -> SecondInstall:
        return self._make_second()

    def serve(self, server: Server) -> None:
        server.route("POST", "/management/restore", self._restore)
        server.route("POST", "/second/start", self._start_second)
        server.route("POST", "/second/kill", self._kill_second)
        server.route("GET", "/second/kubeconfig", self._second_kubeconfig)

    def _restore(self, request: Request) -> None:
        objects, namespaces = _backup(request.json())
        was_running = self._operator.kill()
        self._management.restore(objects, namespaces)
        if was_running:
            self._operator.start_as_before()

    def _start_second(self, request: Request) -> None:
        body = request.json()
        objects, namespaces = _backup(body)
        with self._lock:
            second = self._second
            second.operator.kill()
            second.management.wipe()
            second.management.set_crd_uids(self._management.crd_uids() if body.get("copy") else second.own_uids)
            second.management.restore(objects, namespaces)
            second.operator.start()

    def _kill_second(self, _: Request) -> None:
        with self._lock:
            if "_second" in vars(self):
                self._second.operator.kill()

    def _second_kubeconfig(self, _: Request) -> Response:
        with self._lock:
            kubeconfig = self._second.management.plane.admin_kubeconfig
        return Response(200, kubeconfig.read_bytes(), {"Content-Type": "application/json"})


def _backup(body: Object) -> tuple[list[Object], list[str]]:
    objects, namespaces = body.get("objects", []), body.get("namespaces", [])
    if not isinstance(objects, list) or not all(
        isinstance(each, dict) and "uid" in each.get("metadata", {}) for each in objects
    ):
        raise HttpError(400, "objects must be a list of objects as the API server gave them")
    if not isinstance(namespaces, list) or not all(isinstance(each, str) and each for each in namespaces):
        raise HttpError(400, "namespaces must be a list of names")
    return objects, namespaces
