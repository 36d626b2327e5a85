import os

import pytest

from harness import control

from .harness import remove_drover


@pytest.fixture(scope="session", autouse=True)
def in_sandbox():
    # These tests delete every CRD of the cluster that KUBECONFIG names.
    if "SANDBOX_URL" not in os.environ:
        pytest.exit("run these as: tests/sandbox/run --no-operator -- python -m pytest tests/install", 2)
    control.alone = True


@pytest.fixture
def bare_cluster(in_sandbox):
    remove_drover()
