"""Launch templates from three sources, and the settings that pass through to AWS."""

import base64
import time

import pytest

from harness import NODE_KINDS, aws, holds_for, sandbox, size, tags_of
from harness.changes import DRAIN_HOOK


def encoded(script):
    return base64.b64encode(script.encode()).decode()


def own_template(scene, stem, **data):
    made = aws("ec2").create_launch_template(LaunchTemplateName=scene.name(stem), LaunchTemplateData=data)
    return made["LaunchTemplate"]["LaunchTemplateId"]


def add_version(template, **data):
    aws("ec2").create_launch_template_version(LaunchTemplateId=template, SourceVersion="1", LaunchTemplateData=data)


def versions(template):
    found = aws("ec2").describe_launch_template_versions(LaunchTemplateId=template)["LaunchTemplateVersions"]
    return {each["VersionNumber"] for each in found}


def params(group, action):
    made = (call["params"] for call in group.writes() if call["action"] == action and not call["error"])
    # Groups that share a template share its calls too.
    return [each for each in made if group.name in str(each)]


def assert_at_rest(scene):
    began = time.time()
    holds_for("nothing is written to AWS", lambda: not (made := scene.writes(began)) or pytest.fail(str(made)))


def test_eks_own_template_takes_the_disk_and_the_key_from_the_group(scene):
    group = scene.group("NodeGroup", launchTemplate={"source": "EKS"}, diskSize=50, keyName="demo")
    group.wait_ready()

    [created] = params(group, "CreateNodegroup")
    assert (created["diskSize"], created["remoteAccess"]["ec2SshKey"]) == (50, "demo")
    assert "launchTemplate" not in created
    assert params(group, "CreateLaunchTemplate") == []
    assert [volume["VolumeSize"] for volume in group.instances()[0]["volumes"]] == [50]


def test_a_users_template_is_followed_by_number_latest_or_default(scene):
    template = own_template(scene, "own", InstanceType="c5.large")
    add_version(template, InstanceType="c5.xlarge")
    by_name = {"source": "Existing", "name": scene.name("own")}
    number = scene.group("NodeGroup", "number", launchTemplate={**by_name, "version": 1})
    latest = scene.group("NodeGroup", "latest", launchTemplate={"id": template, "version": "$Latest"})
    default = scene.group("NodeGroup", "default", launchTemplate={**by_name, "version": "$Default"})

    def types():
        return [[each["type"] for each in group.instances()] for group in (number, latest, default)]

    for group in (number, latest, default):
        group.wait_ready()
        [created] = params(group, "CreateNodegroup")
        assert not created.keys() & {"instanceTypes", "diskSize", "remoteAccess"}
    assert types() == [["c5.large"], ["c5.xlarge"], ["c5.large"]]

    aws("ec2").modify_launch_template(LaunchTemplateId=template, DefaultVersion="2")
    number.patch(launchTemplate={"version": 2})
    for group in (number, default):
        group.wait("to run version 2", lambda item: item["status"]["launchTemplate"]["version"] == 2)
        group.wait_ready()
        # Reported: EKS echoes both the id and the name, and takes only one.
        [update] = params(group, "UpdateNodegroupVersion")
        assert len(update["launchTemplate"].keys() & {"id", "name"}) == 1
    assert types() == [["c5.xlarge"]] * 3
    # Reported: $Latest and $Default were written again on every pass.
    assert_at_rest(scene)
    assert params(latest, "UpdateNodegroupVersion") == []


def test_a_users_template_that_joins_twice_or_never_is_reported_before_anything_is_created(scene):
    image = sandbox("POST", "/amis", os="AL2", kubernetesVersion="1.32")["imageId"]
    join = "/etc/eks/bootstrap.sh demo\n"
    mime = 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="b"\n\n--b\nContent-Type: text/x-shellscript\n\n'
    cases = [
        ("NodeGroup", "beside-eks", {"UserData": encoded(f"{mime}#!/bin/bash\n{join}\n--b--\n")}),
        ("NodeGroup", "silent", {"ImageId": image}),
        ("SelfManagedNodeGroup", "twice", {"ImageId": image, "UserData": encoded(f"#!/bin/bash\n{join}{join}")}),
        ("SelfManagedNodeGroup", "never", {"ImageId": image, "UserData": encoded("#!/bin/bash\necho hello\n")}),
    ]
    profile = {"IamInstanceProfile": {"Name": "demo-node"}}
    groups = []
    for kind, name, data in cases:
        template = own_template(scene, name, **data, **(profile if kind == "SelfManagedNodeGroup" else {}))
        groups.append(scene.group(kind, name, launchTemplate={"id": template}))

    for group in groups:
        message = group.wait_reason("InvalidSpec")
        assert message.startswith("launchTemplate: "), message
        assert "user data" in message
    assert scene.writes() == []


