"""One thread that runs a cluster's simulated actors, so that they need no locks among themselves."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable, Hashable

from sandbox import crashes
from sandbox.kube.client import UNREACHABLE, ApiError

log = logging.getLogger(__name__)

CONFLICT_DELAY = 0.02
RETRY_DELAY = 1.0
MALFORMED = (400, 415, 422)


class WorkQueue:
    """A job is a function and its arguments. It runs again if the API server refuses it, and is queued only once."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._changed = threading.Condition()
        self._heap: list[tuple[float, int, Callable[..., None], tuple[Hashable, ...]]] = []
        self._due: dict[Hashable, float] = {}
        self._order = itertools.count()

    def add(self, job: Callable[..., None], *args: Hashable, delay: float = 0) -> None:
        due = time.monotonic() + delay
        with self._changed:
            if due < self._due.get((job, args), float("inf")):
                self._due[job, args] = due
                heapq.heappush(self._heap, (due, next(self._order), job, args))
                self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self.stopped.set()
            self._changed.notify()

    def run(self) -> None:
        while next_job := self._take():
            job, args = next_job
            with crashes.recorded(job.__qualname__):
                self._attempt(job, args)

    def _attempt(self, job: Callable[..., None], args: tuple[Hashable, ...]) -> None:
        try:
            job(*args)
        except ApiError as error:
            if error.status in MALFORMED:
                raise
            if error.status not in (UNREACHABLE, 409):
                log.info("%s%s will be tried again: %s", job.__qualname__, args, error)
            self.add(job, *args, delay=CONFLICT_DELAY if error.status == 409 else RETRY_DELAY)

    def _take(self) -> tuple[Callable[..., None], tuple[Hashable, ...]] | None:
        with self._changed:
            while not self.stopped.is_set():
                wait = self._heap[0][0] - time.monotonic() if self._heap else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                due, _, job, args = heapq.heappop(self._heap)
                if self._due.get((job, args)) == due:
                    del self._due[job, args]
                    return job, args
        return None
