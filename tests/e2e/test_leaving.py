"""Objects can always go, even when their account can no longer be reached."""

import json
import time

import pytest

from harness import GROUP_KINDS, REPOSITORY, Resource, drover, holds_for, management, sandbox, size
from harness.identity import trust

MANAGED, SELF_MANAGED, FARGATE = GROUP_KINDS
pytestmark = pytest.mark.waive("leaks", "permitted")


def through_a_role(scene):
    """Returns what withdraws the role."""
    iam, name = scene.cluster.aws("iam"), scene.name("capacity-operator")
    document = trust({"AWS": "arn:aws:iam::123456789012:user/operator"})
    arn = iam.create_role(RoleName=name, AssumeRolePolicyDocument=document)["Role"]["Arn"]
    policy = json.dumps(json.loads((REPOSITORY / "deploy/iam/operator-policy.json").read_text()))
    iam.put_role_policy(RoleName=name, PolicyName="drover", PolicyDocument=policy)
    statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Resource": arn}
    widening = sandbox("POST", "/operator/policy", statements=[statement])["id"]
    scene.defer(lambda: sandbox("DELETE", "/operator/policy", id=widening))
    scene.cluster.patch(assumeRole={"arn": arn})
    return lambda: iam.delete_role_policy(RoleName=name, PolicyName="drover")


def test_a_namespace_whose_account_is_withdrawn_goes_once_its_groups_are_observed_or_abandoned(scene):
    scene.borrow_cluster()
    withdraw = through_a_role(scene)
    observed, switched, managed = (
        scene.group(SELF_MANAGED, name, scaling=size(0, least=0)) for name in ("observed", "switched", "managed")
    )
    status = [group.wait_ready() for group in (observed, switched, managed)][-1]
    observed.patch(mode="Observe")
    observed.wait("to be observed", lambda item: item["status"]["mode"] == "Observe")
    withdraw()
    switched.wait_stalled("AccessDenied")
    switched.patch(mode="Observe")

    since = time.time()
    management().delete("Namespace", scene.namespace)
    observed.wait_gone()
    switched.wait_gone()
    managed.wait_message("drover abandon")
    said = drover("abandon", managed.name, "-n", scene.namespace, "--reason", "the account is closed").stdout
    assert all(name in said for name in (status["awsName"], status["roleARN"], status["launchTemplate"]["id"]))
    Resource("Namespace", scene.namespace).wait_gone()
    assert [call for call in scene.writes(since) if call["action"] != "AssumeRole"] == []
    assert len(scene.inventory()["autoScalingGroups"]) == 3


def test_an_abandoned_cluster_goes_once_it_is_deleted_and_holds_no_group(scene):
    cluster = scene.borrow_cluster()
    first, second = scene.group(MANAGED, "first", scaling=size(0, least=0)), scene.group(FARGATE, "second")
    names = [group.wait_ready()["awsName"] for group in (first, second)]

    since = time.time()
    said = drover("abandon", f"tc/{cluster.name}").stdout
    assert all(name in said for name in names)
    holds_for("what is not deleted stays managed", lambda: second.get()["metadata"].get("finalizers"), resyncs=0)
    first.delete()
    cluster.delete()
    second.delete()
    assert scene.writes(since) == []
