"""Pods that ask not to be disrupted, singletons, terminating hooks, and what app teams are told."""

import pytest

from harness import NODE_KINDS, apps, aws, holds_for, size
from harness.changes import done, running

MANAGED, SELF_MANAGED = NODE_KINDS
slow = pytest.mark.slow
BOTH_KINDS = [SELF_MANAGED, pytest.param(MANAGED, marks=slow)]
PROTECTED = {
    "do-not-disrupt": apps.job,
    "not-safe-to-evict": lambda scene, group: apps.job(
        scene, group, {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    ),
    "for-an-hour": lambda scene, group: apps.job(scene, group, {"karpenter.sh/do-not-disrupt": "1h"}),
    "no-controller": apps.bare_pod,
}


def ready_group(scene, kind, **spec):
    group = scene.group(kind, scaling=size(1), **spec)
    group.wait_ready()
    return group


@pytest.mark.parametrize(
    ("kind", "protection", "cause"),
    [
        (SELF_MANAGED, "do-not-disrupt", "change"),
        pytest.param(MANAGED, "not-safe-to-evict", "change", marks=slow),
        pytest.param(SELF_MANAGED, "no-controller", "deletion", marks=slow),
        pytest.param(MANAGED, "for-an-hour", "deletion", marks=slow),
    ],
)
def test_a_protected_pod_is_named_and_left_to_finish(scene, kind, protection, cause):
    # The wait does not count against drainTimeout, so Force does not cut it short.
    group = ready_group(scene, kind, rollout={"drainTimeout": "1s", "onDrainTimeout": "Force"})
    old, app = group.instance_ids(), PROTECTED[protection](scene, group).started()

    if cause == "deletion":
        group.delete(wait=False)
    else:
        group.patch(instanceTypes=["m5.large"])

    holds_for("the pod runs", lambda: app.least_ready_pods == 1)
    assert "waitForPods" in group.wait_message(f"{app.namespace}/{app.name}")
    holds_for("the pod runs", lambda: app.least_ready_pods == 1, resyncs=0.5)
    apps.finish(app)
    group.until("the old node to go", lambda: not old & group.instance_ids())
    assert [each for each in scene.kube_writes() if each["resource"].startswith("pods")] == []


@slow
@pytest.mark.parametrize("kind", NODE_KINDS)
def test_nodes_without_protected_pods_go_first(scene, kind):
    group = ready_group(scene, kind)
    job = apps.job(scene, group).started()
    [jobs_node] = job.placements.values()
    group.patch(scaling=size(3))
    group.wait_ready()
    others = {node["metadata"]["name"] for node in group.nodes()} - {jobs_node}
    app = scene.workload(group, 3)

    group.patch(instanceTypes=["m5.large"])
    group.until(
        "the other nodes to be drained", lambda: not others & {pod["spec"].get("nodeName") for pod in app.pods()}
    )

    assert job.least_ready_pods == 1
    apps.finish(job)
    group.wait_ready()
    assert job.status("Job")["succeeded"] == 1


@slow
@pytest.mark.parametrize("cap", ["0s", "5s"])
def test_a_protected_pod_is_evicted_once_wait_for_pods_has_passed(scene, cap):
    group = ready_group(scene, SELF_MANAGED, rollout={"drain": {"waitForPods": cap}})
    job = apps.job(scene, group).started()

    group.patch(instanceTypes=["m5.large"])
    group.wait_ready()

    assert [each["code"] for each in scene.evictions()] == [201]
    assert (f"{job.namespace}/job-" in str(group.history())) == (cap != "0s")


@pytest.mark.parametrize("kind", BOTH_KINDS)
def test_a_singleton_starts_its_new_pod_before_the_old_one_goes(scene, kind):
    group = ready_group(scene, kind, rollout={"drain": {"restartSingletons": True}})
    app = scene.workload(group, 1, 1, annotations=apps.settings(start_seconds=2))

    group.patch(instanceTypes=["m5.large"])
    group.wait_ready()

    assert (app.least_ready_pods, len(app.placements)) == (1, 2)
    assert running(group, "type") == ["m5.large"]


@pytest.mark.parametrize("kind", BOTH_KINDS)
def test_the_node_and_each_evicted_pod_get_an_event_in_their_own_cluster(scene, kind):
    group = ready_group(scene, kind)
    app = scene.workload(group, 2)
    subjects = [("Node", group.nodes()[0]), *(("Pod", pod) for pod in app.pods())]

    group.patch(instanceTypes=["m5.large"])
    group.wait_ready()

    for subject_kind, subject in subjects:
        selector = f"involvedObject.kind={subject_kind},involvedObject.name={subject['metadata']['name']}"
        events = scene.cluster.kube.items("Event", subject["metadata"].get("namespace", ""), fieldSelector=selector)
        own = [each for each in events if "drover" in each["reportingComponent"] and group.name in each["message"]]
        assert own, f"{subject_kind} {subject['metadata']['name']} has only {events}"


@pytest.mark.parametrize("cause", ["deletion", pytest.param("replacement", marks=slow)])
def test_a_terminating_hook_fires_when_its_group_goes(scene, cause):
    hook = {"name": "ship-logs", "transition": "autoscaling:EC2_INSTANCE_TERMINATING", "heartbeatTimeout": 7200}
    group = ready_group(scene, SELF_MANAGED, autoScalingGroup={"lifecycleHooks": [hook]})
    [instance] = group.instances()
    scaling = aws("autoscaling")

    def state():
        found = scaling.describe_auto_scaling_instances(InstanceIds=[instance["id"]])["AutoScalingInstances"]
        return found[0]["LifecycleState"] if found else "gone"

    if cause == "deletion":
        group.delete(wait=False)
    else:
        group.patch(capacityType="SPOT")
    group.until("the instance to leave", lambda: state() in ("Terminating:Wait", "gone"))

    holds_for("the hook holds the instance", lambda: state() == "Terminating:Wait")
    action = {"LifecycleHookName": hook["name"], "InstanceId": instance["id"], "LifecycleActionResult": "CONTINUE"}
    scaling.complete_lifecycle_action(AutoScalingGroupName=instance["group"], **action)
    group.until("the old group to be deleted", lambda: done(group, "DeleteAutoScalingGroup"))
    if cause == "replacement":
        group.patch(autoScalingGroup={"lifecycleHooks": []})
        group.wait_ready()


@slow
def test_the_pod_and_the_budget_that_block_a_roll_by_eks_are_named(scene):
    group = ready_group(scene, MANAGED)
    app = scene.workload(group, 1, 1, name="held")
    [pod] = app.pods()

    group.patch(diskSize=30)
    failure = group.wait_reason("RolloutFailed")

    named = f"{app.namespace}/{pod['metadata']['name']}"
    assert named in failure
    assert "PodDisruptionBudget" in failure
    assert any(named in str(item) and "RolloutFailed" not in str(item) for item in group.history())
