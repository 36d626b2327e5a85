"""What a machine would do with its user data, worked out with no help from drover.

`parse("AL2023", data)` gives the one `Join` that the data makes, or raises `BootError` with the reason.
"""

from sandbox.kube.userdata import al2, al2023, bottlerocket, windows
from sandbox.kube.userdata.join import BootError, Join, check
from sandbox.ports import OsFamily

__all__ = ["BootError", "Join", "check", "parse"]

PARSERS = {"AL2": al2.parse, "AL2023": al2023.parse, "Bottlerocket": bottlerocket.parse, "Windows": windows.parse}


def parse(os: OsFamily, user_data: bytes | str) -> Join:
    return PARSERS[os](user_data.encode() if isinstance(user_data, str) else user_data)
