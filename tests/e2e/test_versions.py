"""Kubernetes versions, releases and launch template versions: what rolls, and what must not."""

import base64
import time

import pytest

from harness import NODE_KINDS, aws, holds_for, operator, sandbox, size
from harness.changes import done, new_ami, running, upgrade

MANAGED, SELF_MANAGED = NODE_KINDS
slow = pytest.mark.slow


def own_template(scene, **data):
    name = scene.name("own")
    aws("ec2").create_launch_template(LaunchTemplateName=name, LaunchTemplateData={"KeyName": "demo", **data})
    return name


def add_version(name, **data):
    aws("ec2").create_launch_template_version(LaunchTemplateName=name, SourceVersion="1", LaunchTemplateData=data)


def assert_rests(group):
    since = time.time()
    holds_for("nothing is written", lambda: not group.writes(since))


def test_replacing_a_lagging_group_never_upgrades_it_unasked(scene):
    scene.new_cluster({"version": "1.33"})
    scene.behave(createsOlderVersions=False)
    free, pinned = scene.group(MANAGED, "free"), scene.group(MANAGED, "pinned", kubernetesVersion="1.33")
    for group in (free, pinned):
        group.wait_ready()
    upgrade(scene, "1.34")
    instances = [group.instance_ids() for group in (free, pinned)]

    for group in (free, pinned):
        group.patch(instanceTypes=["m5.large"])
    assert "upgrades the nodes" in free.wait_reason("AwaitingApproval")
    assert {"field": "kubernetesVersion", "from": "1.33", "to": "1.34"} in [
        {key: step.get(key) for key in ("field", "from", "to")} for step in free.status["plan"]["steps"]
    ]
    assert "kubernetesVersion" in pinned.wait_reason("VersionUnavailable")
    assert done(free, "DeleteNodegroup") == done(pinned, "DeleteNodegroup") == []
    assert [group.instance_ids() for group in (free, pinned)] == instances

    # What EKS can roll keeps the version, which it would raise if the call left it out.
    pinned.patch(instanceTypes=None, kubernetesVersion=None, diskSize=30)
    free.approve()
    assert pinned.wait_ready()["kubernetesVersion"] == "1.33"
    assert free.wait_ready()["kubernetesVersion"] == "1.34"


@pytest.mark.parametrize("kind", [MANAGED, pytest.param(SELF_MANAGED, marks=slow)])
def test_version_skew_is_checked_before_anything_is_written(scene, kind):
    group = scene.group(kind)
    group.wait_ready()
    since = time.time()

    group.patch(kubernetesVersion="1.35")

    assert "ahead of the control plane" in group.wait_reason("VersionSkew")
    assert group.writes(since) == []


@slow
def test_a_newer_image_is_shown_and_rolls_only_the_groups_that_follow_it(scene):
    """Reported: a newer recommended image appears while the spec is unchanged."""
    scene.new_cluster({"region": "eu-north-1"}, disruption={"maxGroups": 2})
    pinned = [scene.group(kind, f"pinned-{kind.lower()}") for kind in NODE_KINDS]
    following = [scene.group(kind, f"following-{kind.lower()}", autoUpdate="AMI") for kind in NODE_KINDS]
    for group in (*pinned, *following):
        group.wait_ready()
    since = time.time()

    newer = sandbox("POST", "/amis/release", region="eu-north-1", kubernetesVersion="1.34")

    for group in following:
        group.until("the new image", lambda group=group: running(group, "image") == [newer["imageId"]])
        assert group.wait_ready()["releaseVersion"] == newer["releaseVersion"]
    for group in pinned:
        group.wait("to show it", lambda item: item["status"].get("availableRelease") == newer["releaseVersion"])
        assert group.writes(since) == []


@slow
def test_a_template_named_by_name_moves_to_its_next_version_in_one_update(scene):
    """Reported: EKS echoes both id and name; and `$Latest` names the version that EKS reports."""
    name = own_template(scene)
    group = scene.group(MANAGED, launchTemplate={"name": name, "version": 1})
    group.wait_ready()
    add_version(name, Monitoring={"Enabled": True})

    group.patch(launchTemplate={"version": 2})
    assert group.wait_ready()["launchTemplate"]["version"] == 2
    group.patch(launchTemplate={"version": "$Latest"})
    group.wait_ready()

    assert_rests(group)
    [update] = done(group, "UpdateNodegroupVersion")
    assert len(update["launchTemplate"].keys() & {"id", "name"}) == 1


