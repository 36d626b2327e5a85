"""Changes made behind drover's back."""

import pytest

from harness import GROUP_KINDS, NODE_KINDS, aws, labels_of, size, tags_of, taint, taints_of


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_drift_in_aws_and_on_nodes_is_repaired_in_place(scene, kind):
    group = scene.group(
        kind, scaling=size(1, most=3), labels={"role": "web"}, taints=[taint("role", "web")], tags={"team": "web"}
    )
    status = group.wait_ready()
    [node], instances = group.nodes(), group.instance_ids()
    role = {"RoleName": status["roleARN"].rpartition("/")[2]}
    policy = "arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy"

    if kind == "NodeGroup":
        aws("eks").tag_resource(resourceArn=status["arn"], tags={"team": "other"})
        aws("eks").update_nodegroup_config(
            clusterName="demo", nodegroupName=status["awsName"], scalingConfig={"maxSize": 9}
        )
    else:
        tag = {"ResourceId": status["awsName"], "ResourceType": "auto-scaling-group", "Key": "team"}
        aws("autoscaling").create_or_update_tags(Tags=[{**tag, "Value": "other", "PropagateAtLaunch": True}])
        aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName=status["awsName"], MaxSize=9)
    aws("ec2").delete_tags(Resources=list(instances), Tags=[{"Key": "team"}])
    aws("iam").detach_role_policy(**role, PolicyArn=policy)
    stripped = {"metadata": {"labels": {"role": "other"}}, "spec": {"taints": None}}
    scene.cluster.kube.patch("Node", node["metadata"]["name"], body=stripped)

    def maximum():
        described = group.describe()
        return described["scalingConfig"]["maxSize"] if kind == "NodeGroup" else described["MaxSize"]

    group.until("the group's tag", lambda: tags_of(group.describe())["team"] == "web")
    group.until("the maximum", lambda: maximum() == 3)
    group.until("the instance's tag", lambda: group.instances()[0]["tags"].get("team") == "web")
    group.until("the policy", lambda: policy in str(aws("iam").list_attached_role_policies(**role)))
    group.until("the label", lambda: labels_of(group.nodes()[0])["role"] == "web")
    group.until("the taint", lambda: taints_of(group.nodes()[0]) == {"role=web:NoSchedule"})
    group.wait_ready()
    assert group.instance_ids() == instances


@pytest.mark.parametrize("kind", GROUP_KINDS)
def test_a_group_deleted_in_aws_comes_back(scene, kind):
    scene.borrow_cluster()
    group = scene.group(kind)
    name = group.wait_ready()["awsName"]
    instances, cluster = group.instance_ids(), scene.cluster.eks_name
    creation = {
        "NodeGroup": "CreateNodegroup",
        "SelfManagedNodeGroup": "CreateAutoScalingGroup",
        "FargateProfile": "CreateFargateProfile",
    }[kind]

    if kind == "NodeGroup":
        aws("eks").delete_nodegroup(clusterName=cluster, nodegroupName=name)
    elif kind == "SelfManagedNodeGroup":
        aws("autoscaling").delete_auto_scaling_group(AutoScalingGroupName=name, ForceDelete=True)
    else:
        aws("eks").delete_fargate_profile(clusterName=cluster, fargateProfileName=name)

    def creations():
        return [each for each in group.writes() if each["action"] == creation and not each["error"]]

    group.until("a second creation", lambda: len(creations()) == 2)
    if kind == "FargateProfile":
        group.until("an active profile", lambda: group.wait_ready() and group.describe()["status"] == "ACTIVE")
        scene.workload(group, replicas=1)
    else:
        group.wait_nodes(1)
        group.wait_ready()
        assert not instances & group.instance_ids()


def test_a_lost_mapping_is_put_back(scene):
    cluster = scene.borrow_cluster(auth_mode="CONFIG_MAP")
    group = scene.group("SelfManagedNodeGroup")
    role, instances = group.wait_ready()["roleARN"], group.instance_ids()

    cluster.kube.patch("ConfigMap", "aws-auth", "kube-system", body={"data": {"mapRoles": "[]\n"}})

    group.until("its mapping", lambda: cluster.role_entries(role))
    group.wait_nodes(1)
    assert group.instance_ids() == instances
