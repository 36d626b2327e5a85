"""Auto Scaling groups, their instances, and launch templates."""

import pytest

from sandbox.aws.ec2.catalogue import AMI_TYPES


def terminate(a, instance, decrement):
    a.asg.terminate_instance_in_auto_scaling_group(InstanceId=instance["id"], ShouldDecrementDesiredCapacity=decrement)


def test_asg_5_each_instance_shows_the_version_that_it_came_from(a):
    template = a.machine_template()
    name = a.create_group(1, LaunchTemplate={"LaunchTemplateId": template, "Version": "$Latest"})
    a.in_service(name, 1)
    a.new_version(template, KeyName="demo")
    a.asg.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=2)
    a.in_service(name, 2)
    assert [item["LaunchTemplate"]["Version"] for item in a.group(name)["Instances"]] == ["1", "2"]


def test_asg_2_and_6_the_spot_share_is_kept_and_a_new_one_replaces_instances(a):
    types = [{"InstanceType": "m5.large"}, {"InstanceType": "c5.large"}]
    name = a.create_group(3, MixedInstancesPolicy=a.mixed(types, OnDemandPercentageAboveBaseCapacity=30))
    running = sorted((item["market"], item["type"]) for item in a.in_service(name, 3))
    assert running == [("on-demand", "m5.large"), ("spot", "c5.large"), ("spot", "m5.large")]
    policy = {"InstancesDistribution": {"OnDemandPercentageAboveBaseCapacity": 100}}
    a.asg.update_auto_scaling_group(AutoScalingGroupName=name, MixedInstancesPolicy=policy)
    a.wait(lambda: [item["market"] for item in a.instances(name)] == ["on-demand"] * 3)


def test_asg_4_sizes_count_weights(a):
    name = a.create_group(5, MixedInstancesPolicy=a.mixed([{"InstanceType": "m5.large", "WeightedCapacity": "2"}]))
    a.in_service(name, 3)
    assert {item["WeightedCapacity"] for item in a.group(name)["Instances"]} == {"2"}


def test_asg_8_bounds_move_the_desired_size_and_the_rest_stays(a):
    name = a.create_group(3, MixedInstancesPolicy=a.mixed(), CapacityRebalance=True)
    a.in_service(name, 3)
    a.asg.update_auto_scaling_group(AutoScalingGroupName=name, MaxSize=1)
    a.in_service(name, 1)
    group = a.group(name)
    assert (group["DesiredCapacity"], group["CapacityRebalance"], "MixedInstancesPolicy" in group) == (1, True, True)


def test_asg_9_scale_in_takes_the_fullest_zone_before_the_oldest_instance(a):
    name = a.create_group(1, VPCZoneIdentifier=a.private[0], TerminationPolicies=["OldestInstance"])
    (oldest,) = a.in_service(name, 1)
    a.asg.update_auto_scaling_group(
        AutoScalingGroupName=name, VPCZoneIdentifier=",".join(a.private[1::-1]), DesiredCapacity=3
    )
    a.in_service(name, 3)
    a.asg.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=2)
    assert oldest["id"] in [item["id"] for item in a.in_service(name, 2)]


def test_asg_12_protection_stops_scale_in_but_not_termination(a):
    name = a.create_group(2)
    kept, _ = a.in_service(name, 2)
    a.asg.set_instance_protection(AutoScalingGroupName=name, InstanceIds=[kept["id"]], ProtectedFromScaleIn=True)
    a.asg.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=0)
    assert a.in_service(name, 1)[0]["id"] == kept["id"]
    terminate(a, kept, False)
    a.in_service(name, 0)


def test_asg_13_uneven_zones_are_rebalanced_once_that_is_allowed(a):
    name = a.create_group(4, VPCZoneIdentifier=",".join(a.private[:2]))
    a.asg.suspend_processes(AutoScalingGroupName=name, ScalingProcesses=["AZRebalance"])
    for instance in a.in_service(name, 4):
        if instance["subnet"] == a.private[0]:
            terminate(a, instance, True)
    assert {item["subnet"] for item in a.in_service(name, 2)} == {a.private[1]}
    a.asg.resume_processes(AutoScalingGroupName=name)
    a.wait(lambda: sorted(item["subnet"] for item in a.instances(name)) == sorted(a.private[:2]))


