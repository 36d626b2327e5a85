"""What IAM asks of a launch, an assumed role and a role's tags."""

import json
from urllib.error import HTTPError

import pytest

LICENCE = "arn:aws:license-manager:us-east-1:123456789012:license-configuration:lic-1"
GROUP = "arn:aws:resource-groups:us-east-1:123456789012:group/reserved"
BOTH = ["sts:AssumeRole", "sts:TagSession"]
WORKER = "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"


def deny(a, action, resource="*", **condition):
    statement = {"Effect": "Deny", "Action": action, "Resource": resource, "Condition": condition}
    a.control("POST", "/operator/policy", statements=[statement])


def document(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


@pytest.fixture
def switch(a):
    yield lambda **values: a.control("POST", "/behaviour", **values)
    a.control("POST", "/behaviour", **dict.fromkeys(a.control("POST", "/behaviour")))


def test_iam_7_a_change_to_a_role_does_not_work_at_once(a):
    bare, untrusting = a.make_role(policies=["AmazonEC2ContainerRegistryPullOnly"]), a.make_role({"AWS": "*"})
    a.control("POST", "/timings", iam_propagation=600)
    iam, trust = a.operator("iam"), document(Action="sts:AssumeRole", Principal={"Service": "ec2.amazonaws.com"})
    iam.attach_role_policy(RoleName=bare.rpartition("/")[2], PolicyArn=WORKER)
    iam.update_assume_role_policy(RoleName=untrusting.rpartition("/")[2], PolicyDocument=trust)
    assert "Managed Policies" in a.refusal(a.create_nodegroup, nodeRole=bare)
    assert "required service principals" in a.refusal(a.create_nodegroup, nodeRole=untrusting)


@pytest.mark.parametrize("action", ["ec2:RunInstances", "ec2:CreateTags"])
def test_iam_10_an_update_that_names_no_template_is_tried_too(a, action):
    group, nodegroup = a.create_group(), a.active_nodegroup(0, launchTemplate={"id": a.template()})
    deny(a, action)
    resize, update = a.operator("autoscaling").update_auto_scaling_group, a.operator("eks").update_nodegroup_version
    assert "not authorized to use launch template" in a.refusal(resize, AutoScalingGroupName=group, MaxSize=3)
    assert "not authorized to launch" in a.refusal(update, clusterName=a.cluster, nodegroupName=nodegroup)


@pytest.mark.parametrize(
    ("resource", "data"),
    [
        ("placement-group/near", {"Placement": {"GroupName": "near"}}),
        ("snapshot/snap-1", {"BlockDeviceMappings": [{"DeviceName": "/dev/xvdb", "Ebs": {"SnapshotId": "snap-1"}}]}),
        (
            "capacity-reservation/cr-1",
            {"CapacityReservationSpecification": {"CapacityReservationTarget": {"CapacityReservationId": "cr-1"}}},
        ),
    ],
)
def test_iam_10_a_launch_needs_all_that_its_template_names(a, resource, data):
    deny(a, "ec2:RunInstances", f"arn:aws:ec2:*:*:{resource}")
    a.create_group(0, a.operator("autoscaling"))
    assert "not authorized" in a.refusal(a.create_group, 0, a.operator("autoscaling"), a.machine_template(**data))


@pytest.mark.parametrize(
    ("callers", "trusted", "refused"),
    [(BOTH, BOTH, False), (BOTH[:1], BOTH, True), (BOTH, BOTH[:1], True)],
)
def test_iam_13_a_pod_needs_tag_session_on_both_sides(a, callers, trusted, refused):
    def role(**trust):
        return a.make_role(policies=(), AssumeRolePolicyDocument=document(**trust))

    home = role(Action=BOTH, Principal={"Service": "pods.eks.amazonaws.com"})
    away = role(Action=trusted, Principal={"AWS": "123456789012"})
    policy = document(Action=callers, Resource=away)
    a.iam.put_role_policy(RoleName=home.rpartition("/")[2], PolicyName="p", PolicyDocument=policy)
    sts = a.client("sts", a.control("POST", "/principals", name="pod", podIdentity=home))
    request = {"RoleArn": away, "RoleSessionName": "me"}

    assert a.operator("sts").assume_role(**request)["Credentials"]
    if refused:
        assert "perform: sts:TagSession" in a.refusal(sts.assume_role, **request)
    else:
        assert sts.assume_role(**request)["Credentials"]
    with pytest.raises(HTTPError, match="400"):
        a.control("POST", "/principals", name="pod", podIdentity=away)


@pytest.mark.parametrize("version", ["$Latest", "$Default"])
def test_iam_14_a_new_version_reaches_a_group_unchecked(a, version):
    template, name = a.machine_template(), a.name()
    named = {"LaunchTemplateId": template, "Version": version}
    group = a.create_group(0, a.operator("autoscaling"), LaunchTemplate=named)
    role = a.make_role(RoleName=name)
    a.iam.create_instance_profile(InstanceProfileName=name)
    a.iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)
    deny(a, ["iam:PassRole", "ec2:RunInstances"])

    ec2, data = a.operator("ec2"), {"IamInstanceProfile": {"Name": name}}
    ec2.create_launch_template_version(LaunchTemplateId=template, SourceVersion="1", LaunchTemplateData=data)
    ec2.modify_launch_template(LaunchTemplateId=template, DefaultVersion="2")
    a.operator("autoscaling").set_desired_capacity(AutoScalingGroupName=group, DesiredCapacity=1)
    assert a.in_service(group, 1)[0]["roleArn"] == role


