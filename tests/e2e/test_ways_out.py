"""A roll to an image that never joins, and then a second thing. The group must end in working order."""

import re

import pytest

from harness import NODE_KINDS, aws, holds_for, management, sandbox, size, tags_of
from harness.changes import marked, new_ami, running, sizes

MANAGED, SELF_MANAGED = NODE_KINDS
ROLLOUT, PREVIOUS = "drover.dev/rollout", "drover.dev/previous"
MOST_TAGS = 50
slow = pytest.mark.slow


class BrokenRoll:
    """A group of two whose roll has launched its surge instance, and waits for it until `time_out` is called."""

    def __init__(self, scene, **spec):
        self.good = new_ami()
        self.group = group = scene.group(SELF_MANAGED, amiID=self.good, scaling=size(2), **spec)
        status = group.wait_ready()
        self.name, self.template, self.old = status["autoScalingGroup"], status["launchTemplate"], group.instance_ids()
        group.patch(amiID=new_ami(broken=True))
        group.until("the surge instance", lambda: len(group.instances()) == 3)

    def describe(self):
        return aws("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[self.name])["AutoScalingGroups"][
            0
        ]

    def tags(self):
        return tags_of(self.describe())

    def set_tags(self, tags):
        aws("autoscaling").create_or_update_tags(
            Tags=[{**self._tag(key), "Value": value, "PropagateAtLaunch": False} for key, value in tags.items()]
        )

    def remove_tag(self, key):
        aws("autoscaling").delete_tags(Tags=[self._tag(key)])

    def time_out(self, **spec):
        self.group.patch(rollout={"readyTimeout": "3s"}, **spec)

    def wait_undone(self):
        self.group.until("the roll to end", lambda: ROLLOUT not in self.tags())
        self.assert_undone()

    def assert_undone(self):
        """Also shows that a node which is lost now gets a successor that joins."""
        group = self.group
        assert not {ROLLOUT, PREVIOUS} & self.tags().keys()
        assert sizes(self.describe()) == [1, 2, 6]
        group.until("only the old nodes, unmarked", lambda: (group.instance_ids(), marked(group)) == (self.old, []))

        lost = min(self.old)
        sandbox("POST", f"/instances/{lost}/interrupt")
        group.until("a successor", lambda: len(group.instance_ids() - {lost}) == 2)
        assert set(running(group, "image")) == {self.good}
        group.wait_nodes(2)

    def _tag(self, key):
        return {"ResourceId": self.name, "ResourceType": "auto-scaling-group", "Key": key}


def phases(group):
    return {item.get("status", {}).get("rollout", {}).get("phase") for item in group.history()}


def waiting_for_the_slot(scene):
    """A broken roll in a cluster that changes one group at a time, and a group whose change waits for it."""
    scene.borrow_cluster(disruption={"maxGroups": 1})
    waiting = scene.group(SELF_MANAGED, "waiting")
    roll = BrokenRoll(scene)
    waiting.wait_ready()
    waiting.patch(diskSize=30)
    assert repr(roll.group) in waiting.wait_reason("AwaitingBudget")
    return roll, waiting


@slow
def test_a_replacement_that_overtakes_the_roll_and_fails_too_restores_the_old_group(scene):
    roll = BrokenRoll(scene)
    roll.group.patch(capacityType="SPOT")
    roll.group.until("a Spot instance", lambda: "spot" in running(roll.group, "market"))

    roll.time_out()

    roll.group.wait_reason("RolledBack")
    roll.assert_undone()


@pytest.mark.parametrize("image", ["reverted", pytest.param("still-broken", marks=slow)])
def test_a_typo_in_the_spec_does_not_block_the_rollback(scene, image):
    roll = BrokenRoll(scene)
    typo = "subnet-0123456789abcdef0"

    roll.time_out(subnetIDs=[typo], **({"amiID": roll.good} if image == "reverted" else {}))

    roll.wait_undone()
    assert typo in roll.group.wait_reason("InvalidSpec")
    assert "RollingBack" in phases(roll.group)


@slow
def test_a_withdrawn_grant_does_not_block_the_rollback(scene):
    cluster = scene.borrow_cluster()
    roll = BrokenRoll(scene)

    cluster.patch(access="Granted")

    roll.wait_undone()
    assert "no grant" in roll.group.wait_reason("NotGranted")
    assert "RollingBack" in phases(roll.group)


def test_a_retained_group_is_rolled_back_before_its_object_goes(scene):
    roll = BrokenRoll(scene, deletionPolicy="Retain")

    roll.group.delete()

    assert "drover.dev/retained" in roll.tags()
    roll.assert_undone()


