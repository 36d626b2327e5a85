"""Waiting on conditions, for as long as AWS may take. A wait ends early when the user interrupts the run."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

MINUTE = 60.0
PROPAGATION = 3 * MINUTE
"""Until a new role or access entry works (IAM-7, AUTH-13)."""
OPERATION = 45 * MINUTE
"""Until a group is created, updated or deleted. The SDK's longest waiter allows 40 minutes (EKS-4)."""

interrupted = threading.Event()


class Failure(Exception):
    """A step did not go as it should."""


class Interrupted(Exception):
    def __init__(self) -> None:
        super().__init__("the run was interrupted")


def pause_after(elapsed: float) -> float:
    """A long wait looks less often, to spare the account's rate limits."""
    return min(max(elapsed / 15, 0.5), 15)


def check_interrupt() -> None:
    if interrupted.is_set():
        raise Interrupted


def poll(probe: Callable[[], T | None], timeout: float) -> T | None:
    """Returns the probe's first true value, or None if there is none in time."""
    began = time.monotonic()
    while True:
        check_interrupt()
        if found := probe():
            return found
        if (elapsed := time.monotonic() - began) > timeout:
            return None
        interrupted.wait(pause_after(elapsed))


def wait_for(what: str, probe: Callable[[], T | None], timeout: float, explain: Callable[[], str] = str) -> T:
    if found := poll(probe, timeout):
        return found
    raise Failure(f"waited {timeout / MINUTE:.0f} minutes for {what}. {explain()}".strip())
