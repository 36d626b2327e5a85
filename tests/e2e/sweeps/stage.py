"""Plays scenarios side by side under one operator, and disturbs it from the first act to the last."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import Scene, restore_sandbox, sandbox, together
from harness.waiting import once_still
from sweeps.end_state import assert_becomes, end_state
from sweeps.mixed_changes import LAUNCHES_BY_CHANCE
from sweeps.scenarios import SCENARIOS

EndStates = dict[str, list[str]]
SECONDS_STILL = 2


class Stage:
    def __init__(self, names: Iterable[str], expected: EndStates | None = None) -> None:
        self.names = list(names)
        self.acting: dict[str, str] = {}
        """The scenarios that drover has not finished, by the ids of their scenes."""
        self.scenes: dict[str, Scene] = {}
        """By scenario."""
        self.end_states: EndStates = {}
        self._expected = expected
        self._set = threading.Semaphore(0)
        self._begun, self._over = threading.Event(), threading.Event()

    def play(self, disturb: Callable[["Stage"], None]) -> None:
        """`disturb` is called when every scene is set. It calls `begin`, and returns when none is acting."""
        __tracebackhide__ = True
        # drover backs off in real seconds, so a lifecycle hook must last as long as AWS's does.
        sandbox("POST", "/timings", terminated_visible=3600, hook_second=1)
        # Nodes and pods start more slowly the more scenes start some at once. The real EKS waits 15 minutes for each.
        eks_patience = 20 + 2 * len(self.names)
        sandbox("POST", "/timings", node_join=eks_patience, drain=eks_patience)
        with ThreadPoolExecutor(1) as pool:
            played = pool.submit(together, {name: partial(self._play, name) for name in self.names}, len(self.names))
            try:
                for _ in self.names:
                    assert self._set.acquire(timeout=600), "a scene was never set"
                disturb(self)
            finally:
                restore_sandbox()
                self._begun.set()
                self._over.set()
            played.result()

    def begin(self) -> None:
        self._begun.set()

    def watch(self) -> None:
        self.begin()
        while self.acting:
            time.sleep(0.2)

    def _play(self, name: str, scene: Scene) -> None:
        try:
            act = SCENARIOS[name](scene)
            self.acting[scene.id], self.scenes[name] = name, scene
        finally:
            self._set.release()
        self._begun.wait()
        try:
            group = act()
            # The scene remembers them, for when AWS no longer does.
            group.instances(ended=True)
        finally:
            del self.acting[scene.id]
        self._over.wait()
        read = partial(end_state, scene, group, counts_launches=name not in LAUNCHES_BY_CHANCE)
        if self._expected is None:
            self.end_states[name] = once_still(read, SECONDS_STILL)
        else:
            assert_becomes(self._expected[name], read, ("undisturbed", "disturbed"))
