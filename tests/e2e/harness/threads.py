"""Many scenarios at once within one test."""

import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from harness.scene import Scene
from harness.waiting import PATIENCE

AT_ONCE = 12


def together(scenarios: Mapping[str, Callable[[Scene], object]], at_once: int = AT_ONCE) -> None:
    """Runs each in a thread with a scene of its own, invariants included, and fails with every failure by name."""
    __tracebackhide__ = True
    # One operator deletes the objects of all the scenes, so more scenes take longer.
    deletion_timeout = PATIENCE * max(1, at_once / AT_ONCE)

    def play(name: str) -> str | None:
        try:
            with Scene(restores_sandbox=False, deletion_timeout=deletion_timeout) as scene:
                scenarios[name](scene)
        except Exception:
            return f"=== {name}\n{traceback.format_exc()}"
        return None

    with ThreadPoolExecutor(at_once) as pool:
        failures = list(filter(None, pool.map(play, scenarios)))
    if failures:
        raise AssertionError("\n".join([f"{len(failures)} of {len(scenarios)} scenarios failed", *failures]))
