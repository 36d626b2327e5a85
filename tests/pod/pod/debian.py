"""The node's programs, from the distribution's packages."""

import sys
from pathlib import Path

from sandbox import debian
from sandbox.toolchain import install_once

PACKAGES = ("busybox-static", "containerd", "runc")
PROGRAMS = ("busybox", "containerd", "containerd-shim-runc-v2", "ctr", "runc")


def programs() -> Path:
    """Returns a folder to put on PATH."""
    if not debian.is_available():
        sys.exit(f"the node needs Debian's or Ubuntu's {', '.join(PACKAGES)}, and this machine has no apt-get")
    root = debian.unpacked("node-packages", PACKAGES)

    def link(prefix: Path) -> None:
        prefix.mkdir()
        for program in PROGRAMS:
            (prefix / program).symlink_to(next(root.glob(f"**/*bin/{program}")))
        (prefix / "ip").symlink_to("busybox")

    return install_once("node", [str(root), *PROGRAMS], link)
