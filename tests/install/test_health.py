"""What Flux and Argo CD make of the statuses that the operator writes for examples/gitops."""

import json
import subprocess
from pathlib import Path

import pytest

from harness.waiting import PATIENCE

from . import kstatus
from .harness import (
    ALL_KINDS,
    GROUP_KINDS,
    REPOSITORY,
    Replica,
    apply,
    condition,
    get,
    helm,
    holds,
    kubectl,
    manifest,
    remove_drover,
    run,
    sandbox,
    wait_for,
    wait_until_ready,
)

EXAMPLE = REPOSITORY / "examples/gitops/capacity"
GROUPS = {"NodeGroup", "SelfManagedNodeGroup", "FargateProfile"}
KINDS = {"TargetCluster", *GROUPS}


def lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{lua(key)}]={lua(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(lua, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte}" for byte in value.encode()) + '"'
    return "nil" if value is None else json.dumps(value)


def argo_cd(item):
    """Argo CD gives the script no object that is being deleted."""
    assert "deletionTimestamp" not in item["metadata"]
    runner = Path(__file__).with_name("health.lua")
    return run("lua", runner, REPOSITORY / "deploy/argocd/health.lua", stdin=lua(item)).stdout.split("\n", 1)


def everything():
    return get(ALL_KINDS, "-A")["items"]


def patch(name, spec):
    return json.loads(kubectl("patch", name, "-n", "capacity", "--type=merge", "-o", "json", "-p", spec).stdout)


def versions_until_ready(start):
    """Every version of the groups from before `start` is called until all is Ready, however brief."""
    command = ["kubectl", "get", "-A", "--watch", "-o", "jsonpath={@}{'\\n'}"]
    watches = [subprocess.Popen([*command, kind], stdout=subprocess.PIPE) for kind in GROUP_KINDS.split(",")]
    try:
        versions = [json.loads(watch.stdout.readline()) for watch in watches]
        start()
        wait_until_ready(4)
    finally:
        for watch in watches:
            watch.terminate()
    return versions + [json.loads(line) for watch in watches for line in watch.communicate()[0].splitlines()]


def break_one_of_each_kind():
    absent = {"subnetIDs": ["subnet-0123456789abcdef0"]}
    apply(
        manifest("TargetCluster", "broken", eksName="demo", accountID="999999999999"),
        manifest("NodeGroup", "broken", **absent),
        manifest("SelfManagedNodeGroup", "broken", **absent),
        manifest("FargateProfile", "broken", selectors=[{"namespace": "broken"}], **absent),
    )

    def all_stalled():
        broken = [each for each in everything() if each["metadata"]["name"] == "broken"]
        return all(holds(each, "Stalled") for each in broken) and broken

    return wait_for("the broken objects to stall", all_stalled)


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """Takes the example through its life, and keeps the objects as they were at each point."""
    remove_drover()
    helm("install")
    replica = Replica("drover-0", tmp_path_factory.mktemp("health"))
    kubectl("apply", "--server-side", "-f", EXAMPLE)
    seen = {"fresh": everything()}

    def start():
        replica.start()
        assert kstatus.helm_wait(seen["fresh"], PATIENCE) == {}
        seen["awaited"] = everything()

    versions = versions_until_ready(start)
    seen["progressing"] = [each for each in versions if condition(each, "Ready").get("status") == "False"]
    seen["ready"] = everything()

    seen["edited"] = [patch("nodegroup/general", '{"spec": {"instanceTypes": ["m5.xlarge"]}}')]
    seen["stalled"] = break_one_of_each_kind()

    def held():
        group = get("nodegroup/general", "-n", "capacity")
        return condition(group, "UpToDate").get("reason") == "AwaitingApproval" and group

    seen["held"] = [wait_for("the change to be held", held)]

    def says(reason):
        group = get("selfmanagednodegroup/steered", "-n", "capacity")
        return condition(group, "Ready").get("reason") == reason and [group]

    steps = [{"nodes": 1, "soak": "1h"}, {"nodes": "100%", "approval": "Manual"}]
    steered = manifest("SelfManagedNodeGroup", "steered", rollout={"steps": steps, "approval": "Automatic"})
    steered["metadata"]["namespace"] = "capacity"
    kubectl("patch", "targetcluster/default", "--type=merge", "-p", '{"spec": {"disruption": null}}')
    apply(steered)
    wait_for("the group to be Ready", lambda: says("Ready"))
    for command, reason in (("roll", "Soaking"), ("promote", "AwaitingPromotion"), ("pause", "Paused")):
        run("drover", command, "smng/steered", "-n", "capacity")
        seen[reason] = wait_for(f"it to say {reason}", lambda reason=reason: says(reason))

    # With the operator stopped, finalizers keep the objects in view, and their last status still says Ready.
    sandbox("POST", "/operator/kill")
    kubectl("delete", GROUP_KINDS, "--all", "-n", "capacity", "--wait=false")
    kubectl("delete", "targetcluster/default", "--wait=false")
    seen["deleting"] = [each for each in everything() if each["metadata"]["name"] != "broken"]
    return seen


@pytest.fixture(scope="module")
def in_flux(states):
    return kstatus.verdicts(states)


STATES = [
    ("fresh", KINDS, "InProgress", "Progressing"),
    ("progressing", GROUPS, "InProgress", "Progressing"),
    ("ready", KINDS, "Current", "Healthy"),
    ("edited", {"NodeGroup"}, "InProgress", "Progressing"),
    ("held", {"NodeGroup"}, "Current", "Suspended"),
    ("Soaking", {"SelfManagedNodeGroup"}, "InProgress", "Progressing"),
    ("AwaitingPromotion", {"SelfManagedNodeGroup"}, "Current", "Suspended"),
    ("Paused", {"SelfManagedNodeGroup"}, "Current", "Suspended"),
    ("stalled", KINDS, "Failed", "Degraded"),
]


@pytest.mark.parametrize(("state", "kinds", "status", "health"), STATES)
def test_both_tools_read_the_state(states, in_flux, state, kinds, status, health):
    assert {each["kind"] for each in states[state]} == kinds
    for each, verdict in zip(states[state], in_flux[state], strict=True):
        assert (verdict, argo_cd(each)[0]) == (status, health), each["status"]


def test_kstatus_sees_a_deletion_under_a_status_that_says_ready(states, in_flux):
    assert {each["kind"] for each in states["deleting"]} == KINDS
    assert set(in_flux["deleting"]) == {"Terminating"}


def test_helm_waits_until_every_object_is_ready(states):
    assert [holds(each, "Ready") for each in states["awaited"]] == [True] * 4


def test_argo_cd_shows_the_cause_of_a_stall_and_the_id_to_approve(states):
    for each in states["stalled"]:
        assert condition(each, "Stalled")["message"] in argo_cd(each)[1]
    [held] = states["held"]
    assert held["status"]["plan"]["id"] in argo_cd(held)[1]
