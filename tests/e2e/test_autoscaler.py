"""Living with the Cluster Autoscaler."""

import pytest
from botocore.exceptions import ClientError

from harness import NODE_KINDS, aws, kubectl, size, tags_of, taint
from harness.apps import settings
from harness.changes import SCALE_DOWN_DISABLED, loaded, marked, running, sizes

MANAGED, SELF_MANAGED = NODE_KINDS
HINT = "k8s.io/cluster-autoscaler/node-template"


def scaling_group_of(instance):
    reply = aws("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[instance["group"]])
    return reply["AutoScalingGroups"][0]


@pytest.mark.parametrize("kind", [MANAGED, pytest.param(SELF_MANAGED, marks=pytest.mark.slow)])
def test_during_a_replacement_it_can_neither_remove_new_nodes_nor_grow_the_old_group(scene, kind):
    group, app = loaded(scene, kind, min_available=3)
    group.patch(capacityType="SPOT")
    group.wait_reason("DrainBlocked")
    by_market = {each["market"]: each for each in group.instances()}

    assert sizes(scaling_group_of(by_market["on-demand"]))[1:] == [2, 2]
    assert sizes(scaling_group_of(by_market["spot"])) == [2, 2, 6]
    with pytest.raises(ClientError, match="ValidationError"):
        aws("autoscaling").terminate_instance_in_auto_scaling_group(
            InstanceId=by_market["spot"]["id"], ShouldDecrementDesiredCapacity=True
        )
    protected = [node for node in group.nodes() if node["metadata"]["annotations"].get(SCALE_DOWN_DISABLED) == "true"]
    # An old node that has lost pods is kept too, as their way back.
    assert sum(not node["spec"].get("unschedulable") for node in protected) == 2

    aws("autoscaling").set_desired_capacity(AutoScalingGroupName=by_market["spot"]["group"], DesiredCapacity=3)
    app.set_budget(2)
    group.wait_ready()
    group.wait_nodes(3)
    assert (sizes(group.auto_scaling_group()), marked(group)) == ([1, 3, 6], [])


@pytest.mark.slow
def test_during_a_roll_the_new_node_is_protected_and_growth_is_kept(scene):
    group, app = loaded(scene, SELF_MANAGED, min_available=3)
    old = {node["metadata"]["name"] for node in group.nodes()}
    group.patch(instanceTypes=["m5.large"])
    group.wait_reason("DrainBlocked")

    [new] = [node for node in group.nodes() if node["metadata"]["name"] not in old]
    assert new["metadata"]["annotations"][SCALE_DOWN_DISABLED] == "true"

    group.autoscale(group.auto_scaling_group()["DesiredCapacity"] + 1)
    group.wait_nodes(4)
    app.set_budget(2)
    group.wait_ready()
    assert running(group, "type") == ["m5.large"] * 3
    assert (sizes(group.auto_scaling_group()), marked(group)) == ([1, 3, 6], [])


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_its_size_outlasts_edits_and_kubectl_scale_sets_another(scene, kind):
    """Reported: the autoscaler grows a group, and a label or the maximum is edited."""
    group = scene.group(kind, scaling=size(1, most=10))
    group.wait_ready()
    group.autoscale(3)
    group.wait_nodes(3)

    for edit in ({"labels": {"edited": "yes"}}, {"scaling": {"max": 9}}, {"scaling": {"desired": None}}):
        group.patch(**edit)
        assert group.wait_ready()["nodes"]["desired"] == 3

    kubectl("scale", f"{kind}/{group.name}", "-n", group.namespace, "--replicas=2")
    group.wait_ready()
    assert sizes(group.auto_scaling_group()) == [1, 2, 9]
    assert len(group.instances(ended=True)) == 3


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_a_group_at_zero_carries_the_hints_for_scaling_from_zero(scene, kind):
    """Reported: a group at size 0 with a label, a taint and a cost tag."""
    spec = {"labels": {"tier": "batch"}, "taints": [taint("dedicated", "batch")], "tags": {"cost": "research"}}
    group = scene.group(kind, scaling=size(0, least=0), **spec)
    name = group.wait_ready()["autoScalingGroup"]
    theirs = {"Key": "theirs", "Value": "yes", "PropagateAtLaunch": False}
    aws("autoscaling").create_or_update_tags(
        Tags=[{"ResourceId": name, "ResourceType": "auto-scaling-group", **theirs}]
    )
    tags = tags_of(group.auto_scaling_group())
    assert {"k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/demo"} <= tags.keys()
    assert (tags[f"{HINT}/label/tier"], tags[f"{HINT}/taint/dedicated"]) == ("batch", "batch:NoSchedule")

    group.patch(labels={"tier": "web"}, taints=None)
    group.wait_ready()
    tags = tags_of(group.auto_scaling_group())
    assert (tags[f"{HINT}/label/tier"], tags.get(f"{HINT}/taint/dedicated"), tags["theirs"]) == ("web", None, "yes")

    group.autoscale(1)
    group.wait_nodes(1)
    [instance] = group.instances()
    assert {each["tags"]["cost"] for each in (instance, *instance["volumes"])} == {"research"}


@pytest.mark.parametrize("kind", [SELF_MANAGED, pytest.param(MANAGED, marks=pytest.mark.slow)])
def test_the_autoscaler_grows_a_group_from_zero_for_a_pod_that_its_hints_suit(scene, kind):
    group = scene.group(kind, scaling={"min": 0, "max": 3}, taints=[taint("dedicated", "batch")])
    group.wait_ready()
    group.autoscale(0)
    group.wait_nodes(0)

    scene.workload(group, replicas=1, annotations=settings(autoscale="true"))

    assert sizes(group.auto_scaling_group()) == [0, 1, 3]
