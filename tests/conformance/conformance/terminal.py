"""What the user sees while a run goes on. Unlike the report, it names their resources."""

import contextlib
import os


def say(message: str) -> None:
    # A closed terminal or pipe must not stop the clean-up.
    with contextlib.suppress(OSError):
        os.write(1, f"{message}\n".encode(errors="replace"))
