"""Managed groups over time."""

import email
import json
import tomllib

import pytest

from sandbox.ports import Taint

TAINT = {"key": "dedicated", "value": "x", "effect": "NO_SCHEDULE"}
SCRIPT = """MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript

echo é
--B--
"""


def ids(instances):
    return {instance["id"] for instance in instances}


def test_a_group_lives_and_leaves_nothing(a):
    role = a.make_role()
    name = a.active_nodegroup(3, nodeRole=role, tags={"mine": "1"}, diskSize=30)
    instances = a.instances(name)
    machine = a.kubernetes.machines[instances[0]["id"]]
    assert len({instance["zone"] for instance in instances}) == 3
    assert (machine.role_arn, machine.has_route_out, machine.reachable_clusters) == (role, True, {a.arn})
    assert "mine" not in machine.tags, "EKS-34"
    assert instances[0]["volumes"][0]["VolumeSize"] == 30
    assert a.kubernetes.mapped[role] == "linux", "AUTH-8"
    assert a.eks.describe_access_entry(clusterName=a.cluster, principalArn=role)["accessEntry"]["type"] == "EC2_LINUX"
    uuid = a.nodegroup(name)["nodegroupArn"].rpartition("/")[2]
    assert a.control("GET", f"/inventory?match={uuid}")["instanceProfiles"]
    a.delete_nodegroup(name)
    assert not any(a.control("GET", f"/inventory?match={uuid}").values())


def test_auth_1_the_last_group_takes_the_mapping(a):
    role = a.make_role()
    first, second = a.active_nodegroup(0, nodeRole=role), a.active_nodegroup(0, nodeRole=role)
    a.delete_nodegroup(first)
    assert role in a.kubernetes.mapped
    a.delete_nodegroup(second)
    assert role not in a.kubernetes.mapped


def test_eks_8_one_update_at_a_time(a):
    name = a.active_nodegroup(1)
    a.kubernetes.pods[a.instances(name)[0]["id"]] = ("ns/pod",)
    a.update("config", name, labels={"addOrUpdateLabels": {"a": "b"}})
    a.eks.update_nodegroup_version(clusterName=a.cluster, nodegroupName=name)
    assert "not in Active State" in a.refusal(a.update, "config", name, scalingConfig={"maxSize": 3})


def test_eks_11_a_repeated_token_gives_the_first_result(a):
    params = {"nodegroupName": a.name(), "clientRequestToken": "t" * 40}
    assert a.create_nodegroup(0, **params) == a.create_nodegroup(0, **params)
    assert "different parameters" in a.refusal(a.create_nodegroup, 1, **params)


def test_eks_24_labels_and_taints_reach_live_and_later_nodes(a):
    name = a.active_nodegroup(1, labels={"old": "1"})
    (first,) = ids(a.instances(name))
    labels = {"addOrUpdateLabels": {"new": "2"}, "removeLabels": ["old"]}
    a.update("config", name, labels=labels, taints={"addOrUpdateTaints": [TAINT]}, scalingConfig={"desiredSize": 2})
    (edit,) = a.kubernetes.edits[first]
    assert (edit.set_labels, edit.remove_labels) == ({"new": "2"}, ["old"])
    assert edit.set_taints == (Taint("dedicated", "x", "NoSchedule"),)
    (later,) = [instance["userData"] for instance in a.in_service(name, 2) if instance["id"] != first]
    assert "new=2" in later and "dedicated=x:NoSchedule" in later and "old=1" not in later


def test_eks_16_the_reported_size_follows_the_autoscaler(a):
    name = a.active_nodegroup(0)
    group = a.nodegroup(name)["resources"]["autoScalingGroups"][0]["name"]
    a.asg.set_desired_capacity(AutoScalingGroupName=group, DesiredCapacity=2)
    assert a.wait(lambda: a.nodegroup(name)["scalingConfig"]["desiredSize"] == 2)


