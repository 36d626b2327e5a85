"""Locks between the workers, and the threads, that share one sandbox."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def held(name: str, how: int = fcntl.LOCK_EX) -> Iterator[None]:
    """With `LOCK_NB`, raises `BlockingIOError` if it is taken."""
    folder = Path(os.environ["SANDBOX_LOGS"]) / "locks"
    folder.mkdir(exist_ok=True)
    with (folder / name).open("w") as file:
        fcntl.flock(file, how)
        yield
