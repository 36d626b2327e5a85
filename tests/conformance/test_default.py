"""With no account on its command line, `make conformance` starts a sandbox of its own."""

import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]


@pytest.mark.slow
def test_it_passes_against_the_sandbox_whatever_the_shell_has_set(tmp_path):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(
        ["make", "-o", "build", "conformance", f"CARGO_TARGET_DIR={tmp_path}"],
        cwd=REPOSITORY,
        env=kept | {"ACCOUNT": "not-an-account", "CLUSTER": "not a cluster"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (report,) = (path.read_text() for path in tmp_path.glob("conformance/*/report.md"))
    assert "Steps: 9 passed. Left behind: 0." in report
    assert "| Endpoints | not AWS's default ones, as in the sandbox |" in report