@pytest.mark.parametrize(("size", "strategy"), [(1, "DEFAULT"), (5, "DEFAULT"), (2, "MINIMAL")])
def test_lt_5_a_new_template_version_replaces_every_node(a, size, strategy):
    template = a.template()
    name = a.active_nodegroup(size, launchTemplate={"id": template}, updateConfig={"updateStrategy": strategy})
    before = a.instances(name)
    update = a.update(
        "version", name, launchTemplate={"id": template, "version": a.new_version(template, KeyName="demo")}
    )
    assert update["status"] == "Successful"
    assert not ids(before) & ids(a.in_service(name, size))
    assert a.nodegroup(name)["scalingConfig"] == {"minSize": 0, "maxSize": 9, "desiredSize": size}
    assert a.nodegroup(name)["launchTemplate"]["version"] == "2"
    history = [
        item["Description"][:9]
        for item in a.asg.describe_scaling_activities(AutoScalingGroupName=before[0]["group"])["Activities"]
    ]
    assert history[-size - 1] == ("Launching" if strategy == "DEFAULT" else "Terminati"), "EKS-20"


def test_eks_3_and_9_a_blocked_drain_fails_behind_active_unless_forced(a):
    template = a.template()
    name = a.active_nodegroup(1, launchTemplate={"id": template})
    (old,) = ids(a.instances(name))
    a.kubernetes.pods[old] = ("ns/pod",)
    target = {"id": template, "version": a.new_version(template, KeyName="demo")}
    update = a.update("version", name, launchTemplate=target)
    assert (update["status"], update["errors"][0]["errorCode"]) == ("Failed", "PodEvictionFailure")
    assert a.settled(name)["launchTemplate"]["version"] == "1"
    assert ids(a.in_service(name, 1)) == {old}
    assert a.update("version", name, launchTemplate=target, force=True)["status"] == "Successful"
    assert ids(a.in_service(name, 1)) != {old}


def test_eks_21_nodes_that_do_not_join_end_the_update(a):
    template = a.template(ImageId=a.image())
    name = a.active_nodegroup(2, launchTemplate={"id": template})
    before, broken = ids(a.instances(name)), a.control("POST", "/amis", broken=True)["imageId"]
    update = a.update(
        "version", name, launchTemplate={"id": template, "version": a.new_version(template, ImageId=broken)}
    )
    assert update["errors"][0]["errorCode"] == "NodeCreationFailure"
    assert ids(a.in_service(name, 2)) == before


def test_eks_6_an_update_without_a_version_follows_the_cluster(new_account):
    a = new_account(version="1.30")
    name = a.active_nodegroup(1)
    a.eks.update_cluster_version(name=a.cluster, version="1.31")
    a.wait(lambda: a.kubernetes.clusters[a.arn].version == "1.31")
    release = a.control("POST", "/amis/release", kubernetesVersion="1.31")
    a.update("version", name)
    assert (a.nodegroup(name)["version"], a.nodegroup(name)["releaseVersion"]) == ("1.31", release["releaseVersion"])
    assert a.instances(name)[0]["image"] == release["imageId"]


def test_eks_18_a_shrink_does_not_wait_for_ever(a):
    name = a.active_nodegroup(1)
    a.kubernetes.pods[a.instances(name)[0]["id"]] = ("ns/pod",)
    a.update("config", name, scalingConfig={"desiredSize": 0})
    assert a.in_service(name, 0) == []


def test_eks_30_degraded_lasts_until_a_launch_succeeds(a):
    name = a.active_nodegroup(0, instanceTypes=["c4.large"])
    a.control("POST", "/capacity", instanceType="c4.large")
    a.update("config", name, scalingConfig={"desiredSize": 1})
    a.wait(lambda: a.nodegroup(name)["status"] == "DEGRADED")
    a.update("config", name, scalingConfig={"desiredSize": 0})
    a.control("POST", "/capacity", instanceType="c4.large", available=True)
    assert a.nodegroup(name)["health"]["issues"][0]["code"] == "AsgInstanceLaunchFailures"
    a.update("config", name, scalingConfig={"desiredSize": 1})
    a.wait(lambda: a.nodegroup(name)["status"] == "ACTIVE")


