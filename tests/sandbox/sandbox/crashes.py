"""Every failure of the sandbox's own code. A dead simulator does no harm to a workload, so a test would pass."""

import contextlib
import sys
import time
import traceback
from collections.abc import Iterator
from typing import TypedDict


class Crash(TypedDict):
    time: float
    where: str
    error: str


_crashes: list[Crash] = []


def record(where: str, error: BaseException | str | None) -> None:
    text = error if isinstance(error, str) else "".join(traceback.format_exception(error))
    _crashes.append({"time": time.time(), "where": where, "error": text})
    with contextlib.suppress(OSError):
        print(f"sandbox: {where} crashed: {text}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def recorded(where: str) -> Iterator[None]:
    """Records an exception and goes on, so that the tests that come later still have their simulator."""
    try:
        yield
    except Exception as error:
        record(where, error)


def since(moment: float = 0) -> list[Crash]:
    return [crash for crash in _crashes if crash["time"] >= moment]
