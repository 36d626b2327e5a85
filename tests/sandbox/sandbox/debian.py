"""Unpacks packages of the machine's distribution into a folder. It installs nothing, and needs no root."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sandbox.toolchain import install_once, run_installer


def is_available() -> bool:
    return shutil.which("apt-get") is not None


def unpacked(name: str, packages: Sequence[str]) -> Path:
    """Returns the folder that stands for `/`. The packages are fetched on first use."""

    def unpack(prefix: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "lists/partial").mkdir(parents=True)
            # With lists of its own, apt-get changes nothing of the machine's.
            apt = ("apt-get", "-qq", "-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}")
            run_installer(*apt, "update")
            run_installer("env", "--chdir", folder, *apt, "download", *packages)
            for package in folder.glob("*.deb"):
                run_installer("dpkg-deb", "--extract", package, prefix)

    return install_once(name, [Path("/etc/os-release").read_text(), *packages], unpack)
