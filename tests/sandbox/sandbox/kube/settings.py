"""The annotations by which an object tells the simulators how it behaves. They reach no other test's objects."""

import re

from sandbox.kube.client import Object

PREFIX = "sandbox.drover.dev/"


def setting(item: Object, name: str) -> str:
    """Empty if it is not set."""
    return str(item["metadata"].get("annotations", {}).get(PREFIX + name, ""))


def seconds(item: Object, name: str, default: float) -> float:
    given = setting(item, name)
    if given and not re.fullmatch(r"\d+(\.\d+)?", given):
        raise ValueError(f"{PREFIX}{name} of {item['metadata']['name']} must be a number of seconds; it is {given!r}")
    return float(given) if given else default
