"""What EKS's calls have in common."""

import re
from collections.abc import Callable

from sandbox.aws.basics import AwsError, Json, Tags, is_reserved
from sandbox.aws.call import Call
from sandbox.aws.eks.model import Cluster, Nodegroup, invalid


def cluster_of(call: Call) -> Cluster:
    name = call.params.get("clusterName") or call.params["name"]
    if name not in call.region.clusters:
        raise AwsError("ResourceNotFoundException", f"No cluster found for name: {name}.")
    return call.region.clusters[name]


def usable_cluster_of(call: Call) -> Cluster:
    cluster = cluster_of(call)
    if cluster.status not in ("ACTIVE", "UPDATING"):
        raise AwsError("InvalidRequestException", f"Cluster '{cluster.name}' is not in ACTIVE status")
    return cluster


def nodegroup_of(call: Call) -> Nodegroup:
    cluster, name = cluster_of(call), call.params["nodegroupName"]
    if name not in cluster.nodegroups:
        raise AwsError("ResourceNotFoundException", f"No node group found for name: {name}.")
    return cluster.nodegroups[name]


def once(call: Call, act: Callable[[Call], Json]) -> Json:
    """EKS-11."""
    token = call.params.get("clientRequestToken")
    if token is not None and not 33 <= len(token) <= 126:
        raise invalid("The client request token parameter must be between 33 and 126 characters.")
    return call.once(token, "InvalidParameterException", lambda: act(call))


def check_name(field: str, name: str, longest: int) -> None:
    if len(name) > longest:
        raise invalid(f"{field} can't be longer than {longest} characters!")
    if not re.fullmatch(r"[0-9A-Za-z][A-Za-z0-9\-_]*", name):
        raise invalid(f"The {field} parameter contains invalid characters. It should match [0-9A-Za-z][A-Za-z0-9\\-_]*")


def checked_tags(call: Call, code: str = "InvalidParameterException") -> Tags:
    tags: Tags = dict(call.params.get("tags", {}))
    for key, value in tags.items():
        if is_reserved(key) or not re.fullmatch(r"[\w +\-=.:/@]*", key + value):
            raise AwsError(code, f"The tag '{key}' is reserved, or has characters that are not allowed.")
    return tags


def subnets_of(call: Call, cluster: Cluster, ids: list[str]) -> list[Json]:
    subnets = []
    for subnet_id in ids:
        if (subnet := call.region.network.subnet(subnet_id)) is None:
            raise invalid(f"The subnet ID '{subnet_id}' does not exist")
        if subnet["VpcId"] != cluster.vpc_id:
            raise invalid(f"Subnets specified must belong to the VPC: {cluster.vpc_id}")
        subnets.append(subnet)
    if not subnets or len(set(ids)) < len(ids):
        raise invalid("At least one subnet is required, and none may be repeated.")
    return subnets
