"""Many scenarios at once within one test."""

import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from harness.scene import Scene


def together(scenarios: Mapping[str, Callable[[Scene], object]], at_once: int = 12) -> None:
    """Runs each in a thread with a scene of its own, invariants included, and fails with every failure by name."""
    __tracebackhide__ = True

    def play(name: str) -> str | None:
        try:
            with Scene(restores_sandbox=False) as scene:
                scenarios[name](scene)
        except Exception:
            return f"=== {name}\n{traceback.format_exc()}"
        return None

    with ThreadPoolExecutor(at_once) as pool:
        failures = list(filter(None, pool.map(play, scenarios)))
    if failures:
        raise AssertionError("\n".join([f"{len(failures)} of {len(scenarios)} scenarios failed", *failures]))
