"""Startup taints, and new nodes that are Ready but would take no pod."""

import pytest

from harness import NODE_KINDS, apps, aws, holds_for, sandbox, size, tags_of, taint, taints_of
from harness.changes import marked, new_ami, running

MANAGED, SELF_MANAGED = NODE_KINDS
slow = pytest.mark.slow
CILIUM = taint("node.cilium.io/agent-not-ready", "true", "NoExecute")
OWN_AGENT = taint("example.com/warming-up", "true", "NoExecute")
TOLERATES_NOTHING = {"tolerations": []}


def new_instance(group, old):
    """Waits until it is a Ready node, and returns its id."""
    group.until("a new Ready node", lambda: any(each["ready"] and each["id"] not in old for each in group.instances()))
    [found] = group.instance_ids() - old
    return found


def assert_nothing_is_drained(scene, app):
    holds_for("every pod stays", lambda: app.least_ready_pods == app.replicas)
    assert scene.evictions() == []


@pytest.mark.parametrize(
    ("kind", "field", "startup_taint"),
    [
        (MANAGED, "taints", CILIUM),
        (SELF_MANAGED, "startupTaints", OWN_AGENT),
        pytest.param(SELF_MANAGED, "taints", CILIUM, marks=slow),
        pytest.param(MANAGED, "startupTaints", OWN_AGENT, marks=slow),
    ],
    ids=["managed-well-known", "self-managed-own", "self-managed-well-known", "managed-own"],
)
def test_a_startup_taint_is_set_at_registration_and_stays_lifted(scene, kind, field, startup_taint):
    key = startup_taint["key"]
    group = scene.group(kind, scaling=size(1), **{field: [startup_taint]})
    apps.agent(scene, group, 1, lifts_taint=key).wait_ready()
    group.wait_ready()
    app = scene.workload(group, 1, 0, pod_spec=TOLERATES_NOTHING)

    group.patch(labels={"edited": "yes"})
    group.wait_ready()

    assert_nothing_is_drained(scene, app)
    assert [taints_of(node) for node in group.nodes()] == [set()]
    assert taints_of(group.node_events()[0]) == {f"{key}=true:NoExecute"}
    assert [name for name in tags_of(group.auto_scaling_group()) if key in name] == []


@pytest.mark.parametrize("kind", [SELF_MANAGED, pytest.param(MANAGED, marks=slow)])
def test_another_no_execute_taint_that_someone_lifts_goes_back_only_through_the_gates(scene, kind):
    group = scene.group(kind, scaling=size(1), taints=[taint("dedicated", "batch", "NoExecute")])
    group.wait_ready()
    [node] = group.nodes()
    group.patch(mode="Observe")
    group.wait("to be observed", bool)
    scene.cluster.kube.patch("Node", node["metadata"]["name"], body={"spec": {"taints": None}})
    app = scene.workload(group, 1, 0, pod_spec=TOLERATES_NOTHING)
    scene.waive("scheduled")

    group.patch(mode="Manage", rollout={"approval": "Manual"})

    assert_nothing_is_drained(scene, app)
    group.approve()
    group.wait_ready()
    assert [taints_of(node) for node in group.nodes()] == [{"dedicated=batch:NoExecute"}]
    assert [each["code"] for each in scene.evictions()] == [201]
    group.patch(rollout=None)


@pytest.mark.parametrize(
    ("kind", "taints"),
    [(SELF_MANAGED, []), pytest.param(SELF_MANAGED, [CILIUM], marks=slow), pytest.param(MANAGED, [CILIUM], marks=slow)],
    ids=["self-managed", "self-managed-tainted", "managed-tainted"],
)
def test_no_node_is_drained_until_the_agent_runs_on_a_new_one(scene, kind, taints):
    group = scene.group(kind, scaling=size(1), taints=taints)
    agent = apps.agent(scene, group, 1, lifts_taint=CILIUM["key"]).started()
    group.wait_ready()
    old, app = group.instance_ids(), scene.workload(group, 2, pod_spec=TOLERATES_NOTHING)
    apps.agent(scene, group, 1, lifts_taint=CILIUM["key"], start_seconds=3600)

    group.patch(instanceTypes=["m5.large"])
    new_instance(group, old)

    assert_nothing_is_drained(scene, app)
    agent.annotate_pods(apps.settings(start_seconds=0))
    group.wait_ready()
    assert running(group, "type") == ["m5.large"]
    assert app.unschedulable == set()


@pytest.mark.parametrize("kind", [SELF_MANAGED, pytest.param(MANAGED, marks=slow)])
def test_a_change_whose_nodes_stay_uninitialized_drains_nothing_and_is_rolled_back(scene, kind):
    strategy = "Replace" if kind == MANAGED else "Rolling"
    group = scene.group(kind, scaling=size(1), amiID=new_ami(), rollout={"strategy": strategy})
    group.wait_ready()
    old, app = group.instance_ids(), scene.workload(group, 2)

    group.patch(amiID=new_ami(staysUninitialized=True))
    new_instance(group, old)

    assert_nothing_is_drained(scene, app)
    group.patch(rollout={"readyTimeout": "1s"})
    assert "uninitialized" in group.wait_reason("RolledBack")
    assert (group.instance_ids(), marked(group), app.least_ready_pods) == (old, [], 2)


@slow
def test_a_node_whose_instance_a_launch_hook_holds_does_not_count(scene):
    group = scene.group(SELF_MANAGED, scaling=size(1))
    name = group.wait_ready()["autoScalingGroup"]
    old, app = group.instance_ids(), scene.workload(group, 2)
    hook = {"name": "prepare", "transition": "autoscaling:EC2_INSTANCE_LAUNCHING", "heartbeatTimeout": 7200}
    group.patch(autoScalingGroup={"lifecycleHooks": [hook]})
    group.wait_ready()

    group.patch(diskSize=30)
    new = new_instance(group, old)

    assert_nothing_is_drained(scene, app)
    aws("autoscaling").complete_lifecycle_action(
        AutoScalingGroupName=name, LifecycleHookName="prepare", InstanceId=new, LifecycleActionResult="CONTINUE"
    )
    group.wait_ready()
    assert group.instance_ids() == {new}


@slow
def test_a_node_whose_instance_is_in_standby_does_not_count(scene):
    scarce = "r5dn.large"
    group = scene.group(SELF_MANAGED, scaling=size(1), instanceTypes=[scarce])
    name = group.wait_ready()["autoScalingGroup"]
    old, app = group.instance_ids(), scene.workload(group, 2)
    scene.defer(lambda: sandbox("POST", "/capacity", instanceType=scarce, available=True))
    # The reply to the surge is held back until the new instance is in Standby.
    surge = scene.fault("UpdateAutoScalingGroup", "hang-after")

    group.patch(diskSize=30)
    resting = new_instance(group, old)
    sandbox("POST", "/capacity", instanceType=scarce, available=False)
    chosen = {"AutoScalingGroupName": name, "InstanceIds": [resting]}
    group.until("it to be InService", lambda: running(group, "lifecycleState") == ["InService"] * 2)
    aws("autoscaling").enter_standby(**chosen, ShouldDecrementDesiredCapacity=False)
    scene.clear_fault(surge)

    assert_nothing_is_drained(scene, app)
    sandbox("POST", "/capacity", instanceType=scarce, available=True)
    group.wait_ready()
    assert not old & group.instance_ids()
    assert running(group, "lifecycleState") == ["InService", "Standby"]