def test_boot_15_nodes_that_never_join_fail_the_creation(a):
    template = a.template(ImageId=a.control("POST", "/amis", broken=True)["imageId"])
    failed = a.settled(a.create_nodegroup(launchTemplate={"id": template}), "CREATE_FAILED")
    assert failed["health"]["issues"][0]["code"] == "NodeCreationFailure"


def test_lt_9_a_custom_ami_gets_nothing_merged(a):
    template = a.template("mine", ImageId=a.image())
    name = a.active_nodegroup(launchTemplate={"id": template}, taints=[TAINT])
    machine, described = a.kubernetes.machines[a.instances(name)[0]["id"]], a.nodegroup(name)
    assert (machine.user_data, machine.late_taints) == (b"mine", (Taint("dedicated", "x", "NoSchedule"),))
    assert (described["amiType"], described["releaseVersion"]) == ("CUSTOM", a.image()), "EKS-28"


def merged(a, ami_type, user_data):
    name = a.active_nodegroup(amiType=ami_type, launchTemplate={"id": a.template(user_data)}, labels={"a": "eks"})
    return a.instances(name)[0]["userData"]


def test_lt_8_eks_adds_a_part_on_amazon_linux(a):
    config, script = email.message_from_bytes(merged(a, "AL2023_x86_64_STANDARD", SCRIPT).encode()).get_payload()
    assert json.loads(config.get_payload())["spec"]["cluster"]["name"] == a.cluster
    assert script.get_payload(decode=True) == "echo é".encode()
    _, join = email.message_from_string(merged(a, "AL2_x86_64", SCRIPT)).get_payload()
    assert f"/etc/eks/bootstrap.sh {a.cluster}" in join.get_payload()


def test_lt_10_the_users_bottlerocket_keys_win(a):
    text = merged(a, "BOTTLEROCKET_x86_64", '[settings.kubernetes.node-labels]\na = "mine"\n')
    settings = tomllib.loads(text)["settings"]["kubernetes"]
    assert (settings["node-labels"]["a"], settings["cluster-name"]) == ("mine", a.cluster)


def test_lt_11_the_users_powershell_runs_first(a):
    text = merged(a, "WINDOWS_CORE_2022_x86_64", "<powershell>\necho mine\n</powershell>")
    assert text.count("<powershell>") == 1
    assert text.index("echo mine") < text.index("Start-EKSBootstrap.ps1")


@pytest.mark.parametrize(
    ("ami_type", "user_data"),
    [
        pytest.param("AL2_x86_64", "#!/bin/bash\n", id="LT-8 bare script"),
        pytest.param("AL2023_x86_64_STANDARD", "kind: NodeConfig\n", id="LT-8 bare NodeConfig"),
        pytest.param("AL2_x86_64", SCRIPT.replace("é", "x" * 16200), id="LT-7 too large once merged"),
        pytest.param("BOTTLEROCKET_x86_64", 'a = "x\\"y"', id="LT-10 escaped quote"),
        pytest.param("BOTTLEROCKET_x86_64", '[a."b.c"]\nd = 1', id="LT-10 quoted header"),
        pytest.param("BOTTLEROCKET_x86_64", 'a = [1, "x"]', id="LT-10 mixed array"),
    ],
)
def test_user_data_that_eks_cannot_merge_fails_later(a, ami_type, user_data):
    name = a.create_nodegroup(amiType=ami_type, launchTemplate={"id": a.template(user_data)})
    assert a.settled(name, "CREATE_FAILED")["health"]["issues"][0]["code"] == "Ec2LaunchTemplateInvalidConfiguration"


def test_lt_12_a_named_security_group_displaces_the_clusters(a):
    own = a.ec2.create_security_group(GroupName=a.name(), Description="d", VpcId=a.seeded["vpcId"])["GroupId"]
    name = a.active_nodegroup(launchTemplate={"id": a.template(SecurityGroupIds=[own])})
    (instance,) = ids(a.instances(name))
    assert not a.kubernetes.machines[instance].reachable_clusters
    rule = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "UserIdGroupPairs": [{"GroupId": own}]}
    a.ec2.authorize_security_group_ingress(GroupId=a.seeded["securityGroupId"], IpPermissions=[rule])
    assert a.kubernetes.machines[instance].reachable_clusters == {a.arn}


