"""How to find, and how to remove, each kind of thing that a run makes or has drover make."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from conformance import aws_auth
from conformance.account import Account
from conformance.aws import Json, refusal
from conformance.kube import RBAC
from conformance.names import TAG
from conformance.waiting import Failure

Found = dict[str, str]
"""From the name or id of each resource to the part of the run that it belongs to."""

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/drover-lease/leases"
_NOT_TERMINATED = ["pending", "running", "shutting-down", "stopping", "stopped"]


class CannotDelete(Failure):
    """EKS has tried, and failed."""


@dataclass(frozen=True)
class Kind:
    name: str
    find: Callable[[Account], Found]
    remove: Callable[[Account, str], object]
    """It is called again and again until the resource is no longer found."""


def _ours(account: Account, names: list[str]) -> Found:
    return {name: part for name in names if (part := account.run.part_of(name))}


def _find_in_eks(operation: str, path: str, account: Account) -> Found:
    return _ours(account, account.aws.every("eks", operation, path, clusterName=account.cluster_name))


def _delete_in_eks(described: Json, delete: Callable[[], object]) -> None:
    """EKS deletes neither a group that it is updating (EKS-8) nor two profiles at once (FG-1)."""
    if described["status"] != "DELETING":
        refusal(delete, "ResourceInUseException")
    if described["status"] == "DELETE_FAILED":
        raise CannotDelete(f"DELETE_FAILED: {described.get('health', {}).get('issues')}")


def _remove_nodegroup(account: Account, name: str) -> None:
    eks, named = account.aws["eks"], {"clusterName": account.cluster_name, "nodegroupName": name}
    _delete_in_eks(eks.describe_nodegroup(**named)["nodegroup"], lambda: eks.delete_nodegroup(**named))


def _remove_fargate_profile(account: Account, name: str) -> None:
    eks, named = account.aws["eks"], {"clusterName": account.cluster_name, "fargateProfileName": name}
    _delete_in_eks(eks.describe_fargate_profile(**named)["fargateProfile"], lambda: eks.delete_fargate_profile(**named))


def _find_scaling_groups(of_eks: bool, account: Account) -> Found:
    path = "AutoScalingGroups[].AutoScalingGroupName"
    names = account.aws.every("autoscaling", "describe_auto_scaling_groups", path)
    return _ours(account, [name for name in names if name.startswith("eks-") == of_eks])


def _remove_scaling_group(account: Account, name: str) -> None:
    scaling = account.aws["autoscaling"]
    for group in scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]:
        if not group.get("Status"):
            scaling.delete_auto_scaling_group(AutoScalingGroupName=name, ForceDelete=True)


def _by_tags(account: Account, items: list[Json], key: str) -> Found:
    """What is launched for a group has its name in some tag."""
    found = {}
    for item in items:
        parts = (account.run.part_of(tag["Value"]) for tag in item.get("Tags", []))
        found[item[key]] = next(filter(None, parts), "")
    return found


def _tagged(account: Account) -> Json:
    return {"Name": f"tag:{TAG}", "Values": [account.run.name]}


def _find_instances(account: Account) -> Found:
    filters = [_tagged(account), {"Name": "instance-state-name", "Values": _NOT_TERMINATED}]
    instances = account.aws.every("ec2", "describe_instances", "Reservations[].Instances[]", Filters=filters)
    return _by_tags(account, instances, "InstanceId")


def _find_volumes(account: Account) -> Found:
    volumes = account.aws.every("ec2", "describe_volumes", "Volumes[]", Filters=[_tagged(account)])
    return _by_tags(account, [volume for volume in volumes if volume["State"] != "deleted"], "VolumeId")


def _remove_volume(account: Account, volume: str) -> None:
    """One that is attached goes with its instance."""
    if account.aws["ec2"].describe_volumes(VolumeIds=[volume])["Volumes"][0]["State"] == "available":
        account.aws["ec2"].delete_volume(VolumeId=volume)


def _find_templates(account: Account) -> Found:
    def having(field: str) -> list[Json]:
        filters = [{"Name": field, "Values": [account.run.named("*")]}]
        return account.aws.every("ec2", "describe_launch_templates", "LaunchTemplates[]", Filters=filters)

    named = _ours(account, [template["LaunchTemplateName"] for template in having("launch-template-name")])
    return _by_tags(account, having("tag:eks:nodegroup-name"), "LaunchTemplateName") | named


def _find_entries(account: Account) -> Found:
    return {} if account.auth_mode == "CONFIG_MAP" else _find_in_eks("list_access_entries", "accessEntries[]", account)


def _find_instance_profiles(account: Account) -> Found:
    """The profile that EKS makes for a managed group is known only by its role (IAM-5)."""
    found = {}
    for profile in account.aws.every("iam", "list_instance_profiles", "InstanceProfiles[]"):
        name = profile["InstanceProfileName"]
        roles = [role["RoleName"] for role in profile["Roles"] if name.startswith("eks-")]
        if parts := _ours(account, [name, *roles]):
            found[name] = next(iter(parts.values()))
    return found


def _remove_instance_profile(account: Account, name: str) -> None:
    iam = account.aws["iam"]
    for role in iam.get_instance_profile(InstanceProfileName=name)["InstanceProfile"]["Roles"]:
        iam.remove_role_from_instance_profile(InstanceProfileName=name, RoleName=role["RoleName"])
    iam.delete_instance_profile(InstanceProfileName=name)


def _remove_role(account: Account, name: str) -> None:
    """IAM-8."""
    aws = account.aws
    for arn in aws.every("iam", "list_attached_role_policies", "AttachedPolicies[].PolicyArn", RoleName=name):
        aws["iam"].detach_role_policy(RoleName=name, PolicyArn=arn)
    for policy in aws.every("iam", "list_role_policies", "PolicyNames[]", RoleName=name):
        aws["iam"].delete_role_policy(RoleName=name, PolicyName=policy)
    aws["iam"].delete_role(RoleName=name)


def _in_cluster(kind: str, path: str) -> Kind:
    def find(account: Account) -> Found:
        items = account.kube.items(f"{path}?labelSelector={TAG}%3D{account.run.name}")
        return _ours(account, [item["metadata"]["name"] for item in items])

    return Kind(kind, find, lambda account, name: account.kube.call("DELETE", f"{path}/{name}"))


def _find_lease(account: Account) -> Found:
    """The run's drover names it after its owner id."""
    return {account.run.name: "lease"} if account.kube.find(f"{_LEASES}/{account.run.name}") else {}


