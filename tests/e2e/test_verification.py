"""The workloads and the checks judge a change, and a failure halts the cluster."""

import time

import pytest

from harness import NODE_KINDS, drover, holds_for, sandbox, size
from harness.changes import marked, new_ami, running
from harness.prometheus import running_prometheus
from harness.waiting import PATIENCE
from harness.workload import CONTAINER

MANAGED, SELF_MANAGED = NODE_KINDS
STRATEGIES = {"Rolling": SELF_MANAGED, "Gradual": MANAGED, "Replace": MANAGED}
BRIEF = {"timeout": "6s"}
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("first", "has_budgets", "verify"),
    [
        ("Gradual", True, BRIEF),
        pytest.param("Gradual", False, BRIEF, marks=slow),
        pytest.param("Rolling", False, BRIEF, marks=slow),
        pytest.param("Replace", True, BRIEF, marks=slow),
        pytest.param("Replace", False, BRIEF, marks=slow),
        pytest.param("Rolling", True, {}, marks=slow, id="with-the-built-in-timeout"),
    ],
)
def test_a_release_that_breaks_pods_stops_at_one_node_and_halts_the_cluster(scene, first, has_budgets, verify):
    # Each case publishes an image that no other test runs.
    version = {"Rolling": "1.32", "Gradual": "1.33", "Replace": "1.34"}[first]
    region = "eu-west-3" if has_budgets else "eu-central-1"
    scene.new_cluster({"region": region, "version": version})
    groups = {
        strategy: scene.group(
            kind, strategy.lower(), scaling=size(2), autoUpdate="AMI", rollout={"strategy": strategy, "verify": verify}
        )
        for strategy, kind in STRATEGIES.items()
    }
    for group in groups.values():
        group.wait_ready()
    apps = {name: scene.workload(group, 2, 1, name=name.lower()) for name, group in groups.items()}
    for app in apps.values() if not has_budgets else ():
        app.remove_budget()
    before = {name: group.instance_ids() for name, group in groups.items()}
    failing, others = groups[first], [group for name, group in groups.items() if name != first]
    on_a_node = max(list(apps[first].placements.values()).count(node) for node in apps[first].placements.values())

    # The pause only decides which group gets the slot.
    for group in others:
        group.annotate("drover.dev/paused", "")
    sandbox("POST", "/amis/release", region=region, kubernetesVersion=version, breaksPods=True)
    failing.wait("to start", lambda item: "rollout" in item["status"])
    for group in others:
        group.annotate("drover.dev/paused", None)

    cause = failing.wait_reason("RolledBack", timeout=PATIENCE + (0 if verify else 600))
    [node] = set(apps[first].placements.values()) - {each["metadata"]["name"] for each in failing.nodes()}
    assert f"Deployment {scene.namespace}/{first.lower()}: pod {first.lower()}-" in cause
    assert node in cause
    apps[first].wait_ready()
    assert apps[first].least_ready_pods >= 2 - on_a_node
    for group in others:
        assert repr(failing) in group.wait_reason("Halted")
    assert {name: group.instance_ids() for name, group in groups.items()} == before
    assert [len(group.instances(ended=True)) for group in others] == [2, 2]
    assert failing.status["history"][0]["outcome"] == "RolledBack"
    assert failing.status["history"][0]["cause"] == "autoUpdate"

    good = sandbox("POST", "/amis/release", region=region, kubernetesVersion=version)
    for group in groups.values():
        group.until(
            "the next release", lambda group=group: running(group, "image") == [good["imageId"]] * 2, 3 * PATIENCE
        )
        group.wait_ready()


