"""Unpacks and builds the released commits under cargo's target folder. Run as a module, it prepares them all."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from sandbox.toolchain import REPOSITORY

HOME = Path(__file__).resolve().parent.parent
TARGET = REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target")


class ReleaseError(Exception):
    pass


@dataclass(frozen=True)
class Release:
    version: str
    commit: str

    @property
    def source(self) -> Path:
        return TARGET / "releases" / self.commit

    @property
    def binary(self) -> Path:
        if prebuilt := os.environ.get("RELEASE_BINARIES"):
            return Path(prebuilt).resolve() / f"drover-{self.version}"
        return self.source / "drover"

    def unpack(self) -> None:
        if self.source.exists():
            return
        archive = subprocess.run(["git", "archive", self.commit], cwd=REPOSITORY, capture_output=True, check=False)
        if archive.returncode:
            raise ReleaseError(
                f"git cannot read commit {self.commit[:7]}, which is release {self.version}: "
                f"{archive.stderr.decode().strip()}\nIn a shallow clone, run `git fetch --unshallow`."
            )
        partial = self.source.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", partial], input=archive.stdout, check=True)
        partial.rename(self.source)

    def build(self) -> None:
        """Shares today's target folder, so that dependencies which have not changed are not compiled again.

        There cargo would take two checkouts of one package for the same, and call either's output fresh for the
        other. So the release is built under a version and a binary name of its own.
        """
        if self.binary.exists():
            return
        if os.environ.get("RELEASE_BINARIES"):
            raise ReleaseError(f"{self.binary} does not exist. Put it there, or unset RELEASE_BINARIES to build it.")
        version, name = f"{self.version}+{self.commit[:7]}", f"drover-{self.commit[:7]}"
        for file in ("Cargo.toml", "Cargo.lock"):
            _replace(self.source / file, r'(name = "drover"\nversion = )".*"', rf'\1"{version}"')
        _replace(self.source / "Cargo.toml", r'(\[\[bin\]\]\nname = )"drover"', rf'\1"{name}"\npath = "src/main.rs"')

        cargo = shlex.split(os.environ.get("CARGO", "cargo"))
        command = [*cargo, "build", "--locked", "--bin", name, "--target-dir", str(TARGET)]
        if subprocess.run(command, cwd=self.source, check=False).returncode:
            raise ReleaseError(f"release {self.version} does not build in {self.source}")
        built = TARGET / "debug" / name
        said = subprocess.check_output([built, "--version"], text=True).strip()
        if said != f"drover {version}":
            raise ReleaseError(f"{built} calls itself {said!r}, so it is not the code of release {self.version}")
        built.rename(self.binary)


def _replace(file: Path, pattern: str, replacement: str) -> None:
    file.write_text(re.sub(pattern, replacement, file.read_text(), count=1))


def releases() -> list[Release]:
    lines = (HOME / "releases.txt").read_text().splitlines()
    return [Release(*line.split()) for line in lines if line and not line.startswith("#")]


if __name__ == "__main__":
    try:
        for release in releases():
            release.unpack()
            release.build()
    except ReleaseError as error:
        sys.exit(str(error))
