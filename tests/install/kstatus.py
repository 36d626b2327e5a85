"""What kstatus, the library that Flux judges health with, says of objects. Helm's `--wait` runs it."""

import json
import re
import tempfile
import uuid
from pathlib import Path

from harness import Object, management

from .harness import run

NOT_READY = re.compile(r"resource \w+/[\w-]*/(\S+) not ready\. status: (\w+)")
PLURALS = {
    "TargetCluster": "targetclusters",
    "NodeGroup": "namespaces/default/nodegroups",
    "SelfManagedNodeGroup": "namespaces/default/selfmanagednodegroups",
    "FargateProfile": "namespaces/default/fargateprofiles",
}


def helm_wait(objects: list[Object], seconds: float) -> dict[str, str]:
    """Installs a chart of objects that exist already. Returns the status of each that is not Current, by its name."""
    with tempfile.TemporaryDirectory() as folder:
        chart = Path(folder)
        (chart / "templates").mkdir()
        (chart / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": "groups", "version": "1.0.0"}))
        for number, each in enumerate(objects):
            metadata = {key: value for key, value in each["metadata"].items() if key in ("name", "namespace")}
            named = {"apiVersion": each["apiVersion"], "kind": each["kind"], "metadata": metadata}
            (chart / f"templates/{number}.yaml").write_text(json.dumps(named))
        flags = ("--take-ownership", "--wait=watcher", f"--timeout={seconds}s")
        done = run("helm", "install", f"groups-{uuid.uuid4().hex}", chart, *flags, check=False)
    found = dict(NOT_READY.findall(done.stderr))
    assert bool(found) == bool(done.returncode), done.stderr
    return found


def restore(snapshot: Object, name: str) -> Object:
    """Stores a copy of an object as it once was. The operator must be stopped."""
    kube, metadata = management(), snapshot["metadata"]
    path = f"/apis/{snapshot['apiVersion']}/{PLURALS[snapshot['kind']]}"
    copy = kube.call("POST", path, snapshot | {"metadata": {"name": name, "finalizers": metadata.get("finalizers")}})
    # A copy starts at generation 1, so its status is put as far behind as the original's was.
    observed = snapshot["status"]["observedGeneration"] - metadata["generation"] + 1
    kube.call("PUT", f"{path}/{name}/status", copy | {"status": snapshot["status"] | {"observedGeneration": observed}})
    if "deletionTimestamp" in metadata:
        kube.call("DELETE", f"{path}/{name}")
    return copy


def verdicts(states: dict[str, list[Object]]) -> dict[str, list[str]]:
    """The status of each snapshot. Helm reports only when its time is up, so all are judged in one run."""
    copies = {
        state: [restore(each, f"{state.lower()}-{number}") for number, each in enumerate(snapshots)]
        for state, snapshots in states.items()
    }
    for seconds in (3, 10, 60):
        found = helm_wait([each for group in copies.values() for each in group], seconds)
        # An object is Unknown until Helm has read it.
        if "Unknown" not in found.values():
            break
    return {state: [found.get(each["metadata"]["name"], "Current") for each in copies[state]] for state in copies}