def test_iam_14_a_policy_can_ask_for_a_numbered_version(a, switch):
    deny(a, "autoscaling:*", Bool={"autoscaling:LaunchTemplateVersionSpecified": "false"})
    asg, named = a.operator("autoscaling"), {"LaunchTemplateId": a.machine_template()}
    a.create_group(0, asg, LaunchTemplate=named | {"Version": "1"})
    for request in ({"LaunchTemplate": named | {"Version": "$Latest"}}, {"MixedInstancesPolicy": a.mixed()}):
        assert "AccessDenied" in a.refusal(a.create_group, 0, asg, **request)

    resize = {"AutoScalingGroupName": a.create_group(), "MaxSize": 3}
    asg.update_auto_scaling_group(**resize)
    switch(updateNamesTemplateVersion=True)
    assert "AccessDenied" in a.refusal(asg.update_auto_scaling_group, **resize)


def test_iam_15_not_every_part_of_a_launch_names_its_template(a, switch):
    deny(a, "ec2:RunInstances", Null={"ec2:LaunchTemplate": "true"})
    asg = a.operator("autoscaling")
    a.create_group(0, asg)
    for data in (
        {"LicenseSpecifications": [{"LicenseConfigurationArn": LICENCE}]},
        {"Placement": {"HostResourceGroupArn": GROUP}},
        {"InstanceMarketOptions": {"MarketType": "spot"}},
    ):
        assert "not authorized" in a.refusal(a.create_group, 0, asg, a.machine_template(**data))
    switch(trialLaunchNamesTemplate=False)
    assert "not authorized" in a.refusal(a.create_group, 0, asg)


@pytest.mark.parametrize("service", ["ec2.amazonaws.com", "none"])
def test_iam_15_an_access_entry_may_pass_its_role_to_another_service(a, switch, service):
    deny(a, "iam:PassRole", StringNotEquals={"iam:PassedToService": "eks.amazonaws.com"})
    create, entry = a.operator("eks").create_access_entry, {"clusterName": a.cluster, "type": "EC2_LINUX"}
    create(**entry, principalArn=a.make_role())
    switch(accessEntryPassesRoleTo=service)
    assert "iam:PassRole" in a.refusal(create, **entry, principalArn=a.make_role())


def test_iam_15_the_tag_keys_of_a_role_ignore_case(a):
    upper, lower = {"Key": "Team", "Value": "a"}, {"Key": "team", "Value": "b"}
    assert "Duplicate tag keys" in a.refusal(a.make_role, Tags=[upper, lower])
    role = {"RoleName": a.make_role(Tags=[upper]).rpartition("/")[2]}
    assert "Duplicate tag keys" in a.refusal(a.iam.tag_role, **role, Tags=[upper, lower])
    a.iam.tag_role(**role, Tags=[lower])
    assert a.iam.get_role(**role)["Role"]["Tags"] == [lower]
    a.iam.untag_role(**role, TagKeys=["TEAM"])
    assert not a.iam.get_role(**role)["Role"].get("Tags")