def test_a_broken_aws_auth_fails_the_deletion_until_it_is_repaired(new_account):
    a = new_account()
    name = a.active_nodegroup(0)
    a.kubernetes.unreadable.add(a.arn)
    a.eks.delete_nodegroup(clusterName=a.cluster, nodegroupName=name)
    a.settled(name, "DELETE_FAILED")
    assert "nodegroups attached" in a.refusal(a.eks.delete_cluster, name=a.cluster)
    a.kubernetes.unreadable.clear()
    a.delete_nodegroup(name)
    a.eks.delete_cluster(name=a.cluster)
    a.wait(lambda: a.cluster not in a.eks.list_clusters()["clusters"])


def test_eks_32_the_quota_of_groups(new_account):
    a = new_account()
    a.control("POST", "/quotas", name="nodegroups", value=1, cluster=a.cluster)
    a.create_nodegroup(0)
    assert "ResourceLimitExceededException" in a.refusal(a.create_nodegroup, 0)


def test_eks_22_and_26_and_ca_2_what_eks_adds_to_a_group(a):
    template = a.template()
    name = a.active_nodegroup(capacityType="SPOT", launchTemplate={"id": template})
    (instance,) = a.instances(name)
    assert (instance["market"], a.nodegroup(name)["labels"]) == ("spot", {})
    for label in (f"nodegroup={name}", "capacityType=SPOT", f"sourceLaunchTemplateId={template}"):
        assert f"eks.amazonaws.com/{label}" in instance["userData"]
    keys = {tag["Key"] for tag in a.group(instance["group"])["Tags"]}
    assert {"k8s.io/cluster-autoscaler/enabled", f"k8s.io/cluster-autoscaler/{a.cluster}"} <= keys


def test_eks_19_a_deletion_does_not_wait_for_pods(a):
    name = a.active_nodegroup(1)
    a.control("POST", "/timings", drain=600, delete_drain=0.1)
    a.kubernetes.pods[a.instances(name)[0]["id"]] = ("ns/pod",)
    a.delete_nodegroup(name)
    assert a.instances(name) == []


def test_lt_6_editing_the_template_that_eks_made_degrades_the_group(a):
    name = a.active_nodegroup(1)
    (instance,) = a.instances(name)
    own = instance["templateId"]
    edited = {"LaunchTemplateId": own, "Version": a.new_version(own, KeyName="demo")}
    policy = {"LaunchTemplate": {"LaunchTemplateSpecification": edited}}
    a.asg.update_auto_scaling_group(AutoScalingGroupName=instance["group"], MixedInstancesPolicy=policy)
    assert a.settled(name, "DEGRADED")["health"]["issues"][0]["code"] == "Ec2LaunchTemplateVersionMismatch"


def test_eks_35_a_public_subnet_must_give_addresses(a):
    a.ec2.modify_subnet_attribute(SubnetId=a.public[2], MapPublicIpOnLaunch={"Value": False})
    failed = a.settled(a.create_nodegroup(subnets=a.public), "CREATE_FAILED")
    a.ec2.modify_subnet_attribute(SubnetId=a.public[2], MapPublicIpOnLaunch={"Value": True})
    (issue,) = failed["health"]["issues"]
    assert (issue["code"], issue["resourceIds"]) == ("Ec2SubnetInvalidConfiguration", [a.public[2]])


@pytest.mark.parametrize(("region", "partition"), [("us-gov-west-1", "aws-us-gov"), ("cn-north-1", "aws-cn")])
def test_other_partitions(new_account, region, partition):
    a = new_account(region, account="210987654321", ipFamily="ipv6")
    nodegroup = a.nodegroup(a.active_nodegroup())
    assert nodegroup["nodegroupArn"].startswith(f"arn:{partition}:eks:{region}:210987654321:")
    assert "fd12:3456:789a::a" in a.instances(nodegroup["nodegroupName"])[0]["userData"]
    assert "not the ARN" in a.refusal(a.create_nodegroup, nodeRole=a.role.replace(partition, "aws"))
