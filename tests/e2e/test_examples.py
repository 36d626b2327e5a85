"""The examples, and the cases of the outside test data, with the nodes that their comments describe."""

import time

import pytest

from harness import REPOSITORY, holds_for, labels_of, operator, sandbox, shared, taints_of
from harness.ledger import aws_calls, kube_requests


def all_ready(scene, path):
    groups = scene.apply_files(path)
    for group in groups.values():
        group.wait_ready()
    return groups


def assert_nodes(group, count, labels, taints=frozenset()):
    nodes = group.nodes()
    assert len(nodes) == count
    for node in nodes:
        assert labels.items() <= labels_of(node).items()
        assert taints_of(node) == taints


def test_all_together(scene):
    groups = all_ready(scene, shared("cases/all-together.yaml"))

    example = {"Environment": "test", "team": "platform", "node.kubernetes.io/instance-type": "m5.large"}
    assert_nodes(groups["example"], 1, example)
    assert groups["example"].instances()[0]["tags"]["ExtraTag"] == "example"
    assert_nodes(groups["spot-1"], 5, {"node.kubernetes.io/lifecycle": "spot"})
    assert [len(scene.cluster.role_entries(group.status["roleARN"])) for group in groups.values()] == [1, 1, 1]


def test_tainted_spot(scene):
    groups = all_ready(scene, shared("cases/tainted-spot.yaml"))

    nginx = {"node.kubernetes.io/lifecycle": "spot", "group": "nginx", "role": "ingress-controllers"}
    assert_nodes(groups["nginx"], 3, nginx, {"dedicated=ingress-controllers:NoSchedule"})
    assert_nodes(
        groups["prometheus"], 1, {"role": "worker", "group": "prometheus"}, {"dedicated=prometheus:NoSchedule"}
    )


def test_the_quickstart_keeps_its_tainted_nodes_for_pods_that_tolerate_them(scene):
    groups = all_ready(scene, REPOSITORY / "examples/quickstart")
    assert_nodes(groups["web"], 2, {"role": "web"}, {"dedicated=web:PreferNoSchedule"})
    assert_nodes(groups["batch"], 1, {"role": "batch"}, {"dedicated=batch:NoSchedule"})

    [node] = groups["batch"].nodes()
    there = {"nodeSelector": {"kubernetes.io/hostname": labels_of(node)["kubernetes.io/hostname"]}}
    scene.workload(groups["batch"], 1, name="tolerant", pod_spec=there)
    other = scene.workload(groups["batch"], 1, name="other", pod_spec={**there, "tolerations": []}, wait=False)
    groups["batch"].until("the scheduler's refusal", lambda: "untolerated taint" in str(other.pods()))
    assert [pod["spec"].get("nodeName") for pod in other.pods()] == [None]


@pytest.mark.exclusive
def test_at_rest_three_resyncs_and_a_restart_write_nothing_and_deletion_leaves_nothing(scene):
    cluster = scene.cluster
    inventory, aws_auth, entries = sandbox("GET", "/inventory"), cluster.aws_auth()["data"], cluster.access_entries()
    groups = all_ready(scene, REPOSITORY / "examples/quickstart").values()
    cluster.wait("to count its groups", lambda item: item["status"].get("groups") == {"total": 3, "ready": 3})
    for group in groups:
        group.until("an event for Ready", lambda group=group: "Ready" in {each["reason"] for each in group.events()})
    began = time.time()

    def writes():
        return [each for each in (*aws_calls(began), *kube_requests(began)) if each["write"]]

    holds_for("nothing is written", lambda: writes() == [] or pytest.fail(str(writes())), resyncs=3)
    operator.start()
    restarted = time.time()
    for group in groups:
        group.until("a look after the restart", lambda group=group: group.calls(restarted))
    holds_for("nothing is written", lambda: writes() == [] or pytest.fail(str(writes())))

    for group in groups:
        group.delete(wait=False)
    for group in groups:
        group.wait_gone()

    def added():
        before = {row["id"] for rows in inventory.values() for row in rows}
        return [row for rows in sandbox("GET", "/inventory").values() for row in rows if row["id"] not in before]

    assert added() == []
    assert (cluster.aws_auth()["data"], cluster.access_entries()) == (aws_auth, entries)
