"""Unpacks the node's programs from the distribution's packages on first use. It installs nothing, and needs no root."""

import shutil
import sys
import tempfile
from pathlib import Path

from sandbox.toolchain import install_once, run_installer

PACKAGES = ("busybox-static", "containerd", "runc")
PROGRAMS = ("busybox", "containerd", "containerd-shim-runc-v2", "ctr", "runc")


def programs() -> Path:
    """Returns a folder to put on PATH."""
    return install_once("node", [Path("/etc/os-release").read_text(), *PACKAGES, *PROGRAMS], _unpack) / "bin"


def _unpack(prefix: Path) -> None:
    if not shutil.which("apt-get"):
        sys.exit(f"the node needs Debian's or Ubuntu's {', '.join(PACKAGES)}, and this machine has no apt-get")
    (prefix / "bin").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "lists/partial").mkdir(parents=True)
        # With lists of its own, apt-get changes nothing of the machine's.
        apt = ("apt-get", "-qq", "-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}")
        run_installer(*apt, "update")
        run_installer("env", "--chdir", folder, *apt, "download", *PACKAGES)
        for package in folder.glob("*.deb"):
            run_installer("dpkg-deb", "--extract", package, folder / "root")
        for program in PROGRAMS:
            shutil.copy(next(folder.glob(f"root/**/*bin/{program}")), prefix / "bin")
    (prefix / "bin/ip").symlink_to("busybox")