GROUPS = (
    Kind("managed node group", partial(_find_in_eks, "list_nodegroups", "nodegroups[]"), _remove_nodegroup),
    Kind(
        "Fargate profile",
        partial(_find_in_eks, "list_fargate_profiles", "fargateProfileNames[]"),
        _remove_fargate_profile,
    ),
    Kind("Auto Scaling group", partial(_find_scaling_groups, False), _remove_scaling_group),
)
IN_CLUSTER = (
    _in_cluster("namespace", "/api/v1/namespaces"),
    _in_cluster("ClusterRoleBinding", f"{RBAC}/clusterrolebindings"),
    _in_cluster("ClusterRole", f"{RBAC}/clusterroles"),
    _in_cluster("RoleBinding", f"{RBAC}/namespaces/kube-system/rolebindings"),
    _in_cluster("Role", f"{RBAC}/namespaces/kube-system/roles"),
    _in_cluster("RoleBinding", f"{RBAC}/namespaces/drover-lease/rolebindings"),
    _in_cluster("Role", f"{RBAC}/namespaces/drover-lease/roles"),
    Kind("Lease", _find_lease, lambda account, name: account.kube.call("DELETE", f"{_LEASES}/{name}")),
)
BEHIND_GROUPS = (
    Kind("Auto Scaling group of EKS", partial(_find_scaling_groups, True), _remove_scaling_group),
    Kind("instance", _find_instances, lambda account, name: account.aws["ec2"].terminate_instances(InstanceIds=[name])),
    Kind("volume", _find_volumes, _remove_volume),
    Kind(
        "launch template",
        _find_templates,
        lambda account, name: account.aws["ec2"].delete_launch_template(LaunchTemplateName=name),
    ),
    Kind(
        "access entry",
        _find_entries,
        lambda account, arn: account.aws["eks"].delete_access_entry(clusterName=account.cluster_name, principalArn=arn),
    ),
    Kind(
        "entry in aws-auth",
        lambda account: _ours(account, sorted(aws_auth.roles(account.kube))),
        lambda account, arn: aws_auth.remove(account.kube, arn),
    ),
    Kind("instance profile", _find_instance_profiles, _remove_instance_profile),
    Kind(
        "IAM role",
        lambda account: _ours(account, account.aws.every("iam", "list_roles", "Roles[].RoleName")),
        _remove_role,
    ),
)
"""In an order in which they can be removed."""


def kinds_left(account: Account, part: str) -> list[str]:
    return [kind.name for kind in (*GROUPS, *BEHIND_GROUPS) if part in kind.find(account).values()]
