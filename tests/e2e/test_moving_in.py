"""The day after an adoption: nothing is lost in silence, and every edit is honoured or refused."""

import base64

import pytest

from harness import GROUP_KINDS, NODE_KINDS, labels_of, management, size, tags_of, taints_of
from harness.group import PIN
from harness.outsider import TARGET_GROUP, Outsider, imported

SELF_MANAGED = "SelfManagedNodeGroup"


def lost(group):
    group.wait_reason("AwaitingApproval")
    return {(step["field"], step["from"]) for step in group.status["plan"]["steps"] if step["action"] == "Lose"}


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_a_successor_gets_the_target_group_and_the_plan_lists_the_rest(scene, kind):
    group, scaling = (
        scene.group(kind, scaling=size(1), rollout={"strategy": "Replace"}),
        scene.cluster.aws("autoscaling"),
    )
    old = {"AutoScalingGroupName": group.wait_ready()["autoScalingGroup"]}
    scaling.attach_load_balancer_target_groups(**old, TargetGroupARNs=[TARGET_GROUP])
    scaling.put_scaling_policy(**old, PolicyName="cpu", AdjustmentType="ChangeInCapacity", ScalingAdjustment=1)
    scaling.put_scheduled_update_group_action(**old, ScheduledActionName="night", Recurrence="0 0 * * *", MinSize=1)
    tag = {"Key": "backup", "Value": "daily", "PropagateAtLaunch": True, "ResourceType": "auto-scaling-group"}
    scaling.create_or_update_tags(Tags=[tag | {"ResourceId": old["AutoScalingGroupName"]}])

    group.patch(instanceTypes=["m5.large"])
    assert lost(group) == {("scaling policy", "cpu"), ("scheduled action", "night")}
    group.approve()
    assert group.wait_ready()["autoScalingGroup"] != old["AutoScalingGroupName"]
    successor = group.auto_scaling_group()
    assert (successor["TargetGroupARNs"], tags_of(successor)["backup"]) == ([TARGET_GROUP], "daily")
    assert [each["tags"]["backup"] for each in group.instances()] == ["daily"]


def test_the_settings_of_eks_and_of_auto_scaling_reach_aws_and_come_back_in_an_import(scene):
    override = {"nodeMonitoringCondition": "AcceleratedHardwareReady", "nodeUnhealthyReason": "NvidiaXID13Error"}
    override |= {"minRepairWaitTimeMins": 10, "repairAction": "Reboot"}
    managed = {
        "warmPoolConfig": {"enabled": True, "minSize": 1, "poolState": "RUNNING"},
        "nodeRepair": {"enabled": True, "overrides": [override]},
        "rollout": {"updateStrategy": "MINIMAL"},
    }
    options = {
        "trafficSources": ["arn:aws:vpc-lattice:us-east-1:123456789012:targetgroup/tg-1"],
        "onDemandAllocationStrategy": "lowest-price",
        "capacityReservationSpecification": {"capacityReservationPreference": "none"},
        "availabilityZoneDistribution": {"capacityDistributionStrategy": "balanced-only"},
        "availabilityZoneImpairmentPolicy": {
            "zonalShiftEnabled": True,
            "impairedZoneHealthCheckBehavior": "IgnoreUnhealthy",
        },
    }
    ec2 = {"disableAPIStop": True, "networkPerformanceOptions": {"bandwidthWeighting": "vpc-1"}}
    common = {"scaling": size(0, least=0), "deletionPolicy": "Retain"}
    eks = scene.group("NodeGroup", "eks", **common, **managed)
    asg = scene.group(SELF_MANAGED, "asg", **common, autoScalingGroup=options, ec2=ec2)
    names = [group.wait_ready()["awsName"] for group in (eks, asg)]
    for group in (eks, asg):
        group.delete()

    manifests = imported(scene, "--generate-template")[0]
    of_eks, of_asg = (manifests[name]["spec"] for name in names)
    assert {field: of_eks[field] for field in managed} == managed
    assert (options.items() <= of_asg["autoScalingGroup"].items(), of_asg["ec2"]) == (True, ec2)


def test_a_taint_of_the_user_data_leaves_new_nodes_and_another_image_is_refused(scene):
    name = Outsider(scene).running(SELF_MANAGED)
    group = scene.apply(imported(scene)[0][name])
    assert group.wait_ready()["kubernetesVersion"] == scene.cluster.describe()["version"]
    group.patch(taints=None)
    group.wait_ready()
    group.autoscale(2)
    group.wait_nodes(2)
    group.until("no node to have the taint", lambda: not any(map(taints_of, group.nodes())))

    group.patch(amiType="BOTTLEROCKET_x86_64")
    assert "--generate-template" in group.wait_stalled("InvalidSpec")