def test_an_interrupted_instance_is_replaced(a):
    name = a.create_group(1)
    (lost,) = a.in_service(name, 1)
    a.control("POST", f"/instances/{lost['id']}/interrupt")
    a.wait(lambda: [item["InstanceId"] == lost["id"] for item in a.group(name)["Instances"]] == [False])
    assert lost["id"] not in a.kubernetes.machines


def test_each_ending_names_the_user_whose_call_caused_it(a):
    name = a.create_group(3)
    interrupted, terminated, scaled_in = a.in_service(name, 3)
    a.asg.suspend_processes(AutoScalingGroupName=name, ScalingProcesses=["Launch"])
    a.control("POST", f"/instances/{interrupted['id']}/interrupt")
    terminate(a, terminated, True)
    a.asg.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=0)
    a.in_service(name, 0)
    endings = a.control("GET", "/endings")
    assert [endings[item["id"]]["by"] for item in (interrupted, terminated, scaled_in)] == [None, "admin", "admin"]


def test_asg_15_tags_reach_instances_but_not_volumes(a):
    tags = [{"Key": "k", "Value": "template"}]
    template = a.machine_template(
        TagSpecifications=[{"ResourceType": kind, "Tags": tags} for kind in ("instance", "volume")]
    )
    own = [{"Key": "k", "Value": "group", "PropagateAtLaunch": True}, {"Key": "stays", "PropagateAtLaunch": False}]
    (instance,) = a.in_service(a.create_group(1, template=template, Tags=own), 1)
    assert (instance["tags"]["k"], "stays" in instance["tags"]) == ("group", False)
    (volume,) = a.ec2.describe_volumes(Filters=[{"Name": "attachment.instance-id", "Values": [instance["id"]]}])[
        "Volumes"
    ]
    assert volume["Tags"] == tags
    a.ec2.create_tags(Resources=[instance["id"], volume["VolumeId"]], Tags=[{"Key": "later", "Value": instance["id"]}])
    a.ec2.delete_tags(Resources=[volume["VolumeId"]], Tags=[{"Key": "later"}])
    found = a.ec2.describe_tags(Filters=[{"Name": "value", "Values": [instance["id"]]}])["Tags"]
    assert [tag["ResourceType"] for tag in found] == ["instance"]
    filters = [
        {"Name": "tag:later", "Values": [instance["id"]]},
        {"Name": "instance-state-name", "Values": ["pending", "running"]},
        {"Name": "iam-instance-profile.arn", "Values": [f"*/{a.cluster}-node"]},
    ]
    assert len(a.ec2.describe_instances(Filters=filters)["Reservations"]) == 1


