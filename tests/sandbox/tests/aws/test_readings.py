"""Both readings of each unconfirmed rule of EKS's, and operations that fail after AWS has accepted them."""

import pytest
from botocore.exceptions import ClientError


def older_group(a):
    a.create_nodegroup(0, version="1.31")


def version_back(a):
    a.update("version", a.active_nodegroup(0), version="1.31")


def maximum_below_unavailable(a):
    name = a.active_nodegroup(0, updateConfig={"maxUnavailable": 3})
    a.update("config", name, scalingConfig={"maxSize": 1})


def template_beside_version(a):
    template = a.template()
    name = a.active_nodegroup(0, launchTemplate={"id": template})
    newer = {"id": template, "version": a.new_version(template, EbsOptimized=False)}
    a.update("version", name, launchTemplate=newer, version="1.32")


@pytest.mark.parametrize(
    ("switch", "accepts", "request_"),
    [
        ("createsOlderVersions", True, older_group),
        ("updatesGoBack", True, version_back),
        ("maximumBoundsUnavailable", False, maximum_below_unavailable),
        ("templateBesideRelease", True, template_beside_version),
    ],
)
def test_a_switch_decides_whether_eks_takes_a_request(new_account, switch, accepts, request_):
    a = new_account()
    a.control("POST", "/behaviour", cluster=a.cluster, **{switch: accepts})
    request_(a)
    a.control("POST", "/behaviour", cluster=a.cluster, **{switch: not accepts})
    with pytest.raises(ClientError, match="InvalidParameterException"):
        request_(a)


def test_a_failed_update_leaves_the_group_active_with_its_old_settings(a):
    name = a.active_nodegroup(0)
    a.control("POST", "/failures", operation="UpdateNodegroupConfig", match=name, code="AccessDenied")

    update = a.update("config", name, labels={"addOrUpdateLabels": {"a": "1"}})

    assert (update["status"], update["errors"][0]["errorCode"]) == ("Failed", "AccessDenied")
    assert not a.settled(name).get("labels")


def test_a_group_or_a_profile_can_fail_to_be_created(a):
    name = a.name()
    for operation in ("CreateNodegroup", "CreateFargateProfile"):
        a.control("POST", "/failures", operation=operation, match=name)

    a.settled(a.create_nodegroup(0, nodegroupName=name), "CREATE_FAILED")
    a.create_profile(fargateProfileName=name)

    own = {"clusterName": a.cluster, "fargateProfileName": name}
    a.wait(lambda: a.eks.describe_fargate_profile(**own)["fargateProfile"]["status"] == "CREATE_FAILED")


def test_an_ipv6_cluster_takes_no_older_instance_type(new_account):
    a = new_account(ipFamily="ipv6")
    assert "Nitro" in a.refusal(a.create_nodegroup, instanceTypes=["t2.medium"])


def test_an_instance_that_is_still_launching_cannot_be_terminated(a):
    a.control("POST", "/timings", instance_boot=60)
    group = a.create_group(1)
    [instance] = a.wait(lambda: a.instances(group))

    terminate = a.asg.terminate_instance_in_auto_scaling_group
    said = a.refusal(terminate, InstanceId=instance["id"], ShouldDecrementDesiredCapacity=True)

    assert "ScalingActivityInProgress" in said


def test_auto_scaling_suspends_a_group_whose_launches_keep_failing(a):
    a.control("POST", "/timings", launch_suspension=0)
    a.control("POST", "/capacity", instanceType="c5n.large", available=False)
    group = a.create_group(1, template=a.machine_template(InstanceType="c5n.large"))

    [suspended] = a.wait(lambda: a.group(group)["SuspendedProcesses"])

    assert suspended["ProcessName"] == "Launch"
