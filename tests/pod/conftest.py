import os
from pathlib import Path

import pytest

from harness import control
from pod import control_plane, node, release
from pod.resolver import Resolver
from sandbox.processes import Processes


@pytest.fixture(scope="session")
def resolver():
    if reason := os.environ.get("POD_SKIP"):
        pytest.skip(reason)
    # These tests add addresses and start a kubelet.
    if b"tests/pod/init" not in Path("/proc/1/cmdline").read_bytes():
        pytest.exit("these tests need namespaces of their own: run them with tests/pod/run", 2)
    return Resolver()


@pytest.fixture(scope="session", autouse=True)
def installed(resolver, tmp_path_factory):
    control.alone = True
    archive = Path(os.environ["POD_IMAGE"])
    processes = Processes(tmp_path_factory.mktemp("node"), Path(os.environ["SANDBOX_LOGS"]))
    try:
        kubeconfig = control_plane.start(processes)
        os.environ["KUBECONFIG"] = str(kubeconfig)
        node.start(processes, kubeconfig, archive)
        release.install(archive)
        yield
        control.assert_no_crash(since=0)
    finally:
        processes.stop()