def test_asg_17_a_hook_holds_an_instance_until_it_is_completed(a):
    hook = {"LifecycleHookName": "h", "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}
    name = a.create_group(1, LifecycleHookSpecificationList=[hook])
    (instance,) = a.in_service(name, 1)
    terminate(a, instance, True)
    a.wait(lambda: a.instances(name)[0]["lifecycleState"] == "Terminating:Wait")
    assert "ScalingActivityInProgress" in a.refusal(a.asg.delete_auto_scaling_group, AutoScalingGroupName=name)
    a.asg.complete_lifecycle_action(
        AutoScalingGroupName=name, LifecycleHookName="h", InstanceId=instance["id"], LifecycleActionResult="ABANDON"
    )
    a.in_service(name, 0)


def test_asg_10_and_18_an_unanswered_hook_only_delays_the_replacement(a):
    hook = {"LifecycleHookName": "h", "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}
    name = a.create_group(1, LifecycleHookSpecificationList=[hook | {"HeartbeatTimeout": 30}])
    (old,) = a.in_service(name, 1)
    terminate(a, old, False)
    assert a.in_service(name, 1)[0]["id"] != old["id"]


def test_asg_20_a_forced_deletion_ends_the_instances(a):
    name = a.create_group(2)
    a.in_service(name, 2)
    a.asg.delete_auto_scaling_group(AutoScalingGroupName=name, ForceDelete=True)
    a.wait(lambda: a.group(name) is None)
    assert a.instances(name) == []


def failure_of(a, name):
    return a.wait(lambda: a.asg.describe_scaling_activities(AutoScalingGroupName=name)["Activities"])[0][
        "StatusMessage"
    ]


def test_asg_21_a_failed_launch_is_an_activity_and_is_tried_again(a):
    a.control("POST", "/capacity", instanceType="r4.large")
    name = a.create_group(1, template=a.machine_template(InstanceType="r4.large"))
    assert "do not have sufficient r4.large capacity" in failure_of(a, name)
    a.control("POST", "/capacity", instanceType="r4.large", available=True)
    a.in_service(name, 1)


def test_lt_22_metadata_tags_rule_out_slashes(a):
    template = a.machine_template(MetadataOptions={"InstanceMetadataTags": "enabled"})
    name = a.create_group(1, template=template, Tags=[{"Key": "a/b", "PropagateAtLaunch": True}])
    assert "not a valid tag key" in failure_of(a, name)
    a.asg.delete_auto_scaling_group(AutoScalingGroupName=name)


def test_a_withdrawn_type_is_neither_offered_nor_launched(a):
    a.control("POST", "/offerings", instanceType="r3.large", zone="us-east-1a")
    filters = [
        {"Name": "instance-type", "Values": ["r3.large"]},
        {"Name": "location", "Values": ["us-east-1a", "us-east-1b"]},
    ]
    offerings = a.ec2.describe_instance_type_offerings(LocationType="availability-zone", Filters=filters)
    assert [item["Location"] for item in offerings["InstanceTypeOfferings"]] == ["us-east-1b"]
    name = a.create_group(3, template=a.machine_template(InstanceType="r3.large"))
    assert {item["zone"] for item in a.in_service(name, 3)} == {"us-east-1b", "us-east-1c"}


@pytest.mark.parametrize("address", [True, False])
def test_eks_35_a_public_subnet_leads_out_only_with_an_address(a, address):
    template = a.machine_template(NetworkInterfaces=[{"DeviceIndex": 0, "AssociatePublicIpAddress": address}])
    (instance,) = a.in_service(a.create_group(1, template=template, VPCZoneIdentifier=a.public[0]), 1)
    assert a.kubernetes.machines[instance["id"]].has_route_out == address


def test_balancers_and_metrics_are_echoed(a):
    name, target = a.create_group(), "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/1"
    a.asg.attach_traffic_sources(
        AutoScalingGroupName=name, TrafficSources=[{"Identifier": target}, {"Identifier": "old"}]
    )
    a.asg.detach_load_balancers(AutoScalingGroupName=name, LoadBalancerNames=["old"])
    a.asg.enable_metrics_collection(AutoScalingGroupName=name, Granularity="1Minute", Metrics=["GroupMinSize"])
    group = a.group(name)
    assert (group["TargetGroupARNs"], group["LoadBalancerNames"]) == ([target], [])
    assert [item["Metric"] for item in group["EnabledMetrics"]] == ["GroupMinSize"]
    (described,) = a.asg.describe_load_balancer_target_groups(AutoScalingGroupName=name)["LoadBalancerTargetGroups"]
    assert described["LoadBalancerTargetGroupARN"] == target


def test_lt_17_and_19_versions(a):
    data = {"KeyName": "a<&>", "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 30}}]}
    template = a.template(**data)
    again = {"LaunchTemplateId": template, "LaunchTemplateData": {"KeyName": "b"}, "ClientToken": a.name()}
    for _ in range(2):
        a.ec2.create_launch_template_version(**again)
    a.new_version(template, EbsOptimized=False)
    versions = a.ec2.describe_launch_template_versions(LaunchTemplateId=template)["LaunchTemplateVersions"]
    expected = [data | {"EbsOptimized": False}, {"KeyName": "b"}, data | {"EbsOptimized": True}]
    assert [version["LaunchTemplateData"] for version in versions] == expected
    result = a.ec2.delete_launch_template_versions(LaunchTemplateId=template, Versions=["1", "2"])
    assert [item["VersionNumber"] for item in result["UnsuccessfullyDeletedLaunchTemplateVersions"]] == [1]


@pytest.mark.parametrize(
    ("path", "architecture", "root"),
    [
        ("eks/optimized-ami/1.35/amazon-linux-2023/arm64/nvidia/recommended", "arm64", "/dev/xvda"),
        ("eks/optimized-ami/1.28/amazon-linux-2-gpu/recommended", "x86_64", "/dev/xvda"),
        ("eks/optimized-ami/1.32/amazon-linux-2-arm64/amazon-eks-arm64-node-1.32-v20251119", "arm64", "/dev/xvda"),
        ("bottlerocket/aws-k8s-1.34-nvidia-fips/arm64/1.50.0", "arm64", "/dev/xvda"),
        ("ami-windows-latest/Windows_Server-2025-English-Full-EKS_Optimized-1.34", "x86_64", "/dev/sda1"),
    ],
)
def test_ami_1_to_7_parameters_name_images(a, path, architecture, root):
    image_id = a.ssm.get_parameter(Name=f"/aws/service/{path}/image_id")["Parameter"]["Value"]
    (image,) = a.ec2.describe_images(ImageIds=[image_id])["Images"]
    assert (image["Architecture"], image["RootDeviceName"]) == (architecture, root)


def test_eks_25_every_ami_type_of_the_model_has_images(a):
    assert {*AMI_TYPES, "CUSTOM"} == set(a.eks.meta.service_model.shape_for("AMITypes").enum)


def test_asg_26_an_instance_in_standby_is_listed_and_does_not_count(a):
    name = a.create_group(1)
    (resting,) = a.in_service(name, 1)
    chosen = {"AutoScalingGroupName": name, "InstanceIds": [resting["id"]]}

    a.asg.enter_standby(**chosen, ShouldDecrementDesiredCapacity=False)
    a.wait(lambda: [item["LifecycleState"] for item in a.group(name)["Instances"]] == ["Standby", "InService"])
    assert resting["id"] in a.kubernetes.machines
    assert "not in InService" in a.refusal(a.asg.enter_standby, **chosen, ShouldDecrementDesiredCapacity=False)

    a.asg.exit_standby(**chosen)
    a.in_service(name, 2)
    assert a.group(name)["DesiredCapacity"] == 2


def test_an_instance_in_standby_outlasts_a_scale_in_and_holds_up_a_deletion(a):
    name = a.create_group(2)
    resting, _ = a.in_service(name, 2)
    a.asg.enter_standby(AutoScalingGroupName=name, InstanceIds=[resting["id"]], ShouldDecrementDesiredCapacity=True)
    assert a.group(name)["DesiredCapacity"] == 1

    a.asg.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=0)
    a.wait(lambda: [item["InstanceId"] for item in a.group(name)["Instances"]] == [resting["id"]])
    assert "ResourceInUse" in a.refusal(a.asg.delete_auto_scaling_group, AutoScalingGroupName=name)
    a.asg.delete_auto_scaling_group(AutoScalingGroupName=name, ForceDelete=True)
    a.wait(lambda: a.group(name) is None)


def test_a_seed_breaks_ties_between_zones_and_the_emptiest_zone_still_wins(a):
    def zones(seed):
        name = a.name()
        a.control("POST", "/zone-ties", seed=seed, match=name)
        a.create_group(3, AutoScalingGroupName=name)
        return "".join(item["zone"][-1] for item in a.in_service(name, 3))

    orders = [zones(seed) for seed in range(4)]
    assert len(set(orders)) > 1
    assert {"".join(sorted(order)) for order in orders} == {"abc"}
    assert zones(3) == orders[3]


def test_the_autoscaler_grows_a_group_within_its_maximum(a):
    name = a.create_group(0, MaxSize=1)
    for _ in range(2):
        (read,) = [group for group in a.aws.scaling_groups(a.arn) if group.name == name]
        a.aws.grow(a.arn, read)
        a.in_service(name, 1)
    assert a.group(name)["DesiredCapacity"] == 1
