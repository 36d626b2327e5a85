import json
import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
CLUSTER = {
    "name": "demo",
    "arn": "arn:aws:eks:us-east-1:123456789012:cluster/demo",
    "version": "1.32",
    "status": "ACTIVE",
    "endpoint": "https://demo.example.com",
    "certificateAuthority": {"data": "Y2VydGlmaWNhdGU="},
    "kubernetesNetworkConfig": {"serviceIpv4Cidr": "10.77.0.0/16", "ipFamily": "ipv4"},
    "resourcesVpcConfig": {"vpcId": "vpc-0123456789abcdef0", "subnetIds": ["subnet-0aaaaaaaaaaaaaaaa"]},
}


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


@pytest.fixture
def render(drover, tmp_path):
    info = tmp_path / "cluster.json"
    info.write_text(json.dumps({"cluster": CLUSTER}))

    def run(kind="SelfManagedNodeGroup", **spec):
        manifest = {"apiVersion": "eks.drover.dev/v1alpha1", "kind": kind, "metadata": {"name": "web"}, "spec": spec}
        done = drover("render", "-f", "-", "--cluster-info", info, "-o", "json", stdin=json.dumps(manifest))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)[0]["userData"]

    return run
