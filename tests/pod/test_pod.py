"""The release image, installed from the chart, under a real kubelet and containerd."""

import json
import os

import pytest

from harness import REPOSITORY, condition, sandbox
from harness.resource import is_current, is_true
from pod import node
from pod.release import NAMESPACE, aws_at, get, helm, kubectl, leaders, pods, wait_for
from pod.resolver import SANDBOX_HOST
from pod.tls import TlsRelay
from sandbox.kube.client import is_ready

QUICKSTART = REPOSITORY / "examples/quickstart"
GROUPS = ("node-group.yaml", "self-managed-node-group.yaml", "fargate-profile.yaml")


def wait_until_ready(name):
    wait_for(f"{name} to be Ready", lambda: is_current(found := get(name)) and is_true(found, "Ready"))


def prove_that_a_pod_leads():
    """By an edit, which only a leader observes."""
    unused = get("targetcluster/default")["metadata"]["generation"] + 1
    patch = {"spec": {"disruption": {"maxGroups": unused}}}
    kubectl("patch", "targetcluster/default", "--type=merge", "-p", json.dumps(patch))
    wait_until_ready("targetcluster/default")


def evict(pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod}/eviction"
    return kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction), check=False)


def allowed_disruptions():
    return get("poddisruptionbudget/drover", "-n", NAMESPACE)["status"]["disruptionsAllowed"]


@pytest.fixture(autouse=True)
def leader():
    def settled():
        ready = [is_ready(each) and "deletionTimestamp" not in each["metadata"] for each in pods().values()]
        return ready == [True, True] and allowed_disruptions() == 1 and leaders() & pods().keys()

    [name] = wait_for("two Ready pods, one of which leads", settled)
    return name


def test_the_pod_takes_a_group_of_each_kind_to_ready(leader):
    files = [f"--filename={QUICKSTART / name}" for name in GROUPS]
    for name in kubectl("apply", *files, "-o", "name").stdout.split():
        wait_until_ready(name)
    assert [each["ready"] for each in sandbox("GET", "/machines").values()] == [True] * 3

    calls = sandbox("GET", "/calls")
    assert {"CreateNodegroup", "CreateAutoScalingGroup", "CreateFargateProfile"} <= {each["action"] for each in calls}
    assert [each for each in calls if str(each["error"]).startswith(("AccessDenied", "Unauthorized"))] == []
    assert [each["status"]["containerStatuses"][0]["restartCount"] for each in pods().values()] == [0, 0]
    lines = kubectl("logs", leader, "-n", NAMESPACE).stdout.splitlines()
    assert {json.loads(line)["level"] for line in lines} <= {"INFO", "WARN"}
    metrics = kubectl("get", "--raw", f"/api/v1/namespaces/{NAMESPACE}/pods/{leader}:8080/proxy/metrics").stdout
    assert "drover_leader 1" in metrics.splitlines()


def test_the_binary_resolves_names_in_the_empty_image(resolver, leader):
    prove_that_a_pod_leads()
    wait_for("the leader to look AWS up", lambda: pods()[leader]["status"]["podIP"] in resolver.answered)
    assert ".so" not in (node.process_of(pods()[leader]) / "maps").read_text()


def test_the_process_runs_as_confined_as_the_chart_asks(leader):
    process = node.process_of(pods()[leader])
    status = {name: values for name, *values in map(str.split, (process / "status").read_text().splitlines())}
    assert set(status["Uid:"] + status["Gid:"]) == {"65532"}
    assert (status["NoNewPrivs:"], status["Seccomp:"], int(status["CapBnd:"][0], 16)) == (["1"], ["2"], 0)
    assert os.statvfs(process / "root").f_flag & os.ST_RDONLY


def test_an_evicted_leader_stops_cleanly_and_another_pod_carries_on(leader):
    # The finalizer keeps the pod's last status in view.
    finalizers = ("patch", "pod", leader, "-n", NAMESPACE, "--type=merge", "-p")
    kubectl(*finalizers, json.dumps({"metadata": {"finalizers": ["drover.dev/test"]}}))
    try:
        assert evict(leader).returncode == 0
        end = wait_for("its end", lambda: pods()[leader]["status"]["containerStatuses"][0]["state"].get("terminated"))
        assert end["exitCode"] == 0
        assert leader not in leaders()
    finally:
        kubectl(*finalizers, json.dumps({"metadata": {"finalizers": None}}))
    prove_that_a_pod_leads()


def test_on_a_last_node_the_budget_keeps_one_pod(leader):
    kubectl("cordon", node.NAME)
    try:
        [standby] = pods().keys() - {leader}
        assert evict(leader).returncode == 0

        def replacement_has_no_node():
            return any(condition(each, "PodScheduled").get("reason") == "Unschedulable" for each in pods().values())

        wait_for("a replacement that finds no node", replacement_has_no_node)
        wait_for("the leader to go", lambda: leader not in pods())
        assert "disruption budget" in evict(standby).stderr
        prove_that_a_pod_leads()
        assert leaders() == {standby}
    finally:
        kubectl("uncordon", node.NAME)


def test_after_an_upgrade_the_pods_trust_an_extra_authority_and_bypass_the_proxy_where_told(tmp_path):
    old, aws = pods().keys(), TlsRelay(tmp_path)
    kubectl("create", "configmap", "authority", "-n", NAMESPACE, f"--from-file={aws.ca_file}")
    # Nothing listens there, so a call that goes to the proxy fails.
    proxy = {"httpsProxy": "http://127.0.0.1:3128", "noProxy": [SANDBOX_HOST]}
    helm("upgrade", "--reuse-values", "--wait", proxy=proxy, extraCAConfigMap="authority", extraEnv=aws_at(aws.url))
    wait_for("the old pods to go", lambda: not old & pods().keys())
    prove_that_a_pod_leads()
    [leader] = leaders()
    assert pods()[leader]["status"]["podIP"] in aws.clients


def test_an_upgrade_changes_the_selector():
    helm("upgrade", "--reuse-values", "--set=selector=shard=a", "--wait")
    wait_for("the old pods to go", lambda: len(pods()) == 2)
    prove_that_a_pod_leads()
    assert "--selector=shard=a" in pods()[leaders().pop()]["spec"]["containers"][0]["args"]
