"""These take a whole sandbox: tests/sandbox/run --no-operator -- pytest tests/conformance"""

import json
import os
import re
import secrets
import subprocess
import time
from pathlib import Path

import pytest

from conformance.aws import Aws
from conformance.kube import Kube
from harness import control, sandbox
from harness.aws import aws
from harness.waiting import wait_for
from sandbox.aws.behaviour import READINGS

REPOSITORY = Path(__file__).resolve().parents[2]
ACCOUNT = "123456789012"
IN_CLUSTER = "namespaces,clusterroles,clusterrolebindings,roles,rolebindings,deployments,pods,nodes"
PATIENCE = 900


class Conformance:
    """One `make conformance`."""

    def __init__(self, keys, folder, answer, variables):
        self._folder, self._log = folder, folder / "output"
        settings = {"ACCOUNT": ACCOUNT, "CLUSTER": "demo", "CARGO_TARGET_DIR": folder, **variables}
        given = [f"{name}={value}" for name, value in settings.items() if value is not None]
        env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                ["make", "-o", "build", "conformance", *given],
                cwd=REPOSITORY,
                env=env | keys,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        with self.process.stdin as stdin:
            stdin.write(answer)

    def succeeds(self):
        return self.process.wait(PATIENCE) == 0

    @property
    def output(self):
        return self._log.read_text()

    @property
    def name(self):
        return re.search(r"conformance-[0-9a-f]{10}", self.output)[0]

    @property
    def report(self):
        return (self._folder / "conformance" / self.name / "report.md").read_text()

    def rows(self, section):
        lines = re.search(rf"^## {section}\n\n(.*?)(\n\n|\Z)", self.report, re.S | re.M)[1].splitlines()
        return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines[2:]]


class User:
    """An administrator whose calls, unlike those of the sandbox's own, are logged, paged and subject to faults."""

    def __init__(self):
        self.name = f"tester-{secrets.token_hex(3)}"
        everything = {"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
        made = sandbox("POST", "/principals", name=self.name, policy=everything)
        self.arn = made["arn"]
        self.keys = {"AWS_ACCESS_KEY_ID": made["accessKeyId"], "AWS_SECRET_ACCESS_KEY": made["secretAccessKey"]}

    def admit(self):
        entry = {"clusterName": "demo", "principalArn": self.arn}
        aws("eks").create_access_entry(**entry)
        policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
        aws("eks").associate_access_policy(**entry, policyArn=policy, accessScope={"type": "cluster"})
        keys = {"AccessKeyId": self.keys["AWS_ACCESS_KEY_ID"], "SecretAccessKey": self.keys["AWS_SECRET_ACCESS_KEY"]}
        cluster = aws("eks").describe_cluster(name="demo")["cluster"]
        kube = Kube(Aws(None, keys | {"SessionToken": None}), cluster)
        wait_for("the access entry to work", lambda: kube.may("*", "*", "*"))

    def writes(self):
        return [call["action"] for call in sandbox("GET", "/calls", principal=self.name) if call["write"]]


@pytest.fixture(scope="session")
def in_sandbox():
    # These tests say yes to whatever account the environment leads to.
    if "SANDBOX_URL" not in os.environ:
        pytest.exit("run these as: tests/sandbox/run --no-operator -- python -m pytest tests/conformance", 2)
    control.alone = True
    # Two trials look at a state that otherwise passes within half a second.
    sandbox("POST", "/timings", eks_step=1.5, group_delete=3)


@pytest.fixture
def stranger(in_sandbox):
    return User()


@pytest.fixture
def user(stranger):
    stranger.admit()
    return stranger


@pytest.fixture
def conformance(stranger, tmp_path):
    started, began = [], time.time()

    def start(answer=b"yes\n", keys=stranger.keys, **variables):
        folder = tmp_path / str(len(started))
        folder.mkdir()
        started.append(Conformance(keys, folder, answer, variables))
        return started[-1]

    yield start
    sandbox("DELETE", "/faults")
    sandbox("POST", "/behaviour", **dict.fromkeys(READINGS))
    for each in started:
        each.process.terminate()
        each.process.wait(PATIENCE)
        print(each.output)
    control.assert_no_crash(began)


@pytest.fixture
def kubectl(in_sandbox, tmp_path):
    def run(cluster, *arguments):
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.write_text(json.dumps(sandbox("GET", f"/clusters/{cluster}/kubeconfig")))
        command = ["kubectl", "--kubeconfig", kubeconfig, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    return run


@pytest.fixture
def inventory(kubectl):
    def read(cluster="demo"):
        found = kubectl(cluster, "get", "configmap", "aws-auth", "-n", "kube-system", "-o=json", "--ignore-not-found")
        aws_auth = json.loads(found) if found else {"metadata": {}}
        return {
            **sandbox("GET", "/inventory"),
            "objects": kubectl(cluster, "get", IN_CLUSTER, "--all-namespaces", "-o=name").split(),
            "aws-auth": aws_auth.get("data"),
            "records": json.loads(aws_auth["metadata"].get("annotations", {}).get("drover.dev/mapped-roles", "{}")),
        }

    return read
