"""Nodes that are gone or out of sight, and what the status says of them."""

import pytest

from harness import NODE_KINDS, condition, sandbox, size
from harness.changes import running

MANAGED, SELF_MANAGED = NODE_KINDS


def test_a_group_that_lost_some_nodes_says_so_and_one_that_lost_all_stalls(scene):
    scarce = "r5n.large"
    group = scene.group(SELF_MANAGED, capacityType="SPOT", instanceTypes=[scarce], scaling=size(3, least=0, most=5))
    group.wait_ready()
    first, *others = group.instance_ids()
    sandbox("POST", "/capacity", instanceType=scarce, available=False)
    scene.defer(lambda: sandbox("POST", "/capacity", instanceType=scarce, available=True))
    group.patch(rollout={"readyTimeout": "2s"})
    group.wait_ready()

    sandbox("POST", f"/instances/{first}/interrupt")
    short = group.wait("to count its nodes", lambda item: "2 of 3" in condition(item, "Ready")["message"])
    assert condition(short, "Ready")["status"] == "True"

    for instance in others:
        sandbox("POST", f"/instances/{instance}/interrupt")
    stalled = group.wait("to stall", lambda item: condition(item, "Stalled"))
    assert "capacity" in condition(stalled, "Stalled")["message"].lower()
    assert (condition(stalled, "Ready")["status"], stalled["status"]["nodes"]["ready"]) == ("False", 0)

    sandbox("POST", "/capacity", instanceType=scarce, available=True)
    group.wait_nodes(3)
    group.wait_ready()


def test_nodes_that_cannot_be_seen_are_not_reported_as_none(scene):
    # An API server that is starting forbids everything until it has read its RBAC.
    scene.waive("permitted")
    cluster = scene.borrow_cluster()
    group = scene.group(SELF_MANAGED, scaling=size(1))
    group.wait_ready()

    sandbox("POST", f"{cluster.route}/apiserver/stop")
    try:
        group.wait_reason("TargetUnreachable")
        assert group.status["nodes"] == {"desired": 1}
    finally:
        sandbox("POST", f"{cluster.route}/apiserver/start")

    assert group.wait_ready()["nodes"] == {"desired": 1, "ready": 1, "upToDate": 1}


@pytest.mark.slow
def test_a_group_follows_a_cluster_that_is_made_again_in_a_new_vpc(scene):
    # An API server that is starting forbids everything until it has read its RBAC.
    scene.waive("permitted")
    cluster = scene.new_cluster({})
    group = scene.group(SELF_MANAGED, scaling=size(1))
    group.wait_ready()
    eks = cluster.aws("eks")
    # Both VPCs hand out the same addresses. The old node gets a later one, so that the two nodes differ in name.
    [first] = group.instance_ids()
    sandbox("POST", f"/instances/{first}/interrupt")
    group.until("another instance", lambda: group.instance_ids() - {first})
    group.wait_nodes(1)

    eks.delete_cluster(name=cluster.eks_name)
    group.wait_reason("ClusterNotFound")
    group.until("the cluster to go", lambda: cluster.eks_name not in eks.list_clusters()["clusters"])
    subnets = sandbox("POST", "/clusters", name=cluster.eks_name)["privateSubnetIds"]

    group.until("one node, in the new cluster", lambda: running(group, "ready") == [True])
    group.wait_ready()
    assert set(group.auto_scaling_group()["VPCZoneIdentifier"].split(",")) == set(subnets)
