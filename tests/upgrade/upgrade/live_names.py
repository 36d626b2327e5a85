"""The JSON keys that the commands print, and the metrics that the operator serves, read in the sandbox."""

import json
import re
from collections.abc import Iterator
from urllib.request import urlopen

from harness import REPOSITORY, Scene, drover, operator
from harness.plans import in_git
from upgrade.names import Name

CLUSTER_INFO = REPOSITORY / "tests/offline/data/cluster.json"
# These hold fields of the CRDs, which are listed already.
OPAQUE = ("spec",)


def offered(scene: Scene) -> set[Name]:
    group = scene.group("NodeGroup", rollout={"approval": "Manual"})
    group.wait_ready()
    group.patch(diskSize=30)
    group.wait_reason("AwaitingApproval")
    # A metric is served only once it has a value.
    scene.group("NodeGroup", "stalled", labels={"team": "two words"}).wait_reason("InvalidSpec")

    manifest, namespace = json.dumps(in_git(group)), ("-n", scene.namespace)
    arguments = {
        "render": ("-f", "-", "--cluster-info", str(CLUSTER_INFO)),
        "plan": ("-f", "-"),
        "status": namespace,
        "doctor": namespace,
    }
    names = set(_metrics())
    for command, flags in arguments.items():
        done = drover(command, *flags, "-o", "json", stdin=manifest, code=None)
        assert done.stdout, f"drover {command} printed nothing: {done.stderr}"
        names |= {Name("key", f"drover {command}", path) for path in _paths(json.loads(done.stdout))}
    return names


def _paths(value: object, prefix: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for member in value:
            yield from _paths(member, prefix)
    elif isinstance(value, dict):
        for key, child in value.items():
            yield prefix + key
            if key not in OPAQUE:
                yield from _paths(child, f"{prefix}{key}.")


def _metrics() -> Iterator[Name]:
    address = json.loads(operator.log('"message":"starting"')[-1])["address"]
    with urlopen(f"http://{address}/metrics", timeout=30) as reply:
        for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", reply.read().decode(), re.M):
            yield Name("metric", "", f"{name}_total" if kind == "counter" else name)
