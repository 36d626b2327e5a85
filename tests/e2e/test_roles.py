"""Node roles, and their entries in aws-auth."""

import pytest

from harness import GROUP_KINDS, NODE_KINDS, aws

OTHERS = """\
# Ask before you edit.
- rolearn: arn:aws:iam::123456789012:role/platform-admins
  username: admin:{{SessionName}}  # for the audit log
  groups: [system:masters]
"""
USERS = "- {userarn: 'arn:aws:iam::123456789012:user/break-glass', username: break-glass}\n"


def cluster_with_only_aws_auth(scene):
    cluster = scene.borrow_cluster(auth_mode="CONFIG_MAP")
    metadata = {"name": "aws-auth", "namespace": "kube-system"}
    cluster.kube.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"mapRoles": OTHERS, "mapUsers": USERS}})
    return cluster


def policies(role_arn):
    attached = aws("iam").list_attached_role_policies(RoleName=role_arn.rpartition("/")[2])["AttachedPolicies"]
    return {each["PolicyName"] for each in attached}


def test_each_kind_gets_a_role_that_is_mapped_once_and_leaves_no_trace(scene):
    cluster = cluster_with_only_aws_auth(scene)
    groups = [scene.group(kind, kind.lower()) for kind in GROUP_KINDS]
    roles = [group.wait_ready()["roleARN"] for group in groups]

    assert len(set(roles)) == 3
    for group, role in zip(groups, roles, strict=True):
        [entry] = cluster.role_entries(role)
        assert {"system:bootstrappers", "system:nodes"} <= set(entry["groups"])
        if group.kind == "FargateProfile":
            assert entry["username"] == "system:node:{{SessionName}}"
            assert policies(role) == {"AmazonEKSFargatePodExecutionRolePolicy"}
        else:
            assert entry["username"] == "system:node:{{EC2PrivateDNSName}}"
            assert {"AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy"} <= policies(role)
    assert OTHERS in cluster.aws_auth()["data"]["mapRoles"]

    for group in groups:
        group.delete(wait=False)
    for group in groups:
        group.wait_gone()
    assert cluster.aws_auth()["data"] == {"mapRoles": OTHERS, "mapUsers": USERS}


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_the_role_is_mapped_before_any_instance_starts(scene, kind):
    cluster = cluster_with_only_aws_auth(scene)
    held = scene.fault("CreateNodegroup" if kind == "NodeGroup" else "CreateAutoScalingGroup", "hang")
    group = scene.group(kind)
    group.until("a request for capacity", lambda: scene.fault_hits(held))

    [role] = group.resources()["roles"]
    assert len(cluster.role_entries(role["id"])) == 1
    assert group.instances() == []
    scene.clear_fault(held)
    group.wait_ready()


def test_a_given_role_stays_mapped_until_its_last_user_is_gone(scene):
    cluster = cluster_with_only_aws_auth(scene)
    first, last = (
        scene.group("SelfManagedNodeGroup", name, iam={"roleARN": cluster.node_role}) for name in ("first", "last")
    )
    assert first.wait_ready()["roleARN"] == last.wait_ready()["roleARN"] == cluster.node_role
    assert "roles" not in scene.inventory()

    first.delete()
    assert len(cluster.role_entries(cluster.node_role)) == 1
    last.delete()
    assert cluster.aws_auth()["data"] == {"mapRoles": OTHERS, "mapUsers": USERS}
    assert "AmazonEKSWorkerNodePolicy" in policies(cluster.node_role)
