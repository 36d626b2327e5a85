import dataclasses

import pytest

from sandbox.kube.client import MERGE_PATCH, is_ready
from sandbox.kube.node_object import UNINITIALIZED
from sandbox.ports import AccessEntry, FargateProfile, FargateSelector, Image, NodeEdit, Taint

AWS_AUTH = "/api/v1/namespaces/kube-system/configmaps/aws-auth"


def test_a_node_registers_with_its_labels_and_taints_and_goes_with_its_instance(bench, until):
    user_data = bench.node_config("--node-labels=pool=a", "--register-with-taints=dedicated=a:NoSchedule")
    machine = bench.boot(bench.role(), user_data=user_data)
    assert bench.joined(machine)["spec"]["providerID"] == f"aws:///us-east-1a/{machine.instance_id}"
    first = bench.events("node", machine)[0]
    assert {"pool": "a", "topology.kubernetes.io/zone": "us-east-1a"}.items() <= first["labels"].items()
    assert {"key": "dedicated", "value": "a", "effect": "NoSchedule"} in first["taints"]

    bench.fleet.end(machine.instance_id)
    until(lambda: not bench.events("node", machine)[-1]["exists"])
    assert [event["ready"] for event in bench.events("node", machine)] == [False, True, False]
    assert bench.events("ended-with-pods", machine) == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"has_route_out": False}, "no route out"),
        ({"reachable_clusters": frozenset()}, "security groups"),
        ({"tags": {}}, "BOOT-15"),
        ({"role_arn": None}, "no instance profile"),
        ({"image": Image("ami-1", "AL2023", "1.34.1", broken=True)}, "does not start a kubelet"),
        ({"image": Image("ami-1", "AL2023", "1.35.0")}, "EKS-15"),
        ({"user_data": b""}, "BOOT-6"),
        (
            {
                "image": Image("ami-1", "AL2", "1.32.0"),
                "user_data": b"#!/bin/bash\n/etc/eks/bootstrap.sh demo\n/etc/eks/bootstrap.sh demo\n",
            },
            "2 times",
        ),
    ],
)
def test_a_machine_that_lacks_something_yields_no_node(bench, change, reason):
    assert reason in bench.refusal(bench.boot(bench.role(), **change))


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"name": "other"}, "no such cluster"),
        ({"apiServerEndpoint": "https://wrong.example"}, "endpoint"),
        ({"certificateAuthority": "d3Jvbmc="}, "certificate authority"),
        ({"cidr": "10.0.0.0/16"}, "service range"),
    ],
)
def test_user_data_for_another_cluster_yields_no_node(bench, wrong, reason):
    assert reason in bench.refusal(bench.boot(bench.role(), user_data=bench.node_config(**wrong)))


def test_a_machine_joins_only_once_its_role_is_mapped(bench):
    machine = bench.boot(bench.role(use=None))
    assert "not mapped" in bench.refusal(machine)
    bench.fleet.map_role(bench.arn, machine.role_arn, "linux")
    assert bench.joined(machine)


def test_a_node_that_loses_its_mapping_is_not_ready_until_it_returns(bench, until):
    machine = bench.boot(bench.role())
    bench.joined(machine)
    roles = bench.api.get(AWS_AUTH)["data"]["mapRoles"]
    for writer, text in (("careless", "{ not yaml"), ("tidy", None)):
        bench.api.call("PATCH", f"{AWS_AUTH}?fieldManager={writer}", {"data": {"mapRoles": text}}, MERGE_PATCH)
        until(lambda: not bench.state(machine).ready)
        bench.api.call("PATCH", AWS_AUTH, {"data": {"mapRoles": roles}}, MERGE_PATCH)
        bench.joined(machine)
    bench.fleet.unmap_role(bench.arn, machine.role_arn)
    until(lambda: len(bench.events("unmapped", machine)) == 3)
    assert [event["manager"] for event in bench.events("unmapped", machine)] == ["careless", "tidy", "eks"]


def test_an_access_entry_works_only_for_the_role_that_it_was_made_for(bench):
    role = bench.role(use=None)
    bench.update(access_entries=(AccessEntry(role, "AROA-EARLIER", "EC2_LINUX"),))
    machine = bench.boot(role)
    assert "AUTH-10" in bench.refusal(machine)
    bench.update(access_entries=(AccessEntry(role, machine.role_id, "EC2_LINUX"),))
    assert bench.joined(machine)