def test_a_self_managed_group_runs_a_users_template_as_it_is(scene):
    image = sandbox("POST", "/amis", os="AL2", kubernetesVersion="1.32")["imageId"]
    template = own_template(
        scene,
        "own",
        ImageId=image,
        InstanceType="c5.large",
        IamInstanceProfile={"Name": "demo-node"},
        SecurityGroupIds=[scene.cluster.describe()["resourcesVpcConfig"]["clusterSecurityGroupId"]],
        UserData=encoded("#!/bin/bash\n/etc/eks/bootstrap.sh demo\n"),
    )
    group = scene.group("SelfManagedNodeGroup", launchTemplate={"id": template})
    group.wait_ready()

    [instance] = group.instances()
    assert (instance["templateId"], instance["image"], instance["type"]) == (template, image, "c5.large")
    assert instance["roleArn"] == scene.cluster.node_role
    assert versions(template) == {1}


def test_old_versions_are_pruned_but_never_one_that_an_instance_runs(scene):
    group = scene.group("SelfManagedNodeGroup")
    template = group.wait_ready()["launchTemplate"]["id"]

    for number in range(2, 7):
        group.patch(labels={"edit": str(number)})
        assert group.wait_ready()["launchTemplate"]["version"] == number

    group.until("the oldest unused versions to go", lambda: versions(template) == {1, 4, 5, 6})
    assert [int(each["templateVersion"]) for each in group.instances()] == [1]


def holds(whole, part):
    """Whether AWS's description has everything in a piece of a spec, whose keys differ only in case."""
    if isinstance(part, dict):
        whole = {key.lower(): value for key, value in whole.items()}
        return all(key.lower() in whole and holds(whole[key.lower()], value) for key, value in part.items())
    if isinstance(part, list):
        return all(any(holds(each, wanted) for each in whole) for wanted in part)
    return whole == part


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_ec2_settings_reach_the_template_and_cause_no_further_write(scene, kind):
    key = "arn:aws:kms:us-east-1:123456789012:key/11111111-2222-3333-4444-555555555555"
    licence = "arn:aws:license-manager:us-east-1:123456789012:license-configuration:lic-0123"
    data_disk = {"volumeSize": 100, "volumeType": "gp3", "iops": 4000, "throughput": 200, "encrypted": True}
    ec2 = {
        "blockDeviceMappings": [
            {"deviceName": "/dev/xvdf", "ebs": {**data_disk, "kmsKeyID": key, "deleteOnTermination": True}},
            {"deviceName": "/dev/sdb", "virtualName": "ephemeral0"},
        ],
        "metadataOptions": {"httpPutResponseHopLimit": 2, "httpProtocolIPv6": "enabled"},
        "networkInterfaces": [{"deviceIndex": 0, "description": "first"}, {"deviceIndex": 1, "interfaceType": "efa"}],
        "placement": {"tenancy": "dedicated", "groupName": "racks", "partitionNumber": 2},
        "capacityReservationSpecification": {"capacityReservationTarget": {"capacityReservationID": "cr-0123456789"}},
        "cpuOptions": {"coreCount": 2, "threadsPerCore": 1},
        "creditSpecification": {"cpuCredits": "unlimited"},
        "enclaveOptions": {"enabled": False},
        "licenseSpecifications": [{"licenseConfigurationARN": licence}],
        "maintenanceOptions": {"autoRecovery": "disabled"},
        "privateDNSNameOptions": {"hostnameType": "ip-name", "enableResourceNameDNSARecord": True},
        "ebsOptimized": True,
        "disableAPITermination": True,
    }
    if kind == "SelfManagedNodeGroup":
        ec2["instanceInitiatedShutdownBehavior"] = "terminate"
    group = scene.group(kind, instanceTypes=["t3.xlarge"], ec2=ec2)
    group.wait_ready()

    data = group.template_data()
    assert [field for field, value in ec2.items() if not holds(data, {field: value})] == [], data
    assert_at_rest(scene)


