"""From a manifest to joined nodes, for managed and self-managed groups."""

import re

import pytest

from harness import GROUP_KINDS, NODE_KINDS, aws, labels_of, size, tags_of, taint, taints_of

AL2023 = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/{}/standard/recommended/image_id"


def recommended_image(architecture="x86_64"):
    return aws("ssm").get_parameter(Name=AL2023.format(architecture))["Parameter"]["Value"]


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_an_empty_spec_is_a_working_group(scene, kind):
    manifest = scene.manifest(kind, "plain")
    group = scene.apply({**manifest, "spec": {}})
    status = group.wait_ready()

    [instance] = group.instances()
    assert (instance["type"], instance["market"], instance["ready"]) == ("t3.medium", "on-demand", True)
    assert (instance["image"], instance["roleArn"]) == (recommended_image(), status["roleARN"])
    assert status["nodes"] == {"desired": 1, "ready": 1, "upToDate": 1}
    assert status["kubernetesVersion"] == "1.34"
    assert group.get()["spec"] in ({}, {"cluster": "default"})

    scaling_group, template = group.auto_scaling_group(), group.template_data()
    assert [scaling_group[key] for key in ("MinSize", "MaxSize", "DesiredCapacity")] == [1, 3, 1]
    assert set(scaling_group["VPCZoneIdentifier"].split(",")) == set(scene.cluster.subnets())
    metadata = template["MetadataOptions"]
    assert (metadata["HttpTokens"], metadata["HttpPutResponseHopLimit"]) == ("required", 1)
    [disk] = template["BlockDeviceMappings"]
    assert (disk["Ebs"]["VolumeType"], disk["Ebs"]["Encrypted"]) == ("gp3", True)
    assert "Name" in instance["tags"]
    if kind == "SelfManagedNodeGroup":
        assert "AZRebalance" in [each["ProcessName"] for each in scaling_group["SuspendedProcesses"]]


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_every_machine_setting_reaches_the_instances(scene, kind):
    vpc = scene.cluster.describe()["resourcesVpcConfig"]
    extra = aws("ec2").create_security_group(GroupName=scene.name("extra"), Description="extra", VpcId=vpc["vpcId"])
    subnets = scene.cluster.subnets("public")[:2]
    group = scene.group(
        kind,
        scaling=size(2),
        instanceTypes=["m6g.large"],
        subnetIDs=subnets,
        diskSize=50,
        diskType="gp2",
        keyName="demo",
        monitoring=True,
        publicIP=True,
        securityGroupIDs=[extra["GroupId"]],
        tags={"team": "storefront"},
    )
    group.wait_ready()

    assert tags_of(group.describe())["team"] == tags_of(group.auto_scaling_group())["team"] == "storefront"
    template = group.template_data()
    assert (template["KeyName"], template["Monitoring"]) == ("demo", {"Enabled": True})
    instances = group.instances()
    assert len(instances) == 2
    for instance in instances:
        assert (instance["type"], instance["image"]) == ("m6g.large", recommended_image("arm64"))
        assert instance["subnet"] in subnets
        assert instance["publicIP"]
        assert set(instance["securityGroups"]) == {vpc["clusterSecurityGroupId"], extra["GroupId"]}
        [volume] = instance["volumes"]
        assert (volume["VolumeSize"], volume["VolumeType"]) == (50, "gp2")
        assert instance["tags"]["team"] == volume["tags"]["team"] == "storefront"


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_nodes_register_with_their_labels_and_taints_however_those_are_given(scene, kind):
    group = scene.group(
        kind,
        labels={"role": "ingress", "node-role.kubernetes.io/ingress": ""},
        taints=[taint("dedicated", "ingress", "NO_SCHEDULE")],
        bootstrap={"kubeletExtraArgs": "--node-labels=tier=edge --register-with-taints=spot=true:PreferNoSchedule"},
    )
    group.wait_ready()

    taints = {"dedicated=ingress:NoSchedule", "spot=true:PreferNoSchedule"}
    registered = group.node_events()[0]
    assert taints_of(registered) == taints
    assert {"role": "ingress", "tier": "edge"}.items() <= registered["labels"].items()
    [node] = group.nodes()
    assert taints_of(node) == taints
    assert labels_of(node)["node-role.kubernetes.io/ingress"] == ""


