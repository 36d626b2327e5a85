"""Sizes that change in the middle of a shrink or a roll."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from harness import NODE_KINDS, holds_for, size
from harness.changes import done, loaded, marked, running, sizes

MANAGED, SELF_MANAGED = NODE_KINDS
NEEDS_A_NODE = {"containers": [{"name": "app", "image": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
slow = pytest.mark.slow


def start_autoscaler(scene, group, app):
    """Until the test ends, adds a node within the maximum whenever a pod is pending and none is on its way."""
    stopped, pool = threading.Event(), ThreadPoolExecutor(1)

    def answer_pending_pods():
        while not stopped.wait(1):
            if all(pod["spec"].get("nodeName") for pod in app.pods()):
                continue
            cordoned = sum(node["spec"].get("unschedulable", False) for node in group.nodes())
            _, desired, most = sizes(group.auto_scaling_group())
            if desired - cordoned < app.replicas and desired < most:
                try:
                    group.autoscale(desired + 1)
                except ClientError as error:
                    # The maximum may have come down since it was read.
                    if error.response["Error"]["Code"] != "ValidationError":
                        raise

    def stop():
        stopped.set()
        pool.shutdown()
        work.result()

    work = pool.submit(answer_pending_pods)
    scene.defer(stop)


def full_group(scene, kind):
    """Four nodes that are all needed, under an autoscaler."""
    group = scene.group(kind, scaling=size(4))
    group.wait_ready()
    app = scene.workload(group, replicas=4, min_available=0, pod_spec=NEEDS_A_NODE)
    start_autoscaler(scene, group, app)
    return group, app


def launched(group):
    return len(group.instances(ended=True))


@pytest.mark.parametrize("kind", [MANAGED, pytest.param(SELF_MANAGED, marks=slow)])
def test_a_lower_maximum_is_reached_though_the_autoscaler_wants_the_nodes_back(scene, kind):
    group, _ = full_group(scene, kind)

    group.patch(scaling={"max": 2, "desired": None})
    group.wait_ready()

    group.until("its sizes", lambda: sizes(group.auto_scaling_group()) == [1, 2, 2])
    group.wait_nodes(2)
    assert marked(group) == []
    # The autoscaler can get one node in before each step of the maximum.
    assert launched(group) <= 6


@slow
@pytest.mark.parametrize("kind", NODE_KINDS)
def test_a_lower_desired_size_is_applied_once_and_the_autoscaler_may_undo_it(scene, kind):
    group, app = full_group(scene, kind)

    group.patch(scaling={"desired": 2})
    group.wait_ready()
    app.wait_ready()

    holds_for("two nodes were removed", lambda: len(done(group, "TerminateInstanceInAutoScalingGroup")) == 2)
    assert marked(group) == []


@slow
@pytest.mark.parametrize("kind", NODE_KINDS)
def test_the_earlier_desired_size_comes_back_when_a_held_shrink_is_reverted(scene, kind):
    group = scene.group(kind, scaling=size(3, least=0))
    group.wait_ready()
    app = scene.workload(group, replicas=3, min_available=1)
    group.patch(scaling={"desired": 0})
    group.until("a node to go", lambda: len(group.instances()) < 3)
    group.wait_reason("DrainBlocked")

    group.patch(scaling={"desired": 3})
    group.wait_ready()

    assert (sizes(group.auto_scaling_group()), marked(group)) == ([0, 3, 6], [])
    group.wait_nodes(3)
    assert app.least_ready_pods >= 1


@slow
def test_a_higher_minimum_does_not_wait_for_the_approval_of_a_second_edit(scene):
    group, app = loaded(scene, SELF_MANAGED, min_available=3, rollout={"approval": "Manual"})
    group.patch(diskSize=30)
    group.approve()
    group.wait_reason("DrainBlocked")
    group.patch(diskSize=40)
    group.wait_reason("AwaitingApproval")

    group.patch(scaling={"min": 6, "desired": None})

    group.until("six nodes", lambda: sum(running(group, "ready")) >= 6)
    group.wait_reason("AwaitingApproval")
    assert 40 not in [each["volumes"][0]["VolumeSize"] for each in group.instances()]
    assert app.least_ready_pods == 3


@slow
def test_a_node_that_the_autoscaler_adds_near_the_end_of_a_roll_is_not_taken_for_surge(scene):
    group = scene.group(SELF_MANAGED, scaling=size(2), rollout={"maxSurge": 2})
    group.wait_ready()
    old, app = group.instance_ids(), scene.workload(group, replicas=1, min_available=1)
    group.patch(instanceTypes=["m5.large"])
    group.until("one old node to be left", lambda: len(old & group.instance_ids()) == 1)
    group.wait_reason("DrainBlocked")
    assert group.auto_scaling_group()["DesiredCapacity"] == 3

    group.autoscale(4)
    group.wait_nodes(4)
    app.set_budget(0)
    group.wait_ready()

    assert running(group, "type") == ["m5.large"] * 3
    assert (sizes(group.auto_scaling_group()), marked(group)) == ([1, 3, 6], [])


@slow
def test_a_termination_that_finds_no_instance_does_not_count_as_a_decrement(scene):
    group, app = loaded(scene, SELF_MANAGED, nodes=1, min_available=3)
    [old] = group.instance_ids()
    missing = scene.fault(
        "TerminateInstanceInAutoScalingGroup", code="ValidationError", message="Instance Id not found", match=old
    )
    app.set_budget(2)

    group.patch(instanceTypes=["m5.large"])
    group.wait_ready()

    assert scene.fault_hits(missing) == 1
    assert sizes(group.auto_scaling_group()) == [1, 1, 6]
