"""Steps, and the commands that pause, abort, promote and await a change."""

import json

import pytest

from harness import NODE_KINDS, apps, drover, holds_for, size
from harness.changes import marked, new_ami, running
from harness.commands import follow_advice
from harness.shapes import HOSTNAME

MANAGED, SELF_MANAGED = NODE_KINDS


def run(group, command, *flags, code=0):
    return drover(command, group.name, "-n", group.namespace, *flags, code=code)


@pytest.mark.parametrize("kind", [MANAGED, pytest.param(SELF_MANAGED, marks=pytest.mark.slow)])
def test_a_change_is_taken_through_its_steps_and_back_by_its_history(scene, kind):
    first, second = new_ami(), new_ami()
    steps = [{"nodes": 1, "soak": "1h"}, {"nodes": "50%", "approval": "Manual"}]
    group = scene.group(kind, scaling=size(3), amiID=first, rollout={"steps": steps})
    group.wait_ready()
    # With one pod to a node, an evicted pod can only go to the new one.
    scene.workload(group, 3, pod_spec=apps.one_to_each(HOSTNAME, "app"))
    assert "no step soaks" in run(group, "promote", code=1).stderr

    group.patch(amiID=second)
    assert "no pod" not in group.wait_reason("Soaking")
    rollout = group.status["rollout"]
    assert (rollout["step"], rollout["cause"]) == (1, "an edit of the spec")
    assert {"field": "amiID", "from": first, "to": second} in rollout["changes"]
    group.until("one new node", lambda: running(group, "image") == sorted([first, first, second]))
    assert "timed out" in run(group, "wait", "--timeout", "2s", code=1).stderr

    assert f"{rollout['plan']}/1" in run(group, "promote").stdout
    message = group.wait_reason("AwaitingPromotion")
    assert running(group, "image").count(second) == 2
    follow_advice(message, "promote")
    run(group, "wait")
    assert running(group, "image") == [second] * 3

    [entry] = json.loads(run(group, "history", "-o", "json").stdout)
    assert (entry["plan"], entry["outcome"], entry["changes"]) == (rollout["plan"], "Completed", rollout["changes"])
    patch = json.loads(run(group, "history").stdout.partition("merge into the spec: ")[2])
    group.patch(**patch, rollout={"steps": None, "strategy": "Replace"})
    run(group, "wait")
    assert running(group, "image") == [first] * 3


def test_a_cluster_is_paused_resumed_and_its_requested_roll_aborted(scene):
    cluster = scene.borrow_cluster()
    group = scene.group(SELF_MANAGED, scaling=size(2))
    group.wait_ready()
    app, before = scene.workload(group, 2, 2), group.instance_ids()
    run(group, "roll")
    group.wait_reason("DrainBlocked")

    drover("pause", f"tc/{cluster.name}", "--reason", "a sale")
    assert "a sale" in group.wait_reason("Paused")
    group.until("no cordon", lambda: not any(node["spec"].get("unschedulable") for node in group.nodes()))
    app.set_budget(1)
    holds_for("no pod moves", lambda: len(app.placements) == 2)
    assert "stays paused with its cluster" in run(group, "resume").stderr

    drover("abort", f"tc/{cluster.name}")
    assert "aborted" in run(group, "wait", code=1).stderr
    assert (group.instance_ids(), group.status["history"][0]["outcome"]) == (before, "Aborted")
    assert group.status["history"][0]["cause"] == "a request to roll"
    assert "no change to abort" in run(group, "abort", code=1).stderr

    drover("resume", f"tc/{cluster.name}")
    holds_for("it is not tried again", lambda: group.instance_ids() == before and not marked(group))
    run(group, "roll", "--wait")
    assert group.instance_ids().isdisjoint(before)


def test_wait_sees_an_edit_of_the_defaults_and_the_history_has_shrinks(scene):
    cluster = scene.borrow_cluster()
    group = scene.group(SELF_MANAGED, scaling=size(2))
    group.wait_ready()
    group.patch(scaling=size(1))
    run(group, "wait")
    before = group.instance_ids()

    cluster.patch(defaults={"selfManagedNodeGroup": {"diskSize": 40}})
    drover("wait", "-n", scene.namespace, "--cluster", cluster.name)

    assert group.instance_ids().isdisjoint(before)
    found = [(each["disruption"], each["outcome"], each["cause"]) for each in group.status["history"]]
    assert found == [
        ("Roll", "Completed", "an edit of the TargetCluster's defaults"),
        ("Shrink", "Completed", "an edit of the sizes"),
    ]


def test_the_commands_say_that_a_roll_by_eks_cannot_be_stopped(scene):
    group = scene.group(MANAGED, scaling=size(1))
    group.wait_ready()
    app = scene.workload(group, 1, 1)
    group.patch(diskSize=30)
    group.wait_message("EKS is replacing")

    assert "cannot be paused" in run(group, "pause").stderr
    assert "cannot be stopped" in run(group, "abort", code=1).stderr
    app.remove_budget()
    run(group, "resume")
    group.wait_reason("Ready", "RolloutFailed")


def test_a_tenant_may_pause_and_only_the_cluster_promotes_for_it(scene):
    defaults = {"selfManagedNodeGroup": {"rollout": {"steps": [{"nodes": 1, "approval": "Manual"}]}}}
    cluster = scene.borrow_cluster(access="Granted", grants=[{"namespaces": [scene.namespace]}], defaults=defaults)
    group = scene.apply(scene.manifest(SELF_MANAGED, "group", scaling=size(1)))
    group.wait_ready()
    group.annotate("drover.dev/paused", "")
    group.patch(diskSize=30)
    follow_advice(group.wait_reason("Paused"), "paused")

    assert group.wait_reason("AwaitingPromotion").endswith("the TargetCluster")
    promotion = f"{group.status['rollout']['plan']}/1"
    group.annotate("drover.dev/promote", promotion)
    holds_for("it waits", lambda: group.condition("Ready")["reason"] == "AwaitingPromotion")
    run(group, "promote")
    assert cluster.get()["metadata"]["annotations"]["drover.dev/promote"] == promotion
    group.wait_ready()
