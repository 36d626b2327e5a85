"""Jobs and volumes under Kubernetes' own controllers, and the add-ons."""

import time

import pytest

from sandbox.kube import nodes
from sandbox.kube.addons import load_balancer
from sandbox.kube.addons.autoscaler import LABEL_HINT, TAGS, TAINT_HINT
from sandbox.kube.addons.eviction_webhook import NAMESPACE_LABEL
from sandbox.kube.client import MERGE_PATCH, ApiError
from sandbox.kube.settings import PREFIX
from sandbox.ports import NodeEdit, ScalingGroup

STARTUP_TAINT = "node.cilium.io/agent-not-ready"


def settings(**values):
    return {"annotations": {PREFIX + name.replace("_", "-"): str(value) for name, value in values.items()}}


def pod_spec(pool, **more):
    return {"containers": [{"name": "app", "image": "app"}], "nodeSelector": {"test": pool}, **more}


def evict(bench, namespace, name):
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    bench.api.call("POST", f"{bench.path(namespace, 'Pod')}/{name}/eviction", body)


def placements(bench, namespace):
    return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in bench.pods(namespace)}


def pod_with_disk(bench, namespace, **disk_settings):
    claim = {"accessModes": ["ReadWriteOnce"], "storageClassName": "gp3", "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data", **settings(**disk_settings)}, "spec": claim}]
    bench.workload(namespace, "StatefulSet", "store", pod_spec(namespace), volumeClaimTemplates=claims)


def test_a_job_finishes_unless_its_pod_is_evicted(bench, namespace, until):
    bench.pool(namespace, "a")
    for name, seconds in (("short", 0.5), ("long", 600)):
        template = {"metadata": settings(run_seconds=seconds), "spec": pod_spec(namespace, restartPolicy="Never")}
        bench.create(namespace, "Job", {"name": name}, {"backoffLimit": 0, "template": template})

    def status(name):
        return bench.api.get(f"{bench.path(namespace, 'Job')}/{name}")["status"]

    until(lambda: status("short").get("succeeded"))
    [running] = until(lambda: placements(bench, namespace))
    evict(bench, namespace, running)
    until(lambda: status("long").get("failed"))


def test_a_disk_ties_its_pod_to_a_zone_and_takes_time_to_move(bench, namespace, until):
    [first] = bench.pool(namespace, "b")
    pod_with_disk(bench, namespace, detach_seconds=2)
    until(lambda: placements(bench, namespace))
    assert len(bench.node(first)["status"]["volumesInUse"]) == 1
    bench.pool(namespace, "a")

    bench.cordon(first.private_dns_name)
    evicted = time.monotonic()
    evict(bench, namespace, "store-0")
    until(lambda: "PersistentVolume's node affinity" in str(bench.pods(namespace, "Pending")))
    [second] = bench.pool(namespace, "b")

    until(lambda: placements(bench, namespace) == {"store-0": second.private_dns_name})
    assert time.monotonic() - evicted > 3
    bench.fleet.end(first.instance_id)
    until(lambda: bench.node(first) is None)
    assert bench.events("ended-with-volumes", first) == []


def test_a_disk_that_is_in_use_when_its_node_ends_does_not_follow_its_pod(bench, namespace, until):
    [first] = bench.pool(namespace, "a")
    pod_with_disk(bench, namespace)
    until(lambda: placements(bench, namespace))
    bench.pool(namespace, "a")

    bench.fleet.end(first.instance_id)

    assert len(until(lambda: bench.events("ended-with-volumes", first))[0]["volumes"]) == 1
    until(lambda: "Multi-Attach error" in str(bench.api.get(bench.path(namespace, "Event"))))
    assert placements(bench, namespace) == {}


def test_an_agent_lifts_its_startup_taint_when_it_starts(bench, namespace, until):
    [machine] = bench.pool(namespace, "a", f"--register-with-taints={STARTUP_TAINT}=true:NoExecute")
    assert STARTUP_TAINT in str(bench.node(machine)["spec"])

    spec = pod_spec(namespace, tolerations=[{"operator": "Exists"}])
    bench.create(namespace, "Pod", {"name": "agent", **settings(lifts_taint=STARTUP_TAINT)}, spec)

    until(lambda: STARTUP_TAINT not in str(bench.node(machine)["spec"]))