def test_a_group_is_rolled_back_before_its_namespace_goes(scene):
    # A namespace that is going takes no events.
    scene.waive("permitted")
    roll = BrokenRoll(scene)

    management().delete("Namespace", scene.namespace)
    roll.group.wait_gone()

    assert {each["resource"] for each in scene.kube_writes() if each["code"] == 403} <= {"events"}
    roll.assert_undone()


@pytest.mark.parametrize("action", ["CreateOrUpdateTags", pytest.param("*", marks=slow, id="every-call")])
def test_a_tag_that_aws_denies_does_not_block_the_rollback(scene, action):
    roll = BrokenRoll(scene)
    value = scene.name("denied")
    denial = scene.fault(action, code="AccessDenied", count=-1, match=value)
    roll.group.patch(tags={"team": value})
    roll.group.until("the denial", lambda: scene.fault_hits(denial))

    roll.time_out()

    roll.wait_undone()
    assert "team" not in roll.tags()


@slow
@pytest.mark.parametrize("key", [ROLLOUT, PREVIOUS])
def test_a_state_tag_that_someone_removed_is_rebuilt(scene, key):
    roll = BrokenRoll(scene)

    roll.remove_tag(key)
    roll.group.until("the tag to be back", lambda: key in roll.tags())
    roll.time_out()

    roll.group.wait_reason("RolledBack")
    roll.assert_undone()


@slow
def test_a_phase_that_drover_does_not_know_stops_it_until_the_tag_is_corrected(scene):
    roll = BrokenRoll(scene)
    record, instances = roll.tags()[ROLLOUT], roll.group.instance_ids()
    unknown = re.sub(r"phase=\w+", "phase=Pondering", record)
    assert unknown != record

    roll.set_tags({ROLLOUT: unknown})
    assert ROLLOUT in roll.group.wait_reason("UnknownState")
    roll.time_out()
    holds_for("nothing changes", lambda: (roll.tags()[ROLLOUT], roll.group.instance_ids()) == (unknown, instances))

    roll.set_tags({ROLLOUT: record})
    roll.group.wait_reason("RolledBack")
    roll.assert_undone()


@slow
def test_a_previous_template_version_that_someone_deleted_is_made_again(scene):
    roll = BrokenRoll(scene)
    ec2, template = aws("ec2"), {"LaunchTemplateId": roll.template["id"]}
    latest = ec2.describe_launch_templates(LaunchTemplateIds=[roll.template["id"]])["LaunchTemplates"][0]
    # EC2 does not delete a default version.
    ec2.modify_launch_template(**template, DefaultVersion=str(latest["LatestVersionNumber"]))
    deleted = ec2.delete_launch_template_versions(**template, Versions=[str(roll.template["version"])])
    assert deleted["SuccessfullyDeletedLaunchTemplateVersions"]

    roll.time_out()

    roll.group.wait_reason("RolledBack")
    roll.assert_undone()


@slow
def test_a_rollback_needs_no_room_for_another_tag(scene):
    roll = BrokenRoll(scene)
    for number in range(MOST_TAGS - len(roll.tags())):
        roll.set_tags({f"other-tool/{number}": "x"})

    roll.time_out()

    assert "did not join" in roll.group.wait_reason("RolledBack")
    roll.assert_undone()


def test_observe_undoes_the_roll_first_and_frees_its_slot(scene):
    roll, waiting = waiting_for_the_slot(scene)

    roll.group.patch(mode="Observe")
    roll.group.wait("to be only observed", lambda item: item["status"].get("mode") == "Observe")

    roll.assert_undone()
    roll.group.delete()
    waiting.wait_ready()
    assert roll.group.instance_ids() & roll.old


@slow
def test_a_roll_whose_object_was_forced_out_holds_no_slot_and_a_new_object_ends_it(scene):
    roll, waiting = waiting_for_the_slot(scene)
    group = roll.group
    # The fault keeps drover from acting on the deletion before the finalizer is removed.
    hold = scene.fault("*", count=-1, match=roll.name)
    group.delete(wait=False)
    management().patch(group.kind, group.name, group.namespace, body={"metadata": {"finalizers": None}})
    group.wait_gone()

    waiting.wait_ready()
    assert ROLLOUT in roll.tags()

    scene.clear_fault(hold)
    scene.group(SELF_MANAGED, amiID=roll.good, scaling=size(2)).wait_ready()
    roll.assert_undone()
