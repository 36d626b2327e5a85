"""Installs the pinned Python packages and programs on first use. Needs only the standard library."""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

HOME = Path(__file__).resolve().parent.parent
REPOSITORY = HOME.parent.parent
REQUIREMENTS = HOME / "requirements.txt"
CONDA_PACKAGES = HOME / "conda-packages.txt"
OLDEST_PYTHON = (3, 11)


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drover"


def pins(path: Path) -> list[str]:
    lines = (line.strip() for line in path.read_text().splitlines())
    return sorted(line for line in lines if line and not line.startswith("#"))


def install_once(kind: str, key: list[str], install: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256("\n".join([platform.machine(), *key]).encode()).hexdigest()[:12]
    prefix = cache_dir() / f"{kind}-{digest}"
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f"{kind}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"sandbox: installing {kind} into {prefix} (first use only)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            install(prefix)
            complete.touch()
    return prefix


def run_installer(*command: str | Path) -> None:
    done = subprocess.run(command, cwd=HOME, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False)
    if done.returncode:
        sys.exit(f"sandbox: set-up failed at: {' '.join(map(str, command))}")


def install_packages(prefix: Path) -> None:
    run_installer(sys.executable, "-m", "venv", prefix)
    pip = ["-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]
    run_installer(prefix / "bin/python", *pip, "-r", REQUIREMENTS)


def packages() -> Path:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("sandbox: python3 must be version 3.11 or later")
    return install_once("python", [sys.base_prefix, sys.version, *pins(REQUIREMENTS)], install_packages) / "bin"


def programs(specs: list[str]) -> Path:
    def install(prefix: Path) -> None:
        run_installer(packages() / "python", "-m", "sandbox.conda", prefix, *specs)

    return install_once("programs", specs, install) / "bin"


def ensure() -> list[Path]:
    """Returns the folders to put on PATH, the Python environment's first."""
    return [packages(), programs(pins(CONDA_PACKAGES))]


def execute(command: list[str]) -> None:
    """Replaces this process with `command`, with the tools on PATH and the `sandbox` package importable."""
    path = os.pathsep.join([*map(str, ensure()), os.environ.get("PATH", os.defpath)])
    imports = os.pathsep.join(filter(None, [str(HOME), os.environ.get("PYTHONPATH")]))
    # Compiling moto and botocore takes seconds, so bytecode is always kept, outside the checkout.
    env = {**os.environ, "PATH": path, "PYTHONPATH": imports, "PYTHONPYCACHEPREFIX": str(cache_dir() / "bytecode")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        print(f"sandbox: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
