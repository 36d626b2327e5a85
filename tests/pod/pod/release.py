"""drover's Helm release in the pod's cluster."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from harness import REPOSITORY, Object, sandbox, waiting
from pod import image, resolver

T = TypeVar("T")

NAMESPACE = "drover-system"


def run(*command: str | Path, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600, check=False)
    assert not (check and done.returncode), f"{' '.join(map(str, command))}:\n{done.stdout}{done.stderr}\n{_state()}"
    return done


def kubectl(*arguments: str | Path, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
    return run("kubectl", *arguments, stdin=stdin, check=check)


def get(*arguments: str) -> Object:
    found: Object = json.loads(kubectl("get", *arguments, "-o", "json").stdout)
    return found


def pods() -> dict[str, Object]:
    return {each["metadata"]["name"]: each for each in get("pods", "-n", NAMESPACE)["items"]}


def leaders() -> set[str]:
    """The pods that hold a Lease."""
    holders = (each["spec"].get("holderIdentity") for each in get("leases", "-n", NAMESPACE)["items"])
    return {holder.rpartition("_")[0] for holder in holders if holder}


def wait_for(what: str, probe: Callable[[], T | None]) -> T:
    return waiting.wait_for(what, probe, explain=_state)


def helm(verb: str, *flags: str, check: bool = True, **values: object) -> subprocess.CompletedProcess[str]:
    command = ("helm", verb, "drover", str(REPOSITORY / "charts/drover"), "-n", NAMESPACE, "-f", "-", *flags)
    return run(*command, f"--timeout={waiting.PATIENCE}s", stdin=json.dumps(values), check=check)


def aws_at(url: str) -> list[Object]:
    """The value of `extraEnv` that has the pods call AWS there."""
    env = {
        "AWS_ENDPOINT_URL": url,
        # An EKS token names STS, and the sandbox accepts only its own address there.
        "AWS_ENDPOINT_URL_STS": os.environ["SANDBOX_URL"],
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return [{"name": name, "value": value} for name, value in env.items()]


def install(archive: Path) -> None:
    """With the chart's defaults, but for the image, the way to the sandbox, shorter waits and a TargetCluster."""
    kubectl("apply", "-f", REPOSITORY / "deploy/base/namespace.yaml")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "aws"}}
    keys = sandbox("GET", "/operator/keys")
    kubectl("create", "-n", NAMESPACE, "-f", "-", stdin=json.dumps(secret | {"stringData": keys}))
    repository, _, tag = image.describe(archive)[0].rpartition(":")
    helm(
        "install",
        "--wait",
        image={"repository": repository, "tag": tag},
        aws={"region": os.environ["AWS_REGION"], "credentialsSecret": "aws"},
        extraEnv=aws_at(os.environ["SANDBOX_URL"].replace("127.0.0.1", resolver.SANDBOX_HOST)),
        targetClusters={"default": {"labels": {"shard": "a"}, "spec": {"eksName": "demo"}}},
        resync="5s",
        settle="1s",
        poll="500ms",
    )


def _state() -> str:
    commands = (
        ("get", "nodes,pods,events", "-A"),
        ("get", "drover", "-A", "-o", "jsonpath={.items[*].status}"),
        ("logs", "-n", NAMESPACE, "-l", "app.kubernetes.io/name=drover", "--prefix"),
    )
    return "\n".join(kubectl(*command, check=False).stdout for command in commands)
