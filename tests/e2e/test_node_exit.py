"""A node leaves its load balancers, and its volumes detach, before its instance is terminated."""

import pytest

from harness import NODE_KINDS, apps, holds_for, sandbox, size
from harness.changes import marked, running

MANAGED, SELF_MANAGED = NODE_KINDS
slow = pytest.mark.slow
DELAY = 5
"""In seconds. The sandbox's load balancer takes two to drop a node."""
CAUSES = [
    (SELF_MANAGED, "change"),
    *(pytest.param(SELF_MANAGED, cause, marks=slow) for cause in ("shrink", "deletion")),
    *(pytest.param(MANAGED, cause, marks=slow) for cause in ("change", "shrink", "deletion")),
]


def ready_group(scene, kind, nodes, name="group", **drain):
    """In one zone, so that a disk can follow its pod to any node."""
    spec = {"rollout": {"drain": drain}} if drain else {}
    group = scene.group(kind, name, scaling=size(nodes), subnetIDs=scene.cluster.subnets()[:1], **spec)
    group.wait_ready()
    return group


def behind_a_balancer(scene, group):
    app = scene.workload(group, 3)
    apps.load_balancer(app)
    apps.wait_for_traffic(scene, group)
    return app


def remove_the_oldest_node(scene, group, cause):
    if cause == "deletion":
        spec = group.get()["spec"]
        scene.group(SELF_MANAGED, "refuge", labels=spec["labels"], subnetIDs=spec["subnetIDs"]).wait_ready()
        group.delete()
        return
    if cause == "shrink":
        [oldest], kube = [node["metadata"]["name"] for node in group.nodes()], scene.cluster.kube
        group.patch(scaling=size(2))
        group.wait_ready()
        # A shrink spares a node with a disk, unless the other has a protected pod.
        kube.patch("Node", oldest, body={"spec": {"unschedulable": True}})
        job = apps.job(scene, group).started()
        scene.defer(lambda: apps.finish(job))
        kube.patch("Node", oldest, body={"spec": {"unschedulable": False}})
        group.patch(scaling=size(1))
    else:
        group.patch(instanceTypes=["m5.large"])
    group.wait_ready()


@pytest.mark.parametrize(("kind", "cause"), CAUSES)
def test_a_node_leaves_its_load_balancer_before_it_is_terminated(scene, kind, cause):
    group = ready_group(scene, kind, 1, loadBalancerDelay=f"{DELAY}s")
    [old] = group.instance_ids()
    behind_a_balancer(scene, group)

    remove_the_oldest_node(scene, group, cause)

    assert apps.traffic(scene)["lost"] == 0
    excluded = next(each["time"] for each in group.node_events() if each["instanceID"] == old and each.get("excluded"))
    # Times on a Node are in whole seconds, and the timeline hears of the label a moment late.
    assert sandbox("GET", "/endings")[old]["time"] - excluded > DELAY - 2


@slow
def test_the_wait_for_a_load_balancer_overlaps_with_the_next_drain_and_never_empties_it(scene):
    group = ready_group(scene, MANAGED, 3, loadBalancerDelay="1h")
    old, app = {node["metadata"]["name"] for node in group.nodes()}, behind_a_balancer(scene, group)

    group.patch(instanceTypes=["m5.large"])
    group.until("every pod to move", lambda: not old & {pod["spec"].get("nodeName") for pod in app.pods()})

    holds_for("the old nodes stay", lambda: len(group.instances()) == 6)
    group.patch(rollout={"drain": {"loadBalancerDelay": f"{DELAY}s"}})
    group.wait_ready()
    assert apps.traffic(scene).items() >= {"lost": 0, "refused": 0}.items()


@slow
def test_a_node_whose_drain_is_called_off_returns_to_its_load_balancer(scene):
    group = ready_group(scene, SELF_MANAGED, 1, loadBalancerDelay=f"{DELAY}s")
    old, app = group.instance_ids(), behind_a_balancer(scene, group)
    app.set_budget(3)

    group.patch(diskSize=30)
    group.wait_reason("DrainBlocked")
    group.patch(diskSize=None)
    group.wait_ready()

    assert (group.instance_ids(), marked(group)) == (old, [])
    assert apps.traffic(scene).items() >= {"lost": 0, "refused": 0}.items()


def test_a_node_that_no_load_balancer_sends_to_is_not_kept_waiting(scene):
    group = ready_group(scene, SELF_MANAGED, 1, loadBalancerDelay="1h", volumeDetachTimeout="1h")
    scene.workload(group, 2)

    remove_the_oldest_node(scene, group, "change")

    assert running(group, "type") == ["m5.large"]


@pytest.mark.parametrize(("kind", "cause"), CAUSES)
def test_a_volume_detaches_before_its_node_is_terminated(scene, kind, cause):
    group = ready_group(scene, kind, 1)
    store = apps.store(scene, group, 1, unmount_seconds=3, detach_seconds=2).started()

    remove_the_oldest_node(scene, group, cause)

    assert [each for each in group.node_events() if each["type"] == "ended-with-volumes"] == []
    store.wait_ready()
    assert len(set(store.placements.values())) == 2


@slow
@pytest.mark.waive("drained", "scheduled")
def test_a_volume_that_does_not_detach_holds_its_node_only_until_the_timeout(scene):
    group = ready_group(scene, SELF_MANAGED, 1, volumeDetachTimeout="1h")
    old, store = group.instance_ids(), apps.store(scene, group, 1, unmount_seconds=3600).started()

    group.patch(instanceTypes=["m5.large"])
    group.until("the pod to move", lambda: len(store.placements) == 2)

    assert "volume" in group.wait_message("detach")
    holds_for("the old node stays", lambda: old < group.instance_ids())
    group.patch(rollout={"drain": {"volumeDetachTimeout": "1s"}})
    group.until("the old node to go", lambda: running(group, "type") == ["m5.large"])

    # Kubernetes now takes six minutes to free the volume, and the roll does not end before its pod runs.
    assert "pod store-0" in group.wait_message("waiting for the workloads that have moved")


@slow
def test_the_volume_of_a_daemon_pod_is_not_waited_for(scene):
    group = ready_group(scene, SELF_MANAGED, 1, volumeDetachTimeout="1h")
    claim = apps.claim("logs")
    claim["metadata"]["namespace"] = scene.target_namespace()
    scene.cluster.kube.apply({"kind": "PersistentVolumeClaim", **claim})
    volumes = [{"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}}]
    apps.agent(scene, group, 1, {"volumes": volumes}).wait_ready()
    assert [len(node["status"]["volumesInUse"]) for node in group.nodes()] == [1]

    group.delete()

    assert group.instances() == []
