"""A pod that a volume ties to its zone finds a new node there."""

import pytest

from harness import NODE_KINDS, SEED, apps, condition, holds_for, sandbox, size
from harness.changes import marked, running, sizes

MANAGED, SELF_MANAGED = NODE_KINDS
slow = pytest.mark.slow
STRATEGIES = [(SELF_MANAGED, "Rolling"), (SELF_MANAGED, "Replace"), (MANAGED, "Replace")]


def group_with_disks(scene, kind, strategy, nodes, **spec):
    """It may launch in three zones. Each of its nodes is in another, with a pod that is tied to it."""
    group = scene.group(kind, scaling=size(nodes), rollout={"strategy": strategy}, **spec)
    group.wait_ready()
    return group, apps.store(scene, group, nodes).started()


def assert_a_change_strands_no_pod(group, store):
    zones, old = running(group, "zone"), group.instance_ids()

    group.patch(diskSize=30)
    group.wait_ready()

    store.wait_ready()
    assert store.unschedulable == set()
    assert len(store.placements) == 2 * store.replicas
    assert store.least_ready_pods >= store.replicas - 1
    assert (running(group, "zone"), old & group.instance_ids(), marked(group)) == (zones, set(), [])
    assert sizes(group.auto_scaling_group()) == [1, len(zones), 6]


@pytest.mark.parametrize(
    ("kind", "strategy"), [STRATEGIES[0], *(pytest.param(*each, marks=slow) for each in STRATEGIES[1:])]
)
def test_a_pod_in_each_of_three_zones_moves_within_its_zone(scene, kind, strategy):
    scene.break_zone_ties(SEED)
    assert_a_change_strands_no_pod(*group_with_disks(scene, kind, strategy, nodes=3))


@slow
@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.parametrize(("kind", "strategy"), STRATEGIES)
def test_a_group_with_fewer_nodes_than_zones_keeps_the_zones_of_its_disks(scene, kind, strategy, nodes):
    # Under this seed the first new nodes launch where no disk is.
    scene.break_zone_ties(3)
    assert_a_change_strands_no_pod(*group_with_disks(scene, kind, strategy, nodes))


@slow
@pytest.mark.parametrize(
    ("kind", "strategy", "scarce"),
    [(*each, scarce) for each, scarce in zip(STRATEGIES, ("r6i.large", "r6a.large", "r6in.large"), strict=True)],
)
def test_a_zone_without_capacity_stalls_the_change_before_its_pod_is_evicted(scene, kind, strategy, scarce):
    group, store = group_with_disks(scene, kind, strategy, nodes=1)
    [zone] = running(group, "zone")
    sandbox("POST", "/capacity", instanceType=scarce, zone=zone, available=False)
    scene.defer(lambda: sandbox("POST", "/capacity", instanceType=scarce, zone=zone, available=True))

    group.patch(instanceTypes=[scarce], rollout={"readyTimeout": "20s", "drainTimeout": "5s"})
    group.wait("to stall", lambda item: condition(item, "Stalled").get("status") == "True")

    assert zone in group.condition("Stalled")["message"]
    holds_for("the pod stays", lambda: store.least_ready_pods == 1)
    assert scene.evictions() == []
    assert len(group.instances()) <= 1 + 1 + 3
