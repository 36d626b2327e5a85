"""Each place that outlives an exception records it."""

import threading
from types import SimpleNamespace

import pytest

from sandbox import crashes
from sandbox.aws.clock import Clock
from sandbox.kube.client import ApiError
from sandbox.kube.informer import Informer
from sandbox.kube.work_queue import WorkQueue
from sandbox.processes import Processes
from sandbox.server import Request, Server


@pytest.fixture
def recorded(monkeypatch):
    """Takes the crashes that the test causes, and waits for the first."""
    errors, first = [], threading.Event()
    monkeypatch.setattr(crashes, "record", lambda where, error: (errors.append(f"{where}: {error}"), first.set()))
    return lambda: first.wait(30) and errors


def fail(*_):
    raise KeyError("bug")


def send_nonsense():
    raise ApiError(422, "bug")


@pytest.mark.parametrize("job", [fail, send_nonsense])
def test_an_actor_crashes_and_the_next_still_runs(recorded, job):
    queue = WorkQueue()
    queue.add(job)
    queue.add(queue.stop)
    queue.run()
    [crash] = recorded()
    assert crash.startswith(job.__name__)


def test_a_listener_crashes(recorded):
    listing = {"items": [{"metadata": {"name": "a"}}], "metadata": {"resourceVersion": "1"}}
    informer, stopped = Informer(SimpleNamespace(get=lambda _: listing), "/things"), threading.Event()
    stopped.set()
    informer.listen(fail)
    informer.start(stopped)
    assert "bug" in recorded()[0]


def test_a_route_crashes(recorded):
    server = Server()
    server.route("GET", "/broken", fail)
    assert server.answer(Request("GET", "/broken", "", {}, b"")).status == 500
    server.stop()
    assert recorded() == ["GET /broken: 'bug'"]


def test_an_operation_of_aws_crashes(recorded):
    clock = Clock(threading.RLock())
    clock.start()
    clock.later(0, fail)
    assert "bug" in recorded()[0]
    clock.stop()


def test_a_program_that_exits_has_crashed_and_one_that_is_killed_has_not(recorded, tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("scratch"), tmp_path_factory.mktemp("logs"))
    killed = processes.start("killed", ["/bin/sleep", "60"], {})
    killed.must_keep_running()
    killed.kill()
    processes.start("scheduler", ["/bin/sh", "-c", "echo panic; exit 2"], {}).must_keep_running()
    assert recorded() == ["scheduler: scheduler exited with code 2:\npanic"]
    processes.stop()
