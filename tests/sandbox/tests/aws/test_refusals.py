"""For each rule, a request that AWS refuses, and words of the refusal."""

import pytest

ACCESS_POLICY = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"
SPOT = {"MarketType": "spot"}


def nodegroup(**params):
    return lambda a: a.create_nodegroup(**params)


def on_template(data, **params):
    return lambda a: a.create_nodegroup(launchTemplate={"id": a.template(**data)}, **params)


def on_custom_ami(**params):
    return lambda a: a.create_nodegroup(launchTemplate={"id": a.template(ImageId=a.image())}, **params)


def update(kind, **params):
    return lambda a: a.update(kind, a.active_nodegroup(0), **params)


def new_source(a, first, second):
    template = a.template(**first)
    name = a.active_nodegroup(0, launchTemplate={"id": template})
    a.update("version", name, launchTemplate={"id": template, "version": a.new_version(template, **second)})


def group(**params):
    return lambda a: a.create_group(**params)


def group_from(**data):
    return lambda a: a.create_group(template=a.machine_template(**data))


def mixed(*overrides, **distribution):
    return lambda a: a.create_group(MixedInstancesPolicy=a.mixed(overrides, **distribution))


def fifty_one_tags(a):
    name = a.create_group()
    for keys in (range(25), range(25, 50), [50]):
        resource = {"ResourceId": name, "ResourceType": "auto-scaling-group", "PropagateAtLaunch": False}
        a.asg.create_or_update_tags(Tags=[{**resource, "Key": f"k{n}", "Value": ""} for n in keys])


def profile(**params):
    return lambda a: a.create_profile(**params)


def entry(a, **params):
    params = {"clusterName": a.cluster, "principalArn": a.make_role(), "type": "EC2_LINUX"} | params
    return a.eks.create_access_entry(**params)["accessEntry"]["principalArn"]


def group_tags(a, count):
    common = {"ResourceId": a.create_group(), "ResourceType": "auto-scaling-group", "PropagateAtLaunch": True}
    return [common | {"Key": f"k{n}"} for n in range(count)]


def terminate_at_minimum(a):
    (instance,) = a.in_service(a.create_group(1, MinSize=1), 1)
    a.asg.terminate_instance_in_auto_scaling_group(InstanceId=instance["id"], ShouldDecrementDesiredCapacity=True)


def delete_with_instances(a):
    a.asg.delete_auto_scaling_group(AutoScalingGroupName=a.in_service(a.create_group(1), 1)[0]["group"])


def eleven_policies(a):
    policies = a.iam.list_policies(Scope="AWS", MaxItems=100)["Policies"]
    a.make_role(policies=[policy["Arn"].partition(":policy/")[2] for policy in policies[:11]])


