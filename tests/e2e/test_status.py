"""Conditions, events and logs, and what a failure does to its neighbours."""

import json

import pytest

from harness import NODE_KINDS, condition, operator, sandbox


def test_status_events_and_logs_tell_the_story_of_a_creation(scene):
    group = scene.group("NodeGroup")
    status = group.wait_ready()

    assert [each["type"] for each in status["conditions"]] == ["Ready", "UpToDate"]
    assert status["arn"] == group.describe()["nodegroupArn"]
    assert "plan" not in status
    working = [condition(item, "Reconciling") for item in group.history() if condition(item, "Reconciling")]
    assert "Creating" in {each["reason"] for each in working}
    assert all(each["message"] for each in working)
    assert {item["metadata"]["generation"] for item in group.history()} == {1}

    group.until("an event for Ready", lambda: "Ready" in {each["reason"] for each in group.events()})
    assert any(status["awsName"] in each["message"] for each in group.events())
    assert any(status["awsName"] in json.dumps(json.loads(line)) for line in operator.log(group.name))


def test_a_bad_object_stalls_alone_and_recovers_when_it_is_corrected(scene):
    bad = scene.group("NodeGroup", "bad", labels={"team": "two words"})
    good = scene.group("NodeGroup", "good")

    assert "labels" in bad.wait_reason("InvalidSpec")
    assert (bad.condition("Stalled")["status"], bad.condition("Ready")["status"]) == ("True", "False")
    bad.until("a warning", lambda: ("Warning", "InvalidSpec") in {(e["type"], e["reason"]) for e in bad.events()})
    good.wait_ready()
    assert bad.writes() == []

    bad.patch(labels={"team": "one-word"})
    bad.wait_ready()
    assert bad.condition("Stalled") == {}


@pytest.mark.parametrize(
    ("kind", "action", "code", "reason"),
    [
        ("NodeGroup", "CreateNodegroup", "ResourceLimitExceededException", "QuotaExceeded"),
        ("SelfManagedNodeGroup", "CreateLaunchTemplate", "UnauthorizedOperation", "AccessDenied"),
        ("FargateProfile", "CreateFargateProfile", "InvalidParameterException", "AwsError"),
    ],
)
def test_a_failing_call_stalls_its_object_alone_with_the_reason_that_aws_gave(scene, kind, action, code, reason):
    said = "Your account may not do this today"
    fault = scene.fault(action, code=code, message=said, count=-1, match=scene.name("unlucky"))
    unlucky, lucky = scene.group(kind, "unlucky"), scene.group(kind, "lucky")

    assert said in unlucky.wait_reason(reason)
    assert unlucky.condition("Stalled")["status"] == "True"
    lucky.wait_ready()

    scene.clear_fault(fault)
    unlucky.wait_ready()


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_a_group_whose_nodes_never_join_says_so_and_is_never_ready(scene, kind):
    image = sandbox("POST", "/amis", broken=True)["imageId"]
    group = scene.group(kind, amiID=image, amiType="AL2023_x86_64_STANDARD", rollout={"readyTimeout": "3s"})

    group.wait_reason("NodesNotJoining", "CreateFailed")
    assert "True" not in {condition(item, "Ready").get("status") for item in group.history()}
