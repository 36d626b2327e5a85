"""`drover plan`, as a pull request's workflow runs it."""

import functools
import json
import os
import subprocess

from harness.commands import REPOSITORY, Done
from harness.control import environment_of, sandbox
from harness.kube import Object
from harness.resource import Resource
from harness.waiting import PATIENCE


@functools.cache
def _reader() -> dict[str, str]:
    policy = json.loads((REPOSITORY / "deploy/iam/read-only-policy.json").read_text())
    made = sandbox("POST", "/principals", name=f"reader-{os.getpid()}", policy=policy)
    return environment_of(made)


def in_git(resource: Resource, **spec: object) -> Object:
    """Its manifest, with these fields of the spec replaced."""
    item = resource.get()
    metadata = {key: item["metadata"][key] for key in ("name", "namespace") if key in item["metadata"]}
    return {"apiVersion": item["apiVersion"], "kind": item["kind"], "metadata": metadata, "spec": item["spec"] | spec}


def run_plan(manifests: list[Object], *flags: str, code: int = 0, kubeconfig: bool = False) -> Done:
    """Has the shipped read-only policy and, unless `kubeconfig`, no management cluster."""
    env = {key: value for key, value in os.environ.items() if kubeconfig or key != "KUBECONFIG"} | _reader()
    command, stdin = ["drover", "plan", "-f", "-", *flags], "\n---\n".join(map(json.dumps, manifests))
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert done.returncode == code, f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def plans(manifests: list[Object], *flags: str, code: int = 0, kubeconfig: bool = False) -> dict[str, Object]:
    """By the group's name."""
    done = run_plan(manifests, "-o", "json", *flags, code=code, kubeconfig=kubeconfig)
    return {each["name"]: each for each in json.loads(done.stdout)}


def changes(plan: Object) -> dict[str, tuple[str | None, str | None, str]]:
    """From, to and disruption, by field."""
    steps = (step for step in plan["steps"] if "field" in step)
    return {step["field"]: (step.get("from"), step.get("to"), step["disruption"]) for step in steps}
