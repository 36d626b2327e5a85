"""Groups that real OpenTofu made move in, change, and are handed back."""

import pytest
import yaml

from harness import GROUP_KINDS, drover, tags_of
from harness.outsider import TARGET_GROUP, Outsider
from harness.tofu import Tofu

# What names a group or its instances, and so differs between any two.
IDENTITY = {
    *("nodegroupName", "nodegroupArn", "createdAt", "modifiedAt", "resources", "ResponseMetadata"),
    *("AutoScalingGroupName", "AutoScalingGroupARN", "CreatedTime", "Instances"),
    *("fargateProfileName", "fargateProfileArn"),
}
SUBNETS = {"NodeGroup": {"subnets"}, "SelfManagedNodeGroup": {"VPCZoneIdentifier", "AvailabilityZones"}}
# They tell Terraform how to behave, so an import cannot read them and a plan sends nothing for them.
LOCAL = {"force_delete", "force_delete_warm_pool", "ignore_failed_scaling_activities", "wait_for_capacity_timeout"}


def settings(group):
    described = group.describe()
    found = {key: value for key, value in described.items() if key not in {*IDENTITY, "tags", "Tags"}}
    own = ("drover.dev/", "k8s.io/cluster-autoscaler/")
    found["tags"] = {key: value for key, value in tags_of(described).items() if not key.startswith(own)}
    if group.kind == "SelfManagedNodeGroup":
        found["propagated"] = {each["Key"] for each in described["Tags"] if each["PropagateAtLaunch"]}
        reply = group.cluster.aws("autoscaling").describe_lifecycle_hooks(AutoScalingGroupName=group.status["awsName"])
        found["hooks"] = [each | {"AutoScalingGroupName": ""} for each in reply["LifecycleHooks"]]
    return found


def import_ids(resources, names):
    def of(address, values):
        match address.partition(".")[0]:
            case "aws_iam_role_policy_attachment":
                return f"{values['role']}/{values['policy_arn']}"
            case "aws_eks_node_group":
                return f"{values['cluster_name']}:{names['NodeGroup']}"
            case "aws_eks_fargate_profile":
                return f"{values['cluster_name']}:{names['FargateProfile']}"
            case "aws_autoscaling_group":
                return names["SelfManagedNodeGroup"]
            case "aws_autoscaling_lifecycle_hook":
                return f"{names['SelfManagedNodeGroup']}/{values['name']}"
        return values["id"]

    return {address: of(address, values) for address, values in resources.items()}


@pytest.mark.slow
def test_groups_move_in_from_opentofu_and_back(scene, tmp_path):
    outsider, tofu = Outsider(scene), Tofu(tmp_path)
    names = {kind: scene.name(kind.lower()) for kind in GROUP_KINDS}
    given = {
        "id": scene.id,
        "cluster": scene.cluster.eks_name,
        "names": names,
        "subnets": outsider.subnets,
        "image": outsider.image(),
        "security_group": scene.cluster.describe()["resourcesVpcConfig"]["clusterSecurityGroupId"],
        "user_data": outsider.node_config(names["SelfManagedNodeGroup"]),
        "target_group": TARGET_GROUP,
        "tags": {"team": "data"},
    }
    tofu.declare(given)
    tofu.run("apply", "-auto-approve")
    outsider.wait(names["NodeGroup"], names["SelfManagedNodeGroup"])
    assert tofu.plan() == {}
    resources = tofu.resources()

    script = tmp_path / "forget.sh"
    done = drover("import", "terraform", tmp_path / "terraform.tfstate", "--state-rm", script)
    assert done.stderr == ""
    manifests = [each for each in yaml.safe_load_all(done.stdout) if each["kind"] in GROUP_KINDS]
    groups = [scene.apply(each | {"spec": each["spec"] | {"cluster": scene.cluster.name}}) for each in manifests]
    assert {group.kind: group.wait_ready()["awsName"] for group in groups} == names
    assert tofu.plan() == {}

    tofu.run_script(script)
    tofu.remove_groups()
    assert (tofu.resources(), tofu.plan()) == ({}, {})

    tags, subnets = {"team": "web"}, outsider.subnets[:2]
    for group in groups:
        group.patch(tags=tags)
    for group in groups:
        assert group.wait_ready()["awsName"] == names[group.kind]
    before = [settings(group) for group in groups]
    for group in groups:
        group.patch(subnetIDs=subnets)
    for group, old in zip(groups, before, strict=True):
        assert group.wait_ready()["awsName"] != names[group.kind]
        new = settings(group)
        assert new["tags"]["team"] == "web"
        differences = {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}
        assert differences.keys() == SUBNETS.get(group.kind, {"subnets"}), differences
    assert tofu.plan() == {}

    names = {group.kind: group.status["awsName"] for group in groups}
    for group in groups:
        group.delete()
    tofu.declare(given | {"names": names, "subnets": subnets, "tags": tags}, import_ids(resources, names))
    changes = {address: changed - LOCAL for address, changed in tofu.plan().items() if changed - LOCAL}
    # The successor has the Cluster Autoscaler's tags, which this configuration never had.
    assert changes == {"aws_autoscaling_group.this": {"tag"}}
