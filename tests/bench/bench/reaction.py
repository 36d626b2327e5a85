"""How soon the operator acts on one group while it checks the others."""

import statistics
import time
from collections.abc import Callable
from datetime import datetime

from bench.fleet import Fleet, group_name, is_settled
from harness import Object, Resource, sandbox, wait_for
from sandbox.kube.aws_auth import without_role

EDITS = 11
REPAIRS = 5
"""After these, the operator takes it for a fight with another writer and pauses."""


def _probe(fleet: Fleet) -> Resource:
    return Resource("NodeGroup", group_name("NodeGroup", 0), fleet.clusters[0].name)


def _median_ms(sample: Callable[[], float], count: int, resync: float) -> float:
    """The samples span at least one period, so that they meet every phase of a drift check."""
    seconds = []
    for _ in range(count):
        seconds.append(sample())
        time.sleep(max(resync / count, 0.7))
    return statistics.median(seconds) * 1000


def edit_ms(fleet: Fleet, resync: float) -> float:
    """From sending a new maximum size until AWS gets the first write."""
    group = _probe(fleet)

    def sample() -> float:
        size = group.get()["spec"]["scaling"]["max"] + 1
        sent = time.time()
        group.patch(scaling={"max": size})
        writes = wait_for("a write", lambda: [each for each in sandbox("GET", "/calls", since=sent) if each["write"]])
        wait_for("the edit to end", lambda: is_settled(group.get()))
        return float(writes[0]["time"] - sent)

    return _median_ms(sample, EDITS, resync)


def repair_ms(fleet: Fleet, resync: float) -> float:
    """From sending an aws-auth without the group's role until the API server gets the operator's write."""
    cluster, role = fleet.clusters[0], _probe(fleet).status["roleARN"]

    def repairs() -> list[Object]:
        return [each for each in sandbox("GET", "/kube-writes") if each["name"] == "aws-auth" and each["code"] == 200]

    def sample() -> float:
        roles = without_role((cluster.aws_auth() or {})["data"]["mapRoles"], role)
        sandbox("DELETE", "/kube-writes")
        sent = time.time()
        cluster.kube.patch("ConfigMap", "aws-auth", "kube-system", body={"data": {"mapRoles": roles}})
        # Asking at once would take the processor from what is being timed.
        time.sleep(0.5)
        written = wait_for("the repair", repairs)[0]["time"]
        assert cluster.role_entries(role), "the operator's write did not restore the mapping"
        return datetime.fromisoformat(written).timestamp() - sent

    return _median_ms(sample, REPAIRS, resync)