def test_a_load_balancer_ignores_a_cordon_and_loses_requests_to_an_instance_that_ends(bench, namespace, until):
    [kept] = bench.pool(namespace, "a")
    bench.workload(namespace, "Deployment", "web", pod_spec(namespace))
    until(lambda: placements(bench, namespace))
    cordoned, excluded = bench.pool(namespace, "bc")
    metadata = {"name": "web", "annotations": {load_balancer.TARGET_LABELS: f"test={namespace}"}}
    spec = {"type": "LoadBalancer", "selector": {"app": "web"}, "ports": [{"port": 80}]}
    bench.create(namespace, "Service", metadata, spec)
    balancers = bench.target.addons.load_balancers.balancers
    [balancer] = until(lambda: [each for each in balancers() if each.namespace == namespace and each.sent])

    bench.cordon(cordoned.private_dns_name)
    bench.fleet.edit_node(excluded.instance_id, NodeEdit({nodes.EXCLUDED: "true"}))
    until(lambda: balancer.targets == {kept.instance_id, cordoned.instance_id})
    assert bench.events("node", excluded)[-1]["excluded"]
    for machine in (cordoned, excluded):
        bench.fleet.end(machine.instance_id)
    until(lambda: balancer.targets == {kept.instance_id})

    traffic = load_balancer.traffic([balancer])
    assert traffic["lostTo"].keys() == {cordoned.instance_id}
    assert (traffic["refused"], traffic["idle"]) == (0, 0)
    assert 0 < traffic["lost"] < traffic["sent"]
    bench.api.call("DELETE", bench.path(namespace, "Deployment"))
    until(lambda: balancer.refused)


def test_a_load_balancer_sends_to_a_target_until_its_lag_has_passed():
    balancer = load_balancer.Balancer("shop", targets={"i-old"})
    for now, expected in ((10, {"i-old"}), (11.9, {"i-old"}), (12, {"i-new"})):
        balancer.follow({"i-new"}, now, lag=2)
        assert balancer.targets == expected


@pytest.mark.parametrize(("answer", "status"), [("429", 429), ("500", 500), ("move", 429)])
def test_a_webhook_refuses_an_eviction(bench, namespace, until, answer, status):
    bench.pool(namespace, "a")
    labelled = {"metadata": {"labels": {NAMESPACE_LABEL: "true"}}}
    bench.api.call("PATCH", f"/api/v1/namespaces/{namespace}", labelled, MERGE_PATCH)
    bench.create(namespace, "Pod", {"name": "guarded", **settings(on_eviction=answer)}, pod_spec(namespace))
    bench.create(namespace, "Pod", {"name": "plain"}, pod_spec(namespace))
    until(lambda: len(placements(bench, namespace)) == 2)

    with pytest.raises(ApiError, match="denied the request") as refusal:
        evict(bench, namespace, "guarded")
    evict(bench, namespace, "plain")

    assert refusal.value.status == status
    until(lambda: list(placements(bench, namespace)) == ([] if answer == "move" else ["guarded"]))


def test_a_primary_moves_off_a_cordoned_node_only_once_its_replica_has(bench, namespace, until):
    [old] = bench.pool(namespace, "a")
    bench.create(namespace, "Database", {"name": "db"}, {"instances": 2, "podSpec": pod_spec(namespace)})

    def status():
        return bench.api.get(f"{bench.path(namespace, 'Database')}/db").get("status")

    until(status)
    bench.cordon(old.private_dns_name)
    [new] = bench.pool(namespace, "a")
    with pytest.raises(ApiError, match="disruption budget"):
        evict(bench, namespace, "db-1")
    assert status()["primary"] == "db-1"

    until(lambda: not bench.fleet.drain(old.instance_id))
    assert status() == {"primary": "db-2", "switchovers": 1, "failovers": 0}
    until(lambda: placements(bench, namespace) == dict.fromkeys(("db-1", "db-2"), new.private_dns_name))

    bench.api.call("DELETE", f"{bench.path(namespace, 'Pod')}/db-2")
    until(lambda: status() == {"primary": "db-1", "switchovers": 1, "failovers": 1})


def test_the_autoscaler_grows_the_group_whose_hints_suit_a_pending_pod(bench, namespace, until):
    hints = {LABEL_HINT + "test": namespace}
    discovery = {f"{TAGS}/enabled": "true", f"{TAGS}/demo": "owned"}
    for name, tags, most in (
        ("undiscovered", hints, 5),
        ("unlabelled", discovery, 5),
        ("tainted", discovery | hints | {TAINT_HINT + "dedicated": "yes:NoSchedule"}, 5),
        ("full", discovery | hints, 0),
        ("suitable", discovery | hints, 5),
    ):
        bench.cloud.groups[name] = ScalingGroup(name, tags, desired=0, max=most, instances=())

    bench.create(namespace, "Pod", {"name": "waiting", **settings(autoscale="true")}, pod_spec(namespace))

    until(lambda: bench.cloud.groups["suitable"].desired)
    bench.pool(namespace, "a")
    until(lambda: placements(bench, namespace))
    assert {name: group.desired for name, group in bench.cloud.groups.items() if group.desired} == {"suitable": 1}