def test_auto_scaling_settings_are_set_changed_and_taken_back_in_place(scene):
    def target_group(name):
        return f"arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/{name}/0123456789abcdef"

    def settings(number, process, metric, policy):
        return {
            "capacityRebalance": number == 1,
            "maxInstanceLifetime": 86400 * number,
            "defaultInstanceWarmup": 30 * number,
            "healthCheckType": "ELB",
            "healthCheckGracePeriod": 100 * number,
            "newInstancesProtectedFromScaleIn": number == 1,
            "terminationPolicies": [policy, "Default"],
            "targetGroupARNs": [target_group(f"web{number}")],
            "loadBalancerNames": [f"classic{number}"],
            "suspendedProcesses": sorted(["AZRebalance", process]),
            "enabledMetrics": [metric],
            "lifecycleHooks": [
                {"name": f"hook{number}", "transition": "autoscaling:EC2_INSTANCE_TERMINATING", "heartbeatTimeout": 30}
            ],
            "tags": {"only-here": str(number)},
        }

    def live():
        found = group.describe()
        hooks = aws("autoscaling").describe_lifecycle_hooks(AutoScalingGroupName=found["AutoScalingGroupName"])
        hook_fields = {"name": "LifecycleHookName", "transition": "LifecycleTransition"}
        return {field: found.get(field[0].upper() + field[1:]) for field in first} | {
            "suspendedProcesses": sorted(each["ProcessName"] for each in found["SuspendedProcesses"]),
            "enabledMetrics": [each["Metric"] for each in found["EnabledMetrics"]],
            "lifecycleHooks": [
                {field: each[key] for field, key in hook_fields.items()}
                | {"heartbeatTimeout": each["HeartbeatTimeout"]}
                for each in hooks["LifecycleHooks"]
                if each["LifecycleHookName"] != DRAIN_HOOK
            ],
            "tags": {key: value for key, value in tags_of(found).items() if key == "only-here"},
        }

    first = settings(1, "AlarmNotification", "GroupMinSize", "OldestInstance")
    second = settings(2, "ScheduledActions", "GroupMaxSize", "NewestInstance")
    group = scene.group("SelfManagedNodeGroup", autoScalingGroup=first)
    group.wait_ready()
    [instance] = group.instances()
    assert live() == first
    assert "only-here" not in instance["tags"]

    group.patch(autoScalingGroup=second)
    group.wait_ready()
    assert live() == second
    assert_at_rest(scene)

    group.patch(autoScalingGroup=None)
    group.wait_ready()
    assert {field: value for field, value in live().items() if value} == {
        "healthCheckType": "EC2",
        "terminationPolicies": ["Default"],
        "suspendedProcesses": ["AZRebalance"],
    }
    assert_at_rest(scene)
    assert group.instance_ids() == {instance["id"]}


def test_node_repair_is_set_changed_and_switched_off_in_place(scene):
    group = scene.group("NodeGroup", scaling=size(1), nodeRepair={"maxParallelNodesRepairedCount": 2})
    group.wait_ready()
    instances = group.instance_ids()
    assert group.describe()["nodeRepairConfig"] == {"enabled": True, "maxParallelNodesRepairedCount": 2}

    group.patch(nodeRepair={"maxParallelNodesRepairedCount": None, "maxUnhealthyNodeThresholdPercentage": 30})
    group.wait_ready()
    assert group.describe()["nodeRepairConfig"] == {"enabled": True, "maxUnhealthyNodeThresholdPercentage": 30}

    group.patch(nodeRepair=None)
    group.wait_ready()
    assert group.describe()["nodeRepairConfig"] == {"enabled": False}
    assert_at_rest(scene)
    assert len(params(group, "UpdateNodegroupConfig")) == 2
    assert group.instance_ids() == instances