def test_eks_edits_a_node_after_it_joins(bench, until):
    late = Taint("late", "yes", "NoSchedule")
    machine = bench.boot(bench.role(), late_labels={"old": "1"}, late_taints=(late,))
    until(lambda: dataclasses.asdict(late) in bench.joined(machine)["spec"].get("taints", []))
    assert dataclasses.asdict(late) not in bench.events("node", machine)[0]["taints"]

    edit = NodeEdit(set_labels={"new": "2"}, remove_labels=["old"], remove_taints=[late], unschedulable=True)
    bench.fleet.edit_node(machine.instance_id, edit)
    event = until(lambda: [event for event in bench.events("node", machine) if event["unschedulable"]])[0]
    assert (event["labels"].get("old"), event["labels"]["new"]) == (None, "2")
    assert dataclasses.asdict(late) not in event["taints"]


def test_a_drain_keeps_budgets_and_leaves_daemon_and_mirror_pods(bench, namespace, until):
    machine = bench.boot(bench.role(), user_data=bench.node_config(f"--node-labels=test={namespace}"))
    here = {"nodeSelector": {"test": namespace}}
    bench.joined(machine)
    bench.workload(namespace, "Deployment", "web", here, replicas=2)
    bench.workload(namespace, "DaemonSet", "agent", here)
    mirror = {"name": "static", "annotations": {"kubernetes.io/config.mirror": "1"}}
    static = {"nodeName": machine.private_dns_name, "containers": [{"name": "app", "image": "app"}]}
    bench.create(namespace, "Pod", mirror, static)
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    bench.create(namespace, "PodDisruptionBudget", {"name": "web"}, budget)
    until(lambda: len(bench.pods(namespace)) == 4)

    bench.fleet.edit_node(machine.instance_id, NodeEdit(unschedulable=True))
    until(lambda: len(bench.fleet.drain(machine.instance_id)) == 1)
    protected = bench.fleet.drain(machine.instance_id)
    bench.fleet.end(machine.instance_id)
    assert until(lambda: bench.events("ended-with-pods", machine))[0]["pods"] == list(protected)
    until(lambda: not bench.pods(namespace))


def test_fargate_gives_each_pod_a_node_and_moves_it_when_its_profile_goes(bench, namespace, until):
    role = bench.role(use=None)
    selectors = (FargateSelector(namespace, {"app": "w?b*"}),)
    first, second = (FargateProfile(name, role, "AROA1", selectors, ("us-east-1a",)) for name in ("a", "b"))

    def running():
        return [pod["metadata"]["labels"]["eks.amazonaws.com/fargate-profile"] for pod in bench.pods(namespace)]

    def fargate_nodes():
        return bench.api.get("/api/v1/nodes?labelSelector=eks.amazonaws.com/compute-type=fargate")["items"]

    bench.update(fargate_profiles=(second, first))
    bench.workload(namespace, "Deployment", "web", replicas=2)
    until(lambda: len(bench.pods(namespace, "Pending")) == 2)
    assert fargate_nodes() == []
    bench.fleet.map_role(bench.arn, role, "fargate")
    until(lambda: running() == ["a", "a"])
    assert len({pod["spec"]["nodeName"] for pod in bench.pods(namespace)}) == 2

    bench.update(fargate_profiles=(second,))
    until(lambda: running() == ["b", "b"] and len(fargate_nodes()) == 2)
    bench.update()
    until(lambda: not fargate_nodes())


def test_the_cloud_controller_lifts_its_taint_unless_the_image_keeps_it(bench, until):
    def is_uninitialized(node):
        return dataclasses.asdict(UNINITIALIZED) in node.get("spec", node).get("taints", [])

    stuck = bench.boot(bench.role(), image=Image("ami-1", "AL2023", "1.34.1", stays_uninitialized=True))
    bench.joined(stuck)
    sound = bench.boot(stuck.role_arn)
    until(lambda: not is_uninitialized(bench.joined(sound)))
    assert is_uninitialized(bench.events("node", sound)[0])
    assert is_uninitialized(bench.node(stuck))


def test_pods_restart_on_an_image_that_breaks_them(bench, namespace, until):
    machine = bench.boot(bench.role(), image=Image("ami-1", "AL2023", "1.34.1", breaks_pods=True))
    bench.workload(namespace, "Deployment", "web", {"nodeName": bench.joined(machine)["metadata"]["name"]})
    until(lambda: [pod for pod in bench.pods(namespace) if pod["status"]["containerStatuses"][0]["restartCount"]])
    assert not any(map(is_ready, bench.pods(namespace)))


def test_a_node_that_hangs_is_not_ready_and_stays(bench, until):
    machine = bench.boot(bench.role())
    bench.joined(machine)
    bench.fleet.hang(machine.instance_id)
    until(lambda: not bench.state(machine).ready)
    assert (bench.state(machine).registered, bench.state(machine).problem) == (True, "it hangs")


def test_nodes_join_after_an_outage_of_the_api_server(bench):
    role = bench.role()
    bench.target.plane.stop_api_server()
    machine = bench.boot(role)
    bench.target.plane.start_api_server()
    assert bench.joined(machine)
