"""How the installed operator starts, leads and stops."""

import json

import pytest

from .harness import (
    NAMESPACE,
    Replica,
    apply,
    condition,
    forbidden,
    get,
    helm,
    holds,
    kubectl,
    manifest,
    sandbox,
    wait_for,
    wait_until_ready,
)

pytestmark = pytest.mark.usefixtures("bare_cluster")


def lease():
    found = kubectl("get", "lease/drover", "-n", NAMESPACE, "--ignore-not-found", "-o", "json").stdout
    return json.loads(found)["spec"] if found else {}


def wait_for_renewal():
    before = lease()["renewTime"]
    wait_for("the lease to be renewed", lambda: lease()["renewTime"] != before)


def recorded_calls():
    return [each for each in sandbox("GET", "/calls").json() if each["service"] != "sts"]


def test_one_replica_leads_and_on_sigterm_the_standby_takes_over(tmp_path):
    helm("install")
    leader, standby = Replica("drover-a", tmp_path), Replica("drover-b", tmp_path)
    with leader.beside() as process:
        holder = wait_for("a leader", lambda: lease().get("holderIdentity"))
        standby.start()
        wait_for("the standby to be ready", lambda: standby.passes("readinessProbe"))
        apply(manifest("TargetCluster", "default", eksName="demo"))
        wait_until_ready(1)
        wait_for_renewal()
        assert lease()["holderIdentity"] == holder
        assert recorded_calls() == []

        process.terminate()
        assert process.wait(timeout=30) == 0
    assert lease().get("holderIdentity") != holder, "a leader that stops must release its lease"

    apply(manifest("TargetCluster", "default", eksName="demo", disruption={"maxGroups": 2}))
    wait_until_ready(1)
    assert lease()["holderIdentity"] != holder
    assert forbidden() == []


def test_each_shard_leads_its_own_clusters_and_a_label_moves_one_with_no_write(tmp_path):
    helm("install", selector="shard=a")
    helm("install", release="drover-b", selector="shard=b", crds={"install": False})
    first, second = Replica("drover-a", tmp_path).start(), Replica("drover-b", tmp_path, "drover-b")
    cluster = manifest("TargetCluster", "default", eksName="demo")
    cluster["metadata"]["labels"] = {"shard": "b"}

    def holders():
        names = [each["spec"].get("holderIdentity") or "" for each in get("leases", "-n", NAMESPACE)["items"]]
        return {shard for shard in ("drover-a", "drover-b") for name in names if name.startswith(shard)}

    with second.beside():
        wait_for("both shards to lead", lambda: len(holders()) == 2)
        apply(cluster, manifest("NodeGroup", "sharded"))
        wait_until_ready(2)
        assert first.passes("readinessProbe")
        assert recorded_calls() == []

        kubectl("label", "targetcluster/default", "shard=a", "--overwrite")
        wait_for("three checks", lambda: [each["action"] for each in recorded_calls()].count("DescribeNodegroup") > 2)
        assert [each for each in recorded_calls() if each["write"]] == []

    kubectl("delete", "nodegroup/sharded")
    assert "DeleteNodegroup" in [each["action"] for each in recorded_calls()]
    assert forbidden() == []


def test_a_pod_with_a_new_selector_leads_only_once_the_old_one_has_stopped(tmp_path):
    helm("install")
    with Replica("drover-old", tmp_path).beside() as process:
        wait_for("a leader", lambda: lease().get("holderIdentity"))
        helm("upgrade", selector="shard=a")
        new = Replica("drover-new", tmp_path).start()
        wait_for("the new pod to be ready", lambda: new.passes("readinessProbe"))
        wait_for_renewal()
        wait_for_renewal()
        assert '"leading"' not in new.log()

        process.terminate()
        assert process.wait(timeout=30) == 0
    wait_for("the new pod to lead", lambda: '"leading"' in new.log())


def test_missing_crds_end_the_process_with_the_fix(tmp_path):
    helm("install", crds={"install": False})
    replica = Replica("drover-0", tmp_path).start()
    assert wait_for("the operator to exit", lambda: sandbox("GET", "/operator").json()["exitCode"]) == 1
    assert "drover crds" in replica.log()


@pytest.mark.parametrize(
    ("unset", "named"),
    [
        (("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "credentials"),
        (("AWS_REGION", "AWS_DEFAULT_REGION"), "AWS_REGION"),
    ],
)
def test_missing_aws_settings_are_named_on_the_target_cluster(tmp_path, unset, named):
    helm("install")
    Replica("drover-0", tmp_path).start(**dict.fromkeys(unset))
    apply(manifest("TargetCluster", "default", eksName="demo"))
    wait_for("a stall", lambda: holds(get("targetcluster/default"), "Stalled"))
    assert named in condition(get("targetcluster/default"), "Stalled")["message"]
