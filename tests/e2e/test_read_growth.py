"""What a change costs the API servers grows no faster than the group."""

import time
from collections import Counter

import pytest

from harness import sandbox, size, together, waiting
from harness.changes import running

MOST_TIMES = 10.5


def reads_so_far():
    """The Lease is read by the clock, whatever drover does."""
    found = sandbox("GET", "/kube-reads")
    counts = {f"{cluster}: {what}": count for cluster, own in found.items() for what, count in own.items()}
    return Counter({what: count for what, count in counts.items() if not what.endswith(" leases")})


def reads_of_a_replacement(nodes):
    reads = Counter()

    def replace(scene):
        group = scene.group("NodeGroup", scaling=size(nodes, most=nodes))
        group.wait_ready()
        app = scene.workload(group, nodes, nodes * 9 // 10)
        before, began = reads_so_far(), time.monotonic()

        group.patch(instanceTypes=["m5.large"])
        group.wait_ready()

        reads.update(reads_so_far() - before)
        print(f"\n{nodes} nodes: {reads.total()} reads in {time.monotonic() - began:.0f} s: {dict(reads)}")
        assert running(group, "type") == ["m5.large"] * nodes
        assert app.least_ready_pods >= nodes * 9 // 10

    together({f"{nodes} nodes": replace})
    return reads


@pytest.mark.slow
@pytest.mark.exclusive
def test_a_replacement_of_200_nodes_makes_about_ten_times_the_reads_of_one_of_20(monkeypatch, capsys):
    monkeypatch.setattr(waiting, "stretch", 15)
    sandbox("POST", "/timings", node_join=600, terminated_visible=3600)

    with capsys.disabled():
        small, large = reads_of_a_replacement(20), reads_of_a_replacement(200)

    assert 0 < large.total() <= MOST_TIMES * small.total()