@slow
@pytest.mark.parametrize("kind", ["NodeGroup", pytest.param("SelfManagedNodeGroup", marks=pytest.mark.slow)])
def test_default_follows_the_templates_default_version_and_then_rests(scene, kind):
    """Reported: the spec says `$Default`."""
    donor = scene.group(SELF_MANAGED, "donor")
    role = donor.wait_ready()["roleARN"]
    keys = ["ImageId", "UserData"]
    if kind == SELF_MANAGED:
        keys += ["IamInstanceProfile", "SecurityGroupIds", "NetworkInterfaces"]
    name = own_template(scene, **{key: value for key, value in donor.template_data().items() if key in keys})
    add_version(name, ImageId=(image := new_ami()))
    group = scene.group(kind, launchTemplate={"name": name, "version": "$Default"}, iam={"roleARN": role})
    assert group.wait_ready()["launchTemplate"]["version"] == 1

    aws("ec2").modify_launch_template(LaunchTemplateName=name, DefaultVersion="2")

    group.until("the new image", lambda: running(group, "image") == [image])
    assert group.wait_ready()["launchTemplate"]["version"] == 2
    assert_rests(group)
    sent = [update.keys() & {"version", "releaseVersion"} for update in done(group, "UpdateNodegroupVersion")]
    assert sent == [set()] * (kind == MANAGED)
    group.delete()


def test_a_custom_image_rolls_once_with_no_version_in_the_call_or_the_spec(scene):
    """Reported: a custom-image group moves to a template version with a newer image."""
    group = scene.group(MANAGED, amiID=new_ami(kubernetesVersion="1.33"))
    group.wait_ready()
    assert group.status["kubernetesVersion"] == "1.33"

    applied = group.patch(amiID=new_ami())
    status = group.wait_ready()
    assert (status["kubernetesVersion"], status["amiID"]) == ("1.34", applied["spec"]["amiID"])

    assert_rests(group)
    [update] = done(group, "UpdateNodegroupVersion")
    assert not update.keys() & {"version", "releaseVersion"}
    assert group.get()["spec"] == applied["spec"]


@slow
def test_a_disk_size_under_eks_own_template_is_a_replacement_that_names_the_field(scene):
    """Reported: from 20 to 80."""
    group = scene.group(MANAGED, launchTemplate={"source": "EKS"}, diskSize=20)
    name = group.wait_ready()["awsName"]

    group.patch(diskSize=80)
    plan = group.wait("to have a plan", lambda item: "plan" in item["status"])["status"]["plan"]

    found = [(step["field"], step["from"], step["to"], step["disruption"]) for step in plan["steps"]]
    assert found == [("diskSize", "20", "80", "Replace")]
    assert group.wait_ready()["awsName"] != name
    assert group.describe()["diskSize"] == 80


@slow
def test_an_edit_during_eks_update_waits_for_its_end(scene):
    group = scene.group(MANAGED)
    group.wait_ready()
    group.patch(diskSize=30)
    group.until("EKS's update", lambda: done(group, "UpdateNodegroupVersion"))

    group.patch(diskSize=40, labels={"edited": "yes"})
    group.wait_ready()

    assert group.template_data()["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] == 40
    assert len(done(group, "UpdateNodegroupVersion")) == 2
    assert [call for call in group.writes() if call["error"] == "ResourceInUseException"] == []


@pytest.mark.exclusive
def test_a_call_that_keeps_failing_and_a_restart_leave_one_template_with_one_version(scene):
    """Reported: template creation succeeds, and the next call fails again and again."""
    calls = dict(zip(NODE_KINDS, ("CreateNodegroup", "CreateAutoScalingGroup"), strict=True))
    faults = [scene.fault(action, count=-1) for action in calls.values()]
    groups = [scene.group(kind, f"retry-{kind.lower()}") for kind in calls]
    groups[0].until("failures", lambda: min(map(scene.fault_hits, faults)) >= 4)
    operator.start()
    hits = max(map(scene.fault_hits, faults))
    groups[0].until("more failures", lambda: min(map(scene.fault_hits, faults)) > hits)

    for fault in faults:
        scene.clear_fault(fault)
    for group in groups:
        assert group.wait_ready()["launchTemplate"]["version"] == 1
        assert (len(done(group, "CreateLaunchTemplate")), done(group, "CreateLaunchTemplateVersion")) == (1, [])


def test_user_data_that_another_release_formatted_differently_is_no_change(scene):
    """Reported: the operator is upgraded over unchanged specs."""
    group = scene.group(SELF_MANAGED, scaling=size(0, least=0))
    status = group.wait_ready()
    ec2, template = aws("ec2"), {"LaunchTemplateId": status["launchTemplate"]["id"]}
    [first] = ec2.describe_launch_template_versions(**template)["LaunchTemplateVersions"]
    text = base64.b64decode(first["LaunchTemplateData"]["UserData"])
    data = {"UserData": base64.b64encode(text + b"\n\n").decode()}
    ec2.create_launch_template_version(
        **template, SourceVersion="1", VersionDescription=first["VersionDescription"], LaunchTemplateData=data
    )
    policy = group.describe()["MixedInstancesPolicy"]
    policy["LaunchTemplate"]["LaunchTemplateSpecification"] = {**template, "Version": "2"}
    since = time.time()

    aws("autoscaling").update_auto_scaling_group(
        AutoScalingGroupName=status["awsName"], MixedInstancesPolicy=policy, DesiredCapacity=1
    )

    group.wait("to count the node", lambda item: item["status"]["nodes"] == {"desired": 1, "ready": 1, "upToDate": 1})
    assert group.wait_ready()["launchTemplate"]["version"] == 2
    assert group.writes(since) == []
