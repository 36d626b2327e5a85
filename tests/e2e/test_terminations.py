"""What Auto Scaling is about to terminate is drained first."""

from harness import NODE_KINDS, size
from harness.changes import DRAIN_HOOK

MANAGED, SELF_MANAGED = NODE_KINDS


def hooks(group, name):
    reply = group.cluster.aws("autoscaling").describe_lifecycle_hooks(AutoScalingGroupName=name)
    return {each["LifecycleHookName"] for each in reply["LifecycleHooks"]}


def undrained(group):
    return [event for event in group.node_events() if event["type"] == "ended-with-pods"]


def test_an_outside_scale_in_is_drained_first_and_the_hook_goes_when_the_group_is_let_go(scene):
    group = scene.group(SELF_MANAGED, scaling=size(3, least=1))
    name = group.wait_ready()["autoScalingGroup"]
    app = scene.workload(group, 3, 3)
    group.annotate("drover.dev/paused", "a pause holds no termination")

    group.autoscale(1)
    group.wait_message("is held by PodDisruptionBudget")
    assert (len(group.instance_ids()), group.condition("Ready")["status"]) == (3, "True")
    app.set_budget(2)
    group.wait_nodes(1)
    app.wait_ready()
    assert (app.least_ready_pods, undrained(group)) == (2, [])

    group.cluster.aws("autoscaling").put_lifecycle_hook(
        AutoScalingGroupName=name, LifecycleHookName="other", LifecycleTransition="autoscaling:EC2_INSTANCE_LAUNCHING"
    )
    assert hooks(group, name) == {DRAIN_HOOK, "other"}
    group.patch(mode="Observe")
    group.until("the hook to go", lambda: hooks(group, name) == {"other"})
    group.patch(mode="Manage")
    group.annotate("drover.dev/paused", None)
    group.until("the hook to come back", lambda: hooks(group, name) == {DRAIN_HOOK, "other"})


def test_the_hook_needs_the_right_to_complete_it_and_a_budget_holds_an_instance_until_the_timeout(scene):
    fault = scene.fault("CompleteLifecycleAction", code="AccessDenied", count=-1)
    group = scene.group(SELF_MANAGED, scaling=size(1, least=0), rollout={"drainTimeout": "3s"})
    assert "CompleteLifecycleAction" in group.wait_stalled("AccessDenied")
    assert hooks(group, group.status["autoScalingGroup"]) == set()
    scene.clear_fault(fault)
    group.wait_ready()
    scene.workload(group, 1, 1)

    group.autoscale(0)

    group.until("a warning", lambda: "DrainTimedOut" in {event["reason"] for event in group.events()})
    group.wait_nodes(0)
