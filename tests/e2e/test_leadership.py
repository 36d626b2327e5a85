"""A leader that can no longer know that it leads."""

import os
import signal
import time

import pytest

from harness import GROUP_KINDS, holds_for, management, operator, sandbox, wait_for
from harness.ledger import aws_calls, kube_requests

pytestmark = pytest.mark.exclusive

LEASE = ("Lease", "drover", "drover-system")
WRITE_WINDOW = 10


def busy_leader(scene):
    """Leaves it retrying a write for each kind, which works as soon as the fault is cleared."""
    management().delete(*LEASE)
    operator.start("--leader-elect")
    fault = scene.fault("CreateRole", count=-1)
    groups = [scene.group(kind, kind.lower()) for kind in GROUP_KINDS]
    wait_for("all three to be tried", lambda: all(group.writes() for group in groups))
    return groups, fault


def hand_lease_to(holder):
    management().patch(*LEASE, body={"spec": {"holderIdentity": holder, "leaseDurationSeconds": 600}})


def writes(since):
    requests = [each for each in kube_requests(since) if each["resource"] != "leases"]
    return [each for each in (*aws_calls(since), *requests) if each["write"]]


def test_a_leader_that_is_frozen_past_its_lease_starts_no_write_when_it_thaws(scene):
    groups, fault = busy_leader(scene)
    pid, losses = sandbox("GET", "/operator")["pid"], len(operator.log("the lease is lost"))

    os.kill(pid, signal.SIGSTOP)
    try:
        frozen = time.time()
        wait_for("its term to run out", lambda: time.time() > frozen + WRITE_WINDOW)
        hand_lease_to("rival")
        scene.clear_fault(fault)
        thawed = time.time()
    finally:
        os.kill(pid, signal.SIGCONT)
    wait_for("it to stand by", lambda: len(operator.log("the lease is lost")) > losses)
    holds_for("it writes nothing", lambda: writes(thawed) == [], resyncs=0.3)

    hand_lease_to(None)
    for group in groups:
        group.wait_ready()


@pytest.mark.slow
def test_a_leader_that_is_cut_off_starts_no_write_and_carries_on_afterwards(scene):
    # An API server that is starting forbids everything until it has read its RBAC.
    scene.waive("permitted")
    groups, fault = busy_leader(scene)
    losses = len(operator.log("the lease is lost"))

    sandbox("POST", "/management/apiserver/stop")
    cut_off = time.time()
    wait_for("it to stand by", lambda: len(operator.log("the lease is lost")) > losses)
    scene.clear_fault(fault)
    holds_for("it writes nothing", lambda: writes(cut_off + WRITE_WINDOW) == [])

    sandbox("POST", "/management/apiserver/start")
    for group in groups:
        group.wait_ready()
