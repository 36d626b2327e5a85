"""Approval, windows and maxGroups."""

import datetime

import pytest

from harness import NODE_KINDS, drover, holds_for, labels_of, operator, sandbox, size, tags_of, taint, taints_of
from harness.resource import condition

APPROVE = "drover.dev/approve"
MANUAL = {"approval": "Manual"}
ALWAYS = {"schedule": "* * * * *", "duration": "1h"}


def closed_window():
    hour = (datetime.datetime.now(datetime.UTC).hour + 12) % 24
    return {"schedule": f"0 {hour} * * *", "duration": "1h"}


def held_plan(group, reason="AwaitingApproval"):
    item = group.wait(f"to say {reason}", lambda item: condition(item, "Ready").get("reason") == reason)
    return item["status"]["plan"]["id"]


def disks(group):
    return [each["volumes"][0]["VolumeSize"] for each in group.instances()]


def is_changing(group):
    return "drover.dev/rollout" in tags_of(group.describe())


@pytest.mark.parametrize("kind", ["NodeGroup", pytest.param("SelfManagedNodeGroup", marks=pytest.mark.slow)])
def test_a_held_plan_keeps_its_id_and_holds_up_nothing_harmless(scene, kind):
    group = scene.group(kind, rollout=MANUAL)
    group.wait_ready()
    group.patch(diskSize=30)
    first = held_plan(group)
    group.patch(diskSize=40, scaling={"max": 5})
    second = held_plan(group)
    assert second != first

    group.annotate(APPROVE, first)
    group.autoscale(2)
    group.wait_nodes(2)
    group.patch(labels={"tier": "new"}, taints=[taint("a", "b")], tags={"team": "shop"})
    group.until(
        "the harmless edits",
        lambda: (
            [(labels_of(node).get("tier"), taints_of(node)) for node in group.nodes()]
            == [("new", {"a=b:NoSchedule"})] * 2
            and tags_of(group.describe()).get("team") == "shop"
            and group.auto_scaling_group()["MaxSize"] == 5
        ),
    )
    assert held_plan(group) == second
    assert disks(group) == [20, 20]

    where = (group.name, "-n", group.namespace)
    assert f"is now {second}" in drover("approve", *where, "--id", first, code=1).stderr
    assert second in drover("approve", "-n", group.namespace).stdout
    assert group.get()["metadata"]["annotations"][APPROVE] == first
    shown = drover("approve", *where).stdout
    assert "diskSize: 20 -> 40" in shown
    assert f"plan {second} approved" in shown
    group.wait_ready()
    group.wait_nodes(2)
    assert disks(group) == [40, 40]


@pytest.mark.parametrize("kind", ["SelfManagedNodeGroup", pytest.param("NodeGroup", marks=pytest.mark.slow)])
def test_an_approval_of_a_to_b_does_not_approve_it_again_after_a_revert(scene, kind):
    group = scene.group(kind, rollout=MANUAL)
    group.wait_ready()
    approved = []
    for disk in (30, 20):
        group.patch(diskSize=disk)
        approved.append(held_plan(group))
        group.annotate(APPROVE, ",".join(approved))
        group.wait_ready()
    group.wait_nodes(1)

    group.patch(diskSize=30)
    assert held_plan(group) not in approved
    assert disks(group) == [20]


def test_a_clusters_manual_is_beyond_the_reach_of_whoever_edits_the_group(scene):
    cluster = scene.borrow_cluster(disruption=MANUAL)
    group = scene.group("SelfManagedNodeGroup")
    group.wait_ready()

    group.patch(diskSize=30, rollout={"approval": "Automatic"})
    plan = held_plan(group)
    assert "the TargetCluster" in group.condition("Ready")["message"]
    group.annotate(APPROVE, plan)
    holds_for("the plan is held", lambda: disks(group) == [20] and not is_changing(group))

    drover("approve", f"smng/{group.name}", "-n", group.namespace)
    assert cluster.get()["metadata"]["annotations"][APPROVE] == plan
    group.wait_ready()
    group.wait_nodes(1)
    assert disks(group) == [30]

    group.delete(wait=False)
    assert held_plan(group) != plan
    assert len(group.nodes()) == 1