def test_a_managed_group_buys_spot_of_several_types(scene):
    types = ["m5.large", "m5a.large", "m6i.large"]
    group = scene.group("NodeGroup", capacityType="SPOT", instanceTypes=types)
    group.wait_ready()

    described = group.describe()
    assert (described["capacityType"], described["instanceTypes"]) == ("SPOT", types)
    assert [each["market"] for each in group.instances()] == ["spot"]


def test_a_managed_group_with_no_types_takes_its_templates(scene):
    template = aws("ec2").create_launch_template(
        LaunchTemplateName=scene.name("own"), LaunchTemplateData={"InstanceType": "c5.large"}
    )["LaunchTemplate"]
    group = scene.group("NodeGroup", instanceTypes=[], launchTemplate={"id": template["LaunchTemplateId"]})
    group.wait_ready()

    assert [each["type"] for each in group.instances()] == ["c5.large"]


def test_a_self_managed_group_mixes_on_demand_with_spot_pools(scene):
    types = ["m5.large", "m5a.large", "m5d.large"]
    spot = {"allocationStrategy": "lowest-price", "instancePools": 3, "maxPrice": "0.2", "onDemandBase": 1}
    group = scene.group("SelfManagedNodeGroup", scaling=size(3), capacityType="SPOT", instanceTypes=types, spot=spot)
    group.wait_ready()

    policy = group.describe()["MixedInstancesPolicy"]
    assert [each["InstanceType"] for each in policy["LaunchTemplate"]["Overrides"]] == types
    wanted = {"SpotAllocationStrategy": "lowest-price", "SpotInstancePools": 3, "SpotMaxPrice": "0.2"}
    assert wanted.items() <= policy["InstancesDistribution"].items()
    assert sorted(each["market"] for each in group.instances()) == ["on-demand", "spot", "spot"]


@pytest.mark.parametrize("kind", GROUP_KINDS)
def test_resources_are_named_and_tagged_by_the_call_that_creates_them(scene, kind):
    group = scene.group(kind)
    status = group.wait_ready()

    revision = "99999" if kind == "FargateProfile" else "1"
    assert re.fullmatch(rf"{group.name}-[0-9a-f]{{8}}-{revision}", status["awsName"])
    assert f":role/drover-{group.name}-" in status["roleARN"]
    ownership = {
        "drover.dev/owner": "drover",
        "drover.dev/cluster": scene.cluster.arn,
        "drover.dev/object": repr(group),
    }
    made = {each["action"]: tags_of_request(each["params"]) for each in group.writes() if not each["error"]}
    expected = {
        "NodeGroup": ["CreateRole", "CreateLaunchTemplate", "CreateNodegroup"],
        "SelfManagedNodeGroup": [
            "CreateRole",
            "CreateInstanceProfile",
            "CreateLaunchTemplate",
            "CreateAutoScalingGroup",
        ],
        "FargateProfile": ["CreateRole", "CreateFargateProfile"],
    }[kind]
    for action in expected:
        assert ownership.items() <= made[action].items(), action
    assert made[expected[-1]]["drover.dev/revision"] == "1"
    if kind != "FargateProfile":
        versions = aws("ec2").describe_launch_template_versions(LaunchTemplateId=status["launchTemplate"]["id"])
        [version] = versions["LaunchTemplateVersions"]
        [settings_hash] = re.findall(r"v1-[0-9a-f]+", made[expected[-1]]["drover.dev/config"])
        assert settings_hash in version["VersionDescription"]


def tags_of_request(params):
    return tags_of(params["TagSpecifications"][0] if "TagSpecifications" in params else params)


def test_a_group_applied_before_its_cluster_waits_for_it(scene):
    cluster = scene.borrow_cluster()
    cluster.delete()
    group = scene.group("NodeGroup")
    assert cluster.name in group.wait_reason("ClusterNotFound")
    assert scene.writes() == []

    cluster.apply()
    group.wait_ready()
    assert len(group.nodes()) == 1
