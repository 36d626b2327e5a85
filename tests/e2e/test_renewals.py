"""Single nodes are replaced: when they are ill, when they are old, and on request."""

import time

import pytest

from harness import NODE_KINDS, drover, holds_for, sandbox, size

MANAGED, SELF_MANAGED = NODE_KINDS


def hang(instance_id):
    sandbox("POST", f"/instances/{instance_id}/hang")


def test_a_hung_node_is_replaced_and_a_fault_of_many_ends_no_instance(scene):
    scene.borrow_cluster(disruption={"maxGroups": 0})
    group = scene.group(SELF_MANAGED, scaling=size(3), nodeRepair={"after": "3s"})
    group.wait_ready()
    hung, *healthy = sorted(group.instance_ids())

    hang(hung)
    group.until("the hung node to go", lambda: hung not in group.instance_ids())
    [entry] = group.wait("its history", lambda item: "history" in item["status"])["status"]["history"]
    assert (entry["cause"], entry["outcome"]) == ("nodeRepair", "Completed")
    assert group.wait_ready()["nodes"]["ready"] == 3
    assert set(healthy) < group.instance_ids()

    group.patch(nodeRepair={"after": "8s"})
    group.wait_ready()
    since, before = time.time(), group.instance_ids()
    for each in healthy:
        hang(each)
    assert "2 of the 3 are unhealthy" in group.wait_stalled("RepairSuspended")
    holds_for("nothing is written", lambda: group.writes(since) == [], resyncs=2)
    assert group.instance_ids() == before


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_roll_replaces_one_node_of_whichever_group_has_it(scene, kind):
    group, other = scene.group(kind, scaling=size(2)), scene.group(SELF_MANAGED, "other", scaling=size(0, least=0))
    group.wait_ready()
    other.wait_ready()
    app, before = scene.workload(group, 2), group.instance_ids()
    node = group.nodes()[0]

    assert "no group here can replace" in drover("roll", "--node", "ip-0", "-n", scene.namespace, code=1).stderr
    done = drover("roll", "--node", node["metadata"]["name"], "-n", scene.namespace, "--wait")

    assert f"{group}: roll of the node" in done.stdout
    assert before - group.instance_ids() == {node["spec"]["providerID"].split("/")[-1]}
    assert (len(group.instance_ids()), app.least_ready_nodes) == (2, 2)
    assert "drover.dev/roll-node" not in other.get()["metadata"].get("annotations", {})


@pytest.mark.slow
@pytest.mark.parametrize("kind", NODE_KINDS)
def test_an_old_node_is_renewed_once_the_freeze_is_over(scene, kind):
    freeze = {"from": "2020-01-01T00:00:00Z", "until": "2999-01-01T00:00:00Z", "reason": "the sale"}
    cluster = scene.borrow_cluster(disruption={"freezes": [freeze]})
    group = scene.group(kind, scaling=size(1), maxNodeAge="60s")
    before = group.wait_ready() and group.instance_ids()

    assert "the sale" in group.wait_reason("Frozen")
    assert group.status["plan"]["cause"] == "maxNodeAge"
    cluster.patch(disruption={"freezes": None})
    group.until("a new node", lambda: before.isdisjoint(group.instance_ids()))
    group.patch(maxNodeAge=None)
    group.wait_ready()
