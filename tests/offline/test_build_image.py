"""What scripts/build-image refuses before it compiles anything."""

import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
REACHED_CARGO = 42


@pytest.fixture
def build_with(tmp_path):
    def build(getconf):
        for name, body in {"getconf": getconf, "cargo": f"exit {REACHED_CARGO}"}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "ENGINE": "false", "CA_BUNDLE": os.devnull}
        command = [REPOSITORY / "scripts/build-image", "drover:test"]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    return build


@pytest.mark.parametrize("version", ["2.9", "2.26", "2.33"])
def test_a_glibc_that_cannot_resolve_names_when_static_is_refused(build_with, version):
    done = build_with(f"echo glibc {version}")
    assert done.returncode == 1
    assert f"glibc {version} could resolve no name" in done.stderr
    assert "2.34 or later" in done.stderr


@pytest.mark.parametrize("getconf", ["echo glibc 2.34", "echo glibc 2.39.9000", "echo glibc 3.0", "exit 1"])
def test_a_newer_glibc_or_another_c_library_is_accepted(build_with, getconf):
    assert build_with(getconf).returncode == REACHED_CARGO
