import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def drover():
    """Runs the binary that DROVER_BIN names. Standard input may be text or bytes."""
    binary = os.environ.get("DROVER_BIN", REPOSITORY / "target/debug/drover")

    def run(*arguments, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        done = subprocess.run([binary, *arguments], input=data, capture_output=True, timeout=60, check=False)
        return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())

    return run


@pytest.fixture(scope="session")
def shared():
    folder = REPOSITORY.parent / "shared"
    if not (folder / "cases").is_dir():
        pytest.skip("../shared/cases is absent")
    return folder