def hook(**params):
    common = {"LifecycleHookName": "h", "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}
    return group(LifecycleHookSpecificationList=[common | params])


def disk(**ebs):
    return group_from(BlockDeviceMappings=[{"DeviceName": "/dev/xvda", "Ebs": ebs}])


def taint(key):
    return {"key": key, "effect": "NO_SCHEDULE"}


CASES = {
    "EKS-2 empty label value": (nodegroup(labels={"a": ""}), "InvalidParameterException.*length greater"),
    "EKS-2 long taint key": (nodegroup(taints=[taint("k" * 64)]), "less than or equal to 63"),
    "EKS-2 51 taints": (nodegroup(taints=[taint(f"k{n}") for n in range(51)]), "at most 50 taints"),
    "EKS-2 empty tags": (nodegroup(tags={}), "'tags'"),
    "EKS-2 51 tags": (nodegroup(tags={f"k{n}": "" for n in range(51)}), "less than or equal to 50"),
    "EKS-5 update without its group": (
        lambda a: a.eks.describe_update(
            name=a.cluster, updateId=update("config", scalingConfig={"maxSize": 2})(a)["id"]
        ),
        "ResourceNotFoundException",
    ),
    "EKS-7 id and name": (nodegroup(launchTemplate={"id": "lt-1", "name": "abc"}), "Either provide"),
    "EKS-7 added template": (
        lambda a: update("version", launchTemplate={"id": a.template()})(a),
        "cannot be added or swapped",
    ),
    "EKS-8 taken name": (lambda a: a.create_nodegroup(nodegroupName=a.create_nodegroup(0)), "ResourceInUse.*exists"),
    "EKS-8 missing group": (lambda a: a.nodegroup("none"), "No node group found for name: none"),
    "EKS-11 short token": (nodegroup(clientRequestToken="a" * 32), "between 33 and 126"),
    "EKS-12 tags of nothing": (lambda a: a.eks.list_tags_for_resource(resourceArn=a.arn + "x"), r"\(NotFoundException"),
    "EKS-13 four versions behind": (nodegroup(version="1.28"), "Unsupported Kubernetes version"),
    "EKS-14 above the cluster": (update("version", version="1.33"), "cannot be above"),
    "EKS-14 older version": (update("version", version="1.31"), "cannot go back"),
    "EKS-14 older release": (update("version", releaseVersion="1.32.1-20260923"), "cannot go back"),
    "EKS-16 partial scaling": (nodegroup(scalingConfig={"minSize": 1}), "all of minSize"),
    "EKS-16 zero maximum": (nodegroup(scalingConfig={"minSize": 0, "maxSize": 0, "desiredSize": 0}), "maxSize"),
    "EKS-17 minimum above desired": (update("config", scalingConfig={"minSize": 3}), "Minimum capacity 3 can't be"),
    "EKS-20 both amounts": (nodegroup(updateConfig={"maxUnavailable": 1, "maxUnavailablePercentage": 5}), "either"),
    "EKS-20 above the maximum": (nodegroup(updateConfig={"maxUnavailable": 10}), "max size of the node group"),
    "EKS-41 unknown source": (
        nodegroup(remoteAccess={"ec2SshKey": "demo", "sourceSecurityGroups": ["sg-1"]}),
        "does not exist",
    ),
    "LT-22 tags in metadata": (on_template({"MetadataOptions": {"InstanceMetadataTags": "enabled"}}), "metadata"),
    "FG-10 reserved prefix": (profile(fargateProfileName="eks-system"), "reserved prefix"),
    "EKS-23 reserved label": (nodegroup(labels={"eks.amazonaws.com/x": "y"}), "reserved prefixes"),
    "EKS-24 Kubernetes's effect": (nodegroup(taints=[{"key": "a", "effect": "NoSchedule"}]), "enum value set"),
    "EKS-24 empty section": (update("config", labels={"addOrUpdateLabels": {"a": "b"}}, taints={}), "may be empty"),
    "EKS-25 unknown amiType": (nodegroup(amiType="UBUNTU"), "enum value set"),
    "EKS-25 wrong architecture": (nodegroup(instanceTypes=["t4g.large"]), "not a valid instance type"),
    "EKS-26 capacity block": (nodegroup(capacityType="CAPACITY_BLOCK"), "goes with a launch template"),
    "EKS-27 21 types": (nodegroup(instanceTypes=[f"m5.{n}xlarge" for n in range(21)]), "at most 20"),
    "EKS-31 large page": (lambda a: a.eks.list_nodegroups(clusterName=a.cluster, maxResults=101), "equal to 100"),
    "EKS-32 451 nodes": (nodegroup(scalingConfig={"minSize": 0, "maxSize": 451, "desiredSize": 0}), "LimitExceeded"),
    "EKS-33 long name": (nodegroup(nodegroupName="n" * 64), "longer than 63"),
    "EKS-33 dotted name": (nodegroup(nodegroupName="a.b"), "invalid characters"),
    "LT-1 diskSize": (on_template({}, diskSize=30), "diskSize must be"),
    "LT-1 remoteAccess": (on_template({}, remoteAccess={"ec2SshKey": "demo"}), "remoteAccess must be"),
    "LT-1 amiType": (on_custom_ami(amiType="AL2_x86_64"), "cannot specify amiType"),
    "LT-1 version": (on_custom_ami(version="1.32"), "cannot specify version"),
    "LT-2 profile": (on_template({"IamInstanceProfile": {"Name": "demo-node"}}), "instance profile"),
    "LT-2 subnet": (on_template({"NetworkInterfaces": [{"SubnetId": "subnet-1"}]}), "a subnet"),
    "LT-2 spot": (on_template({"InstanceMarketOptions": SPOT}), "Spot market"),
    "LT-2 shutdown": (on_template({"InstanceInitiatedShutdownBehavior": "stop"}), "shutdown"),
    "LT-3 types twice": (on_template({"InstanceType": "m5.large"}, instanceTypes=["m5.large"]), "Cannot specify"),
    "LT-4 to a custom AMI": (lambda a: new_source(a, {}, {"ImageId": a.image()}), "with and without an image"),
    "LT-7 large user data": (lambda a: a.template("x" * 16385), "InvalidUserData.Malformed.*16384"),
    "LT-7 not base64": (lambda a: a.template(UserData="#!/bin/sh"), "BASE64"),
    "LT-12 groups twice": (
        group_from(SecurityGroupIds=["sg-1"], NetworkInterfaces=[{"DeviceIndex": 0}]),
        "may not be specified on the same request",
    ),
    "LT-14 hop limit": (lambda a: a.template(MetadataOptions={"HttpPutResponseHopLimit": 65}), "between 1 and 64"),
    "LT-15 small root": (disk(VolumeSize=8), "smaller than snapshot"),
    "LT-16 name": (
        lambda a: a.ec2.create_launch_template(LaunchTemplateName="a b c", LaunchTemplateData={"KeyName": "k"}),
        "InvalidLaunchTemplateName.MalformedException",
    ),
    "LT-18 throughput on gp2": (disk(VolumeType="gp2", Throughput=200), "throughput is not supported"),
    "LT-18 unknown image": (group_from(ImageId="ami-00000000"), "fully-formed.*does not exist"),
    "LT-18 unknown key": (group_from(KeyName="none"), "key pair 'none'"),
    "LT-20 unknown id": (
        lambda a: a.ec2.describe_launch_templates(LaunchTemplateIds=["lt-00"]),
        "InvalidLaunchTemplateId.NotFound",
    ),
    "LT-20 unknown name": (
        lambda a: a.ec2.delete_launch_template(LaunchTemplateName="none"),
        "InvalidLaunchTemplateName.NotFoundException",
    ),
    "LT-20 unknown version": (
        lambda a: a.ec2.describe_launch_template_versions(LaunchTemplateId=a.template(), Versions=["2"]),
        "VersionNotFound",
    ),
    "LT-21 instance tags on the template": (
        lambda a: a.ec2.create_launch_template(
            LaunchTemplateName=a.name(),
            LaunchTemplateData={"KeyName": "k"},
            TagSpecifications=[{"ResourceType": "instance", "Tags": [{"Key": "a", "Value": "b"}]}],
        ),
        "Only 'launch-template'",
    ),
    "FG-1 six selectors": (profile(selectors=[{"namespace": "a"}] * 6), "between 1 and 5"),
    "FG-6 six labels": (profile(selectors=[{"namespace": "a", "labels": dict.fromkeys("abcdef", "x")}]), "5 labels"),
    "FG-7 no namespace": (profile(selectors=[{"labels": {"a": "b"}}]), "namespace"),
    "FG-7 no selector": (profile(selectors=[]), "between 1 and 5"),
    "FG-9 public subnet": (lambda a: a.create_profile(subnets=a.public), "not a private subnet"),
    "AUTH-2 second entry": (lambda a: entry(a, principalArn=entry(a)), "ResourceInUseException"),
    "AUTH-7 path cut": (
        lambda a: entry(a, principalArn=a.make_role(Path="/team/").replace("/team", "")),
        "invalid principal",
    ),
    "AUTH-12 unknown type": (lambda a: entry(a, type="LINUX"), "not valid"),
    "AUTH-13 username": (lambda a: entry(a, username="me"), "cannot be set"),
    "AUTH-13 other account": (lambda a: entry(a, principalArn="arn:aws:iam::111111111111:role/x"), "cluster's account"),
    "AUTH-13 access policy": (
        lambda a: a.eks.associate_access_policy(
            clusterName=a.cluster, principalArn=entry(a), policyArn=ACCESS_POLICY, accessScope={"type": "cluster"}
        ),
        "cannot be associated",
    ),
    "ASG-1 pools": (mixed(SpotAllocationStrategy="capacity-optimized", SpotInstancePools=2), "only available"),
    "ASG-1 21 pools": (mixed(SpotInstancePools=21), "between 1 and 20"),
    "ASG-1 41 types": (mixed(*({"InstanceType": f"m{n}.large"} for n in range(41))), "at most 40"),
    "ASG-3 both kinds": (
        lambda a: a.create_group(MixedInstancesPolicy=a.mixed(), LaunchTemplate={"LaunchTemplateId": a.template()}),
        "must contain either",
    ),
    "ASG-3 market options": (
        lambda a: mixed(template=a.machine_template(InstanceMarketOptions=SPOT))(a),
        "Incompatible launch template",
    ),
    "ASG-4 some weights": (
        mixed({"InstanceType": "m5.large", "WeightedCapacity": "2"}, {"InstanceType": "c5.large"}),
        "for all instance types",
    ),
    "ASG-7 colon": (group(AutoScalingGroupName="a:b"), "no colon"),
    "ASG-7 taken name": (lambda a: a.create_group(AutoScalingGroupName=a.create_group()), "AlreadyExists"),
    "ASG-8 desired above maximum": (group(DesiredCapacity=10), "must be between"),
    "ASG-11 at the minimum": (terminate_at_minimum, r"desiredSize equals minSize \(1\)"),
    "ASG-11 in no group": (
        lambda a: a.asg.terminate_instance_in_auto_scaling_group(
            InstanceId="i-1", ShouldDecrementDesiredCapacity=False
        ),
        "No managed instance found",
    ),
    "ASG-14 unknown process": (
        lambda a: a.asg.suspend_processes(AutoScalingGroupName=a.create_group(), ScalingProcesses=["Roll"]),
        "not valid",
    ),
    "ASG-15 26 tags a call": (lambda a: a.asg.create_or_update_tags(Tags=group_tags(a, 26)), "between 1 and 25"),
    "ASG-15 26 tags at creation": (group(Tags=[{"Key": f"k{n}"} for n in range(26)]), "at most 25"),
    "ASG-15 51 tags": (fifty_one_tags, "LimitExceeded"),
    "ASG-23 six hooks at creation": (
        group(
            LifecycleHookSpecificationList=[
                {"LifecycleHookName": f"h{n}", "LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING"}
                for n in range(6)
            ]
        ),
        "at most 5",
    ),
    "ASG-23 role beside a function": (
        hook(NotificationTargetARN="arn:aws:lambda:us-east-1:123456789012:function:f", RoleARN="arn:aws:iam::1:role/r"),
        "Lambda",
    ),
    "ASG-25 maximum below the base": (mixed({"InstanceType": "m5.large"}, OnDemandBaseCapacity=10), "Max bound, 9"),
    "ASG-25 EC2 beside another check": (group(HealthCheckType="EC2,ELB"), "beside another"),
    "ASG-15 reserved tag": (group(Tags=[{"Key": "aws:x"}]), "reserved"),
    "ASG-17 short timeout": (hook(HeartbeatTimeout=29), "between 30 and 7200"),
    "ASG-19 51 names": (
        lambda a: a.asg.describe_auto_scaling_groups(AutoScalingGroupNames=[f"g{n}" for n in range(51)]),
        "At most 50",
    ),
    "ASG-20 with instances": (delete_with_instances, "ResourceInUse"),
    "ASG-20 missing": (lambda a: a.asg.delete_auto_scaling_group(AutoScalingGroupName="none"), "ValidationError"),
    "AMI-8 AL2 on 1.33": (
        lambda a: a.ssm.get_parameter(Name="/aws/service/eks/optimized-ami/1.33/amazon-linux-2/recommended/image_id"),
        "ParameterNotFound",
    ),
    "AMI-9 11 names": (lambda a: a.ssm.get_parameters(Names=list("abcdefghijk")), "ValidationException"),
    "IAM-1 wrong trust": (
        lambda a: a.create_nodegroup(nodeRole=a.make_role({"Service": "lambda.amazonaws.com"})),
        "trust relationships",
    ),
    "IAM-1 no policies": (lambda a: a.create_nodegroup(nodeRole=a.make_role(policies=())), "Managed Policies"),
    "IAM-3 wrong trust": (lambda a: a.create_profile(podExecutionRoleArn=a.role), "Misconfigured PodExecutionRole"),
    "IAM-5 second role": (
        lambda a: a.iam.add_role_to_instance_profile(InstanceProfileName="demo-node", RoleName=f"{a.cluster}-node"),
        "LimitExceeded",
    ),
    "IAM-6 name in another case": (lambda a: a.make_role(RoleName="DEMO-node"), "EntityAlreadyExists"),
    "IAM-6 long name": (lambda a: a.make_role(RoleName="r" * 65), "equal to 64"),
    "IAM-6 path": (lambda a: a.make_role(Path="team"), "regular expression"),
    "IAM-6 eleven policies": (eleven_policies, "PoliciesPerRole"),
    "IAM-8 attached policies": (lambda a: a.iam.delete_role(RoleName=a.make_role().split("/")[1]), "DeleteConflict"),
    "unknown instance": (lambda a: a.ec2.describe_instances(InstanceIds=["i-00000000"]), "InvalidInstanceID.NotFound"),
    "unknown type": (lambda a: a.ec2.describe_instance_types(InstanceTypes=["m5.huge"]), r"InvalidInstanceType\)"),
    "unknown subnet": (lambda a: a.ec2.describe_subnets(SubnetIds=["subnet-1"]), "InvalidSubnetID.NotFound"),
    "unknown filter": (lambda a: a.ec2.describe_volumes(Filters=[{"Name": "x", "Values": ["y"]}]), "filter 'x'"),
    "not modelled": (lambda a: a.eks.list_addons(clusterName=a.cluster), "UnsupportedInSandbox"),
}


@pytest.mark.parametrize("rule", CASES)
def test_aws_refuses(a, rule):
    request, words = CASES[rule]
    with pytest.raises(a.eks.exceptions.ClientError, match=words):
        request(a)