def test_one_manifest_leaves_a_template_of_al2_and_then_goes_to_al2023(scene):
    scene.new_cluster({"version": "1.32"}).wait_ready()
    outsider, info = Outsider(scene), scene.cluster.describe()
    script = (
        f"#!/bin/bash\necho prepared > /etc/motd\nCA={info['certificateAuthority']['data']}\n"
        f"/etc/eks/bootstrap.sh {info['name']} --b64-cluster-ca $CA --apiserver-endpoint {info['endpoint']} "
        f"--kubelet-extra-args '--node-labels={PIN}={scene.name('old')} --max-pods=20'\n"
    )
    data = {
        "ImageId": outsider.image("1.31/amazon-linux-2"),
        "UserData": base64.b64encode(script.encode()).decode(),
        "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 70, "VolumeType": "gp2"}}],
    }
    name = outsider.self_managed("old", data=data)
    outsider.wait(name)
    group = scene.apply(imported(scene)[0][name])
    role, old = group.wait_ready()["roleARN"], group.template_data()

    manifests, warnings = imported(scene, "--generate-template")
    spec = manifests[name]["spec"]
    assert (spec["amiType"], spec["kubernetesVersion"], spec["diskSize"]) == ("AL2_x86_64", "1.31", 70)
    assert spec["bootstrap"] == {
        "preUserData": "#!/bin/bash\necho prepared > /etc/motd\n",
        "kubeletExtraArgs": "--max-pods=20",
    }
    assert "not carried over" not in warnings

    scene.apply(manifests[name] | {"spec": spec | {"amiType": "AL2023_x86_64_STANDARD"}})
    status, new = group.wait_ready(), group.template_data()
    assert (status["roleARN"], status["kubernetesVersion"]) == (role, "1.31")
    assert new["ImageId"] == outsider.image("1.31/amazon-linux-2023/x86_64/standard")
    assert new["SecurityGroupIds"] == old["SecurityGroupIds"]
    assert old["MetadataOptions"].items() <= new["MetadataOptions"].items()
    assert old["BlockDeviceMappings"][0]["Ebs"].items() <= new["BlockDeviceMappings"][0]["Ebs"].items()
    [node], [instance] = group.nodes(), group.instances()
    assert (instance["type"], labels_of(node)[PIN], node["status"]["capacity"]["pods"]) == ("m6i.large", name, "20")


@pytest.mark.parametrize(("kind", "old_goes_first"), [*((kind, False) for kind in GROUP_KINDS), (SELF_MANAGED, True)])
def test_a_group_moves_to_another_object_with_nothing_left_over(scene, kind, old_goes_first):
    old = scene.group(kind, "old", deletionPolicy="Retain")
    name, instances, spec = old.wait_ready()["awsName"], old.instance_ids(), old.get()["spec"]
    manifest = scene.manifest(kind, "new", **spec | {"adopt": {"from": repr(old)}, "deletionPolicy": "Delete"})

    if old_goes_first:
        old.delete()
    new = scene.apply(manifest)
    assert new.wait_ready()["awsName"] == name
    if not old_goes_first:
        assert repr(new) in old.wait_stalled("OwnedElsewhere")
        old.delete()

    # A network interface keeps the tags of its launch, and goes with its instance.
    old.until("nothing to bear its name", lambda: old.resources().keys() <= {"networkInterfaces"})
    assert new.instance_ids() == instances


def test_another_namespace_gets_a_group_only_when_its_object_says_so(scene):
    old, other = scene.group(SELF_MANAGED, "old", deletionPolicy="Retain"), scene.name("other")
    name, spec = old.wait_ready()["awsName"], old.get()["spec"]
    management().apply({"kind": "Namespace", "metadata": {"name": other}})
    manifest = scene.manifest(SELF_MANAGED, "new", **spec | {"adopt": {"from": repr(old)}, "deletionPolicy": "Delete"})

    new = scene.apply(manifest | {"metadata": manifest["metadata"] | {"namespace": other}})
    assert "drover.dev/move-to" in new.wait_stalled("AdoptionRefused")
    assert (old.wait_ready()["awsName"], new.resources()) == (name, {})

    old.annotate("drover.dev/move-to", repr(new))
    assert new.wait_ready()["awsName"] == name
    old.delete()
