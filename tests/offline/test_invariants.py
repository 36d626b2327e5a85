"""Each invariant of the end-to-end harness notices its fault, and lets the innocent neighbour of that fault pass."""

from types import SimpleNamespace

import pytest

from harness import invariants
from harness.history import Version
from harness.ledger import Ledger
from harness.target import foreign_changes
from sandbox.aws.iam.identities import OPERATOR

ID = "e2e00aa00"
GROUP = f"web-{ID}-0a1b2c3d"
NO_TRAFFIC = {"idle": 0, "lostTo": {}}


def call(action, error=None, fault=None, **params):
    return {"action": action, "params": params, "write": True, "error": error, "fault": fault, "message": "", "time": 9}


def event(kind, **details):
    return {"type": kind, "instanceID": "i-1", "node": "node", "time": 10, "role": "role", "pods": ["a/b"], **details}


def broken(first_seen=(), **records):
    ledger = Ledger()
    ledger.id, ledger.first_seen = ID, dict(first_seen)
    nothing = {name: [] for name in ("groups", "clusters", "calls", "requests", "events", "settled", "left")}
    nothing |= {"endings": {}, "at_end": {}, "traffic": NO_TRAFFIC, "past_budget": [], "stranded": []}
    instances = [{"id": "i-1", "nodegroup": f"{GROUP}-1"}]
    evidence = invariants.Evidence(ledger, instances=instances, needles={ID, "i-1"}, **nothing | records)
    return [name for name, check in invariants.CHECKS.items() if list(check(evidence))]


def revisions(*steps):
    return [call(f"{verb}Nodegroup", nodegroupName=f"{GROUP}-{number}") for verb, number in steps]


THEIR_TEMPLATE = {("launchTemplates", "lt-1"): {"name": f"theirs-{ID}", "tags": {}}}
FORCED_UPDATE = call("UpdateNodegroupVersion", nodegroupName=f"{GROUP}-1", force=True)
FORBIDDEN = {"cluster": "management", "code": 403}
LOST_REQUESTS = {"idle": 0, "lostTo": {"i-1": 3}}
POD = {"metadata": {"namespace": "a", "name": "b"}, "status": {}}
POD_DELETION = {"verb": "delete", "resource": "pods", "namespace": "a", "name": "b", "code": 200}


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ({"calls": revisions(("Create", 1), ("Create", 2), ("Create", 3))}, ["duplicates"]),
        ({"calls": revisions(("Create", 1), ("Create", 2), ("Delete", 1), ("Create", 3))}, []),
        ({"left": ["roles drover-web"]}, ["leaks"]),
        ({"first_seen": THEIR_TEMPLATE, "calls": [call("DeleteLaunchTemplate", LaunchTemplateId="lt-1")]}, ["foreign"]),
        ({"first_seen": THEIR_TEMPLATE, "calls": [call("CreateNodegroup", nodegroupName=GROUP, id="lt-1")]}, []),
        ({"events": [event("unmapped", cause="aws-auth", manager="drover")]}, ["mapped"]),
        ({"events": [event("unmapped", cause="aws-auth", manager="e2e")]}, []),
        ({"events": [event("ended-with-pods")], "endings": {"i-1": {"by": OPERATOR, "cause": ""}}}, ["drained"]),
        ({"events": [event("ended-with-pods")], "endings": {"i-1": {"by": None, "cause": ""}}}, []),
        ({"events": [event("pods-deleted")], "calls": [FORCED_UPDATE]}, ["drained"]),
        ({"events": [event("pods-deleted")]}, []),
        ({"events": [event("ended-with-volumes", volumes=["v"])], "endings": {"i-1": {"by": OPERATOR}}}, ["drained"]),
        ({"events": [event("ended-with-volumes", volumes=["v"])], "endings": {"i-1": {"by": None}}}, []),
        ({"traffic": LOST_REQUESTS, "endings": {"i-1": {"by": OPERATOR}}}, ["available"]),
        ({"traffic": LOST_REQUESTS, "endings": {"i-1": {"by": None}}}, []),
        ({"traffic": {**NO_TRAFFIC, "idle": 1}}, ["available"]),
        ({"past_budget": [POD], "requests": [POD_DELETION]}, ["available"]),
        ({"past_budget": [{**POD, "status": {"conditions": [{"reason": "DeletionByTaintManager"}]}}]}, ["available"]),
        ({"past_budget": [POD]}, []),
        ({"stranded": ["a/b"]}, ["scheduled"]),
        ({"calls": [call("TagRole", "AccessDenied", RoleName=GROUP)]}, ["permitted"]),
        ({"calls": [call("TagRole", "AccessDenied", "error", RoleName=GROUP)]}, []),
        ({"requests": [{**FORBIDDEN, "namespace": ID}]}, ["permitted"]),
        ({"requests": [{**FORBIDDEN, "namespace": "e2e11bb11"}]}, []),
    ],
)
def test_records(records, expected):
    assert broken(**records) == expected


@pytest.mark.parametrize(("joined_at", "expected"), [(99, []), (101, ["truthful"])])
def test_ready_must_follow_the_node(monkeypatch, joined_at, expected):
    status = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}], "nodes": {"ready": 1}}
    item = {"metadata": {"uid": "u", "generation": 1, "resourceVersion": "100"}, "spec": {}, "status": status}
    monkeypatch.setattr(invariants.history, "of", lambda *_: [Version(item, seen=11)])
    joined = [event("node", ready=True, version=joined_at)]
    group = SimpleNamespace(kind="NodeGroup", namespace=ID, name="web", history=list, node_events=lambda: joined)
    assert broken(groups=[group]) == expected


def test_only_noted_entries_of_aws_auth_are_drovers_to_remove():
    roles = "[{rolearn: 'role/ours'}, {rolearn: 'role/theirs'}]"
    old = {"metadata": {"annotations": {"drover.dev/mapped-roles": "role/ours"}}, "data": {"mapRoles": roles}}
    assert foreign_changes(old, {"data": {"mapRoles": "[{rolearn: 'role/theirs'}]"}}) == []
    assert foreign_changes(old, {"data": {"mapRoles": "[]", "mapUsers": "[]"}}) == ["role/theirs", "mapUsers"]
