"""Whole runs: what they report, and what they leave."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from conformance.rules.catalogue import RULES
from harness import sandbox
from harness.aws import aws
from harness.waiting import wait_for
from sandbox.aws.behaviour import READINGS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("user")]

KINDS = ("NodeGroup", "SelfManagedNodeGroup", "FargateProfile")
DETAILS = r"123456789012|arn:|demo|tester-|127\.0\.0\.1|\b10\.0\.\d|ip-10-|\b[a-z]+-[0-9a-f]{8,17}\b|us-east-1"


def switches_by_outcome(run):
    found = {}
    for _, claim, outcome, _ in run.rows("Rules"):
        for switch in READINGS:
            if f"(`{switch}`)" in claim:
                found.setdefault(outcome, set()).add(switch)
    return found


def steps(run):
    return {(kind, step): outcome for kind, step, outcome, _ in run.rows("Groups")}


@pytest.fixture
def bystanders():
    """What another run, or another drover, has in the account."""
    name, iam, ec2 = "conformance-0000000000-managed", aws("iam"), aws("ec2")
    trust = {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}
    iam.create_role(RoleName=f"drover-{name}", AssumeRolePolicyDocument=json.dumps({"Statement": [trust]}))
    ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData={"InstanceType": "t3.medium"})
    yield
    iam.delete_role(RoleName=f"drover-{name}")
    ec2.delete_launch_template(LaunchTemplateName=name)


def test_it_passes_and_leaves_the_inventory_as_it_found_it(conformance, inventory, bystanders):
    before, seen = inventory(), len(sandbox("GET", "/timeline", after=0))
    run = conformance()
    assert run.succeeds()
    assert inventory() == before
    assert steps(run) == {(kind, step): "passed" for kind in KINDS for step in ("create", "roll", "delete")}
    assert switches_by_outcome(run) == {"as in the sandbox": set(READINGS)}
    for rule, (_, _, outcome, detail) in zip(RULES, run.rows("Rules"), strict=True):
        assert detail
        if rule.switch in ("", *READINGS):
            assert outcome == ("as in the sandbox" if callable(rule.trial) else "not tried"), rule.id
    assert re.findall(DETAILS, run.report) == []

    nodes = [event for event in sandbox("GET", "/timeline", after=seen) if event["type"] == "node" and event["exists"]]
    on_instances = [node for node in nodes if node["instanceID"]]
    assert on_instances
    assert all("drover-conformance" in json.dumps(node["taints"]) and node["excluded"] for node in on_instances)
    launched = sandbox("GET", "/instances", match=f"{run.name}-rule", all=1)
    assert launched == []


def test_with_one_rule_switched_the_report_names_that_rule(conformance, inventory):
    before = inventory()
    sandbox("POST", "/behaviour", updatesGoBack=True)
    run = conformance(ONLY="rules")
    assert not run.succeeds()
    assert [rule for rule, _, outcome, _ in run.rows("Rules") if outcome == "DIFFERS"] == ["EKS-14"]
    assert "Unlike the sandbox: EKS-14." in run.report
    assert set(steps(run).values()) == {"not tried"}
    assert inventory() == before


def test_every_trial_sees_the_other_reading_of_its_switch(conformance, inventory):
    before = inventory()
    sandbox("POST", "/behaviour", **{switch: readings[1] for switch, readings in READINGS.items()})
    run = conformance(ONLY="rules")
    assert not run.succeeds()
    assert switches_by_outcome(run) == {"DIFFERS": set(READINGS)}
    assert re.findall(DETAILS, run.report) == []
    assert inventory() == before


def test_after_failures_it_cleans_up_and_reports_them_without_details(conformance, inventory, bystanders, user):
    before = inventory()
    endpoint = aws("eks").describe_cluster(name="demo")["cluster"]["endpoint"]
    message = f"{user.arn} ({user.name}) went over a limit in demo at {endpoint}, with i-0123456789abcdef0 at 10.0.3.7"
    for action, code in (
        ("CreateLaunchTemplateVersion", "VersionLimitExceeded"),
        ("CreateFargateProfile", "ResourceLimitExceededException"),
    ):
        sandbox("POST", "/faults", action=action, code=code, message=message, count=-1)
    run = conformance()
    assert not run.succeeds()
    assert inventory() == before
    assert [step for step, outcome in steps(run).items() if outcome == "FAILED"] == [
        ("NodeGroup", "roll"),
        ("SelfManagedNodeGroup", "roll"),
        ("FargateProfile", "create"),
    ]
    assert [steps(run)[kind, "delete"] for kind in KINDS] == ["not tried"] * 3
    assert [outcome for rule, _, outcome, _ in run.rows("Rules") if rule == "LT-17"] == ["not tried: ERROR"]
    assert message in run.output
    assert "went over a limit in <name> at <url>, with <id> at <address>" in run.report
    assert re.findall(DETAILS, run.report) == []


def test_drover_is_held_to_the_policy_of_its_role(conformance, inventory, user):
    before = inventory()
    # The role is changed while the run waits for its access entry, and so before drover starts.
    sandbox("POST", "/faults", action="CreateAccessEntry", mode="hang", match="-operator")
    run = conformance(ONLY="groups")
    wait_for("the operator's role", lambda: sandbox("GET", "/faults")[0]["hits"])
    role = {"RoleName": f"{run.name}-operator"}
    shipped = json.loads((Path(__file__).parents[2] / "deploy/iam/operator-policy.json").read_text())
    assert aws("iam").get_role_policy(**role, PolicyName="conformance")["PolicyDocument"] == shipped
    denial = {"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "iam:CreateRole", "Resource": "*"}]}
    aws("iam").put_role_policy(**role, PolicyName="denial", PolicyDocument=json.dumps(denial))
    sandbox("DELETE", "/faults")

    def denials():
        calls = sandbox("GET", "/calls", principal=user.name)
        return [call for call in calls if call["action"] == "CreateRole" and call["error"] == "AccessDenied"]

    assert f"assumed-role/{run.name}-operator/" in wait_for("a denial", denials)[0]["message"]
    run.process.terminate()
    assert not run.succeeds()
    assert inventory() == before


def wait_for_nodes():
    wait_for("two nodes", lambda: sum(each["ready"] for each in sandbox("GET", "/instances")) >= 2, timeout=600)


def test_after_ctrl_c_it_cleans_up_and_a_second_one_does_not_stop_that(conformance, inventory):
    before = inventory()
    run = conformance()
    wait_for_nodes()
    os.killpg(run.process.pid, signal.SIGINT)
    wait_for("the clean-up", lambda: "Removing what the run made" in run.output, every=0.1)
    os.killpg(run.process.pid, signal.SIGINT)
    assert not run.succeeds()
    assert inventory() == before
    assert "\nInterrupted. Rules: " in run.report
    assert [steps(run)[kind, "delete"] for kind in KINDS] == ["not tried"] * 3


def test_it_lists_what_it_could_not_remove_and_can_remove_that_later(conformance, inventory):
    before = inventory()
    sandbox("POST", "/faults", action="DeleteNodegroup", code="AccessDeniedException", count=-1)
    run = conformance(ONLY="groups")
    wait_for_nodes()
    run.process.terminate()
    assert not run.succeeds()

    left = sandbox("GET", "/inventory", match=run.name)
    (group,), (role,) = left["nodegroups"], left["roles"]
    listed = run.output.partition("These could not be removed")[2]
    assert re.search(rf"managed node group {group['name']}: .*AccessDeniedException", listed)
    assert f"IAM role {role['name']}: it is kept for a group" in listed
    for kind in ("autoScalingGroups", "launchTemplates", "instances", "volumes", "accessEntries"):
        assert left[kind]
        assert all(each["name"] in listed for each in left[kind]), kind
    assert f"CLEAN={run.name}" in listed
    assert "managed node group" in [kind for kind, _ in run.rows("Left behind")]
    assert re.findall(DETAILS, run.report) == []

    sandbox("DELETE", "/faults")
    assert not conformance(b"no\n", CLEAN=run.name).succeeds()
    assert sandbox("GET", "/inventory", match=run.name) == left
    assert conformance(CLEAN=run.name).succeeds()
    assert inventory() == before
