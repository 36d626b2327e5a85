import contextlib
import fcntl
import os
import time

import pytest

pytest.register_assert_rewrite("harness")

from harness import Scene, control, locks, restore_sandbox  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    if "SANDBOX_URL" not in os.environ:
        raise pytest.UsageError("these tests need a sandbox: run them with tests/e2e/run")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow", False):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    items.sort(key=lambda item: item.get_closest_marker("exclusive") is not None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    control.alone = item.get_closest_marker("exclusive") is not None
    with locks.held("sandbox", fcntl.LOCK_EX if control.alone else fcntl.LOCK_SH):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A crash or a broken invariant fails the test itself, where a fixture could only report an error beside it."""
    began = time.time()
    try:
        with item.funcargs.get("scene") or contextlib.nullcontext():
            return (yield)
    finally:
        control.assert_no_crash(since=began)


@pytest.fixture(autouse=True)
def sandbox_as_found():
    yield
    if control.alone:
        restore_sandbox()


@pytest.fixture
def scene(request):
    scene = Scene()
    for marker in request.node.iter_markers("waive"):
        scene.waive(*marker.args)
    yield scene
    scene.release()
