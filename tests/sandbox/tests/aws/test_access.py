"""Fargate profiles, access entries, and the mappings that EKS makes."""

import pytest

PODS = {"Service": "eks-fargate-pods.amazonaws.com"}


def entries(a):
    return a.eks.list_access_entries(clusterName=a.cluster)["accessEntries"]


def test_fg_1_to_4_profiles_take_turns(a):
    role = a.make_role(PODS)
    a.control("POST", "/timings", fargate=1)
    name = a.create_profile(podExecutionRoleArn=role)
    assert "in status CREATING" in a.refusal(a.create_profile, podExecutionRoleArn=role)
    a.wait(lambda: name in a.profiles_in_use())
    assert a.kubernetes.mapped[role] == "fargate"
    assert "already exists" in a.refusal(a.create_profile, fargateProfileName=name)
    a.eks.delete_fargate_profile(clusterName=a.cluster, fargateProfileName=name)
    a.wait(lambda: name not in a.profiles_in_use())
    assert "in status DELETING" in a.refusal(a.create_profile, podExecutionRoleArn=role)
    a.wait(lambda: not a.eks.list_fargate_profiles(clusterName=a.cluster)["fargateProfileNames"])
    assert role not in a.kubernetes.mapped


def test_auth_10_an_entry_keeps_the_id_of_the_role_that_it_was_made_for(a):
    arn = a.make_role(policies=())
    name = arn.rpartition("/")[2]
    a.eks.create_access_entry(clusterName=a.cluster, principalArn=arn, type="EC2_LINUX")
    (entry,) = a.wait(lambda: [e for e in a.kubernetes.clusters[a.arn].access_entries if e.principal_arn == arn])
    assert entry.principal_id == a.iam.get_role(RoleName=name)["Role"]["RoleId"]
    a.iam.delete_role(RoleName=name)
    a.make_role(RoleName=name)
    assert entry.principal_id != a.iam.get_role(RoleName=name)["Role"]["RoleId"]


def test_auth_11_the_mode_moves_one_way(new_account):
    a = new_account(authMode="CONFIG_MAP")
    assert "authentication mode must be" in a.refusal(a.eks.list_access_entries, clusterName=a.cluster)
    a.active_nodegroup(0)
    a.eks.update_cluster_config(name=a.cluster, accessConfig={"authenticationMode": "API_AND_CONFIG_MAP"})
    a.wait(lambda: a.kubernetes.clusters[a.arn].access_entries)
    back = {"authenticationMode": "CONFIG_MAP"}
    assert "Unsupported" in a.refusal(a.eks.update_cluster_config, name=a.cluster, accessConfig=back)


def test_fg_6_and_iam_3_and_4_a_profile_needs_a_slot_and_a_role_of_its_own(new_account):
    a = new_account()

    def role_for(cluster):
        source = f"arn:aws:eks:us-east-1:123456789012:fargateprofile/{cluster}/*"
        return a.make_role(
            {"Service": [PODS["Service"], "ec2.amazonaws.com"]}, {"ArnLikeIfExists": {"aws:SourceArn": source}}
        )

    assert "Misconfigured" in a.refusal(a.create_profile, podExecutionRoleArn=role_for("other"))
    of_nodes, of_pods = role_for(a.cluster), role_for(a.cluster)
    a.create_nodegroup(0, nodeRole=of_nodes)
    assert "in use by a node group" in a.refusal(a.create_profile, podExecutionRoleArn=of_nodes)
    a.create_profile(podExecutionRoleArn=of_pods)
    assert "in use by a Fargate profile" in a.refusal(a.create_nodegroup, nodeRole=of_pods)
    a.wait(a.profiles_in_use)
    a.control("POST", "/quotas", name="fargateProfiles", value=1, cluster=a.cluster)
    assert "ResourceLimitExceededException" in a.refusal(a.create_profile)


@pytest.mark.parametrize("kept", [False, True])
def test_auth_9_the_entry_that_eks_made_may_outlive_its_group(a, kept):
    role = a.make_role()
    a.control("POST", "/behaviour", keepAccessEntries=kept)
    name = a.active_nodegroup(0, nodeRole=role)
    assert role in entries(a)
    a.delete_nodegroup(name)
    assert (role in entries(a)) == kept


def test_auth_9_eks_leaves_the_users_entry(a):
    role = a.make_role()
    a.eks.create_access_entry(clusterName=a.cluster, principalArn=role, type="EC2_LINUX")
    a.delete_nodegroup(a.active_nodegroup(0, nodeRole=role))
    assert role in entries(a)


def test_auth_5_eks_maps_windows_only_if_it_chose_the_image(a):
    stock, custom = a.make_role(), a.make_role()
    template = a.template(ImageId=a.control("POST", "/amis", os="Windows")["imageId"])
    a.active_nodegroup(0, nodeRole=stock, amiType="WINDOWS_CORE_2022_x86_64")
    a.active_nodegroup(0, nodeRole=custom, launchTemplate={"id": template})
    assert (a.kubernetes.mapped[stock], a.kubernetes.mapped[custom]) == ("windows", "linux")


def test_auth_11_in_api_mode_eks_does_not_write_aws_auth(new_account):
    a = new_account(authMode="API")
    a.active_nodegroup(0)
    assert entries(a) == [a.role]
    assert a.role not in a.kubernetes.mapped