@pytest.mark.waive("scheduled")
def test_what_the_nodes_did_not_break_causes_no_rollback(scene):
    group = scene.group(SELF_MANAGED, scaling=size(2), rollout={"verify": BRIEF})
    group.wait_ready()
    starts_in = "sandbox.drover.dev/start-seconds"
    scene.workload(group, 2, 0, name="failing", annotations={starts_in: "9999"}, wait=False)
    probed = CONTAINER | {"startupProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 10, "failureThreshold": 9}}
    slow_starter = scene.workload(
        group, 2, 0, name="slow", annotations={starts_in: "9"}, pod_spec={"containers": [probed]}
    )
    shrinking = scene.workload(group, 4, 0, name="shrinking")
    job = scene.track(group, "job", 1)
    template = job.template(annotations={"sandbox.drover.dev/run-seconds": "1"}, pod_spec={"restartPolicy": "Never"})
    job.apply("Job", template=template)
    before = group.instance_ids()

    group.patch(diskSize=30)
    group.until("an eviction", scene.evictions)
    scene.cluster.kube.patch("Deployment", "shrinking", shrinking.namespace, body={"spec": {"replicas": 1}})

    assert group.wait_ready()["history"][0]["outcome"] == "Completed"
    assert group.instance_ids().isdisjoint(before)
    assert slow_starter.least_ready_pods >= 1


def test_checks_are_run_by_a_real_prometheus(scene, tmp_path):
    with running_prometheus(tmp_path) as prometheus:
        check = {"name": "errors", "url": prometheus.url, "query": 'errors{node=~"$newNodes"}', "max": 0.01}
        cluster = scene.borrow_cluster(checks=[check | {"query": "errors{"}])
        steps = [{"nodes": 1, "approval": "Manual"}]
        group = scene.group(SELF_MANAGED, scaling=size(2), rollout={"steps": steps, "verify": {"checks": ["errors"]}})
        group.wait_ready()
        app, before = scene.workload(group, 2), group.instance_ids()
        old = {node["metadata"]["name"] for node in group.nodes()}
        prometheus.errors = dict.fromkeys(old, 1)

        group.patch(diskSize=30)
        assert "parse error" in group.wait_reason("Paused")
        cluster.patch(checks=[check | {"url": f"{prometheus.url}/elsewhere"}])
        group.wait_message("HTTP status 404")
        cluster.patch(checks=[check | {"tokenSecretRef": {"namespace": "drover-system", "name": "absent"}}])
        group.wait_message("no Secret drover-system/absent with the key token")
        cluster.patch(checks=[check])
        group.wait_message("check errors has no data")
        assert before < group.instance_ids()

        [new] = {node["metadata"]["name"] for node in group.nodes()} - old
        prometheus.errors[new] = 0
        group.wait_reason("AwaitingPromotion")
        prometheus.errors[new] = 0.5
        assert "check errors gave 0.5" in group.wait_stalled("RolledBack")
        app.wait_ready()
        group.until("no node to be marked", lambda: not marked(group))


@pytest.mark.waive("drained")
def test_what_a_roll_by_eks_has_broken_is_reported_and_halts_the_others(scene):
    scene.borrow_cluster()
    good, bad = new_ami(), new_ami(breaksPods=True)
    group = scene.group(MANAGED, scaling=size(1), amiID=good, rollout={"verify": BRIEF})
    other = scene.group(SELF_MANAGED, "other", scaling=size(0, least=0), amiID=good)
    group.wait_ready()
    app = scene.workload(group, 1, 0)

    group.patch(amiID=bad)
    assert f"Deployment {app.namespace}/app" in group.wait_stalled("WorkloadsUnhealthy")
    other.patch(amiID=bad)
    other.wait_reason("Halted")
    since = time.time()
    holds_for("the halted group is left alone", lambda: other.writes(since) == [])
    drover("promote", other.name, "-n", scene.namespace)
    other.wait_ready()

    # The budget holds the broken pod against EKS.
    group.patch(amiID=good, rollout={"onDrainTimeout": "Force"})
    assert [each["outcome"] for each in group.wait_ready()["history"]] == ["Completed", "Failed"]
    app.wait_ready()


@slow
def test_thirty_nodes_are_replaced_gradually_within_the_surge_and_growth_is_kept(scene):
    rollout = {"strategy": "Gradual", "maxSurge": 3}
    group = scene.group(MANAGED, scaling=size(30, most=40), rollout=rollout)
    group.wait_ready(3 * PATIENCE)
    app, before, since = scene.workload(group, 30, 27), group.instance_ids(), time.time()

    def is_draining_halfway():
        return len(before - group.instance_ids()) >= 12 and any(
            node["spec"].get("unschedulable") for node in group.nodes()
        )

    group.patch(diskSize=30)
    group.until("a drain halfway", is_draining_halfway, 5 * PATIENCE)
    drover("pause", group.name, "-n", scene.namespace)
    group.wait_reason("Paused")
    holds_for("it is paused", lambda: group.condition("Ready")["reason"] == "Paused")
    grown = time.time()
    group.autoscale(group.auto_scaling_group()["DesiredCapacity"] + 2)
    group.wait("to keep the growth", lambda item: item["status"]["nodes"]["desired"] == 32)
    drover("resume", group.name, "-n", scene.namespace)
    group.wait_ready(5 * PATIENCE)

    assert (len(group.instances()), group.instance_ids() & before) == (32, set())
    assert app.least_ready_nodes >= 30
    in_service, most = set(), {30: 0, 32: 0}
    for event in group.node_events():
        if event["type"] == "node" and event["ready"] and not event["unschedulable"]:
            in_service.add(event["node"])
        elif event["type"] == "node":
            in_service.discard(event["node"])
        if event["time"] > since:
            wanted = 30 if event["time"] < grown else 32
            most[wanted] = max(most[wanted], len(in_service))
    assert most[30] <= 33
    assert most[32] <= 35
    actions = {call["action"] for call in group.writes(since)}
    assert not actions & {"UpdateAutoScalingGroup", "SetDesiredCapacity", "SuspendProcesses", "UpdateNodegroupVersion"}