def test_a_window_gates_the_start_of_a_change_and_nothing_else(scene):
    closed = closed_window()
    cluster = scene.borrow_cluster(disruption={"windows": [closed]})
    group = scene.group("SelfManagedNodeGroup", scaling=size(3))
    group.wait_ready()
    group.patch(scaling=size(2))
    group.wait_ready()
    group.wait_nodes(2)
    app = scene.workload(group, replicas=2, min_available=2)

    group.patch(diskSize=30)
    assert closed["schedule"] in group.wait_reason("AwaitingWindow")
    cluster.patch(disruption={"windows": [{"schedule": "0 25 * * *", "duration": "1h"}, ALWAYS]})
    assert "windows[0].schedule" in group.wait_reason("InvalidSpec")
    assert (disks(group), is_changing(group)) == ([20, 20], False)

    cluster.patch(disruption={"windows": [closed, ALWAYS]})
    group.until("a new node", lambda: 30 in disks(group))
    cluster.patch(disruption={"windows": [closed]})
    group.wait("to see the closed window", lambda _: True)
    app.set_budget(1)
    group.wait_ready()
    group.wait_nodes(2)
    assert disks(group) == [30, 30]


def test_a_group_names_whom_it_waits_for_and_a_stuck_one_gives_up_its_place(scene):
    scene.borrow_cluster()
    stuck, waiting = scene.group("SelfManagedNodeGroup", "stuck"), scene.group("NodeGroup", "waiting")
    stuck.wait_ready()
    waiting.wait_ready()
    app = scene.workload(stuck, replicas=1, min_available=1)
    stuck.patch(diskSize=30)
    stuck.until("a new node", lambda: 30 in disks(stuck))

    waiting.patch(diskSize=30)
    assert repr(stuck) in waiting.wait_reason("AwaitingBudget")
    assert disks(waiting) == [20]

    stuck.patch(rollout={"drainTimeout": "1s"})
    stuck.wait_reason("DrainBlocked")
    waiting.wait_ready()
    assert 20 in disks(stuck)

    app.set_budget(0)
    stuck.wait_ready()
    for group in (stuck, waiting):
        group.wait_nodes(1)
        assert disks(group) == [30]


@pytest.mark.exclusive
def test_one_new_default_image_under_ten_groups_changes_two_at_a_time_across_a_restart(scene):
    old, new = (sandbox("POST", "/amis")["imageId"] for _ in range(2))

    def defaults(image):
        return {"nodeGroup": {"amiID": image}, "selfManagedNodeGroup": {"amiID": image}}

    cluster = scene.borrow_cluster(defaults=defaults(old), disruption={"maxGroups": 2})
    groups = [scene.group(NODE_KINDS[number % 2], f"group{number}") for number in range(10)]
    for group in groups:
        group.wait_ready()

    def started():
        return sum(each["image"] == new for each in sandbox("GET", "/instances", match=scene.id))

    cluster.patch(defaults=defaults(new))
    for count in (1, 5):
        cluster.until(f"{count} groups to start", lambda count=count: started() >= count)
        operator.start()
    for group in groups:
        group.wait_ready()

    # Judged by the nodes, not by drover's own records: from the first new node until the old one serves no more.
    moments = []
    for group in groups:
        assert [each["image"] for each in group.instances()] == [new]
        images = {each["id"]: each["image"] for each in group.instances(ended=True)}
        events = [each for each in group.node_events() if each["type"] == "node"]
        began = min(each["time"] for each in events if images[each["instanceID"]] == new)
        ended = max(each["time"] for each in events if images[each["instanceID"]] == old and each["ready"])
        assert began < ended
        moments += [(began, 1), (ended, -1)]
    changing = [sum(step for at, step in moments if at <= now) for now, _ in moments]
    assert max(changing) <= 2
    assert any("AwaitingBudget" in str(group.history()) for group in groups)
