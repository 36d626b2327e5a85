"""Who an IAM principal is in a cluster, by its access entries and aws-auth."""

from collections.abc import Mapping

from sandbox.kube.aws_auth import BY_SESSION, NODE_GRANTS, NODE_GROUPS, AwsAuth, Grant, without_path
from sandbox.ports import AccessEntry, Cluster, Principal, RoleUse

OPERATOR = Grant("drover", ("drover",))
CREATOR = Grant("kubernetes-admin", ("system:masters",))
ENTRY_USES: Mapping[str, RoleUse] = {
    "EC2_LINUX": "linux",
    "EC2": "linux",
    "EC2_WINDOWS": "windows",
    "FARGATE_LINUX": "fargate",
}


def user_of(cluster: Cluster, aws_auth: AwsAuth, principal: Principal, dns_name: str = "") -> Grant | None:
    """The principal's Kubernetes user and groups, by the mappings that the authentication mode reads (AUTH-11)."""
    grant = None
    account = principal.arn.split(":")[4]
    if entry := _access_entry(cluster, principal):
        grant = _entry_grant(entry) if entry.principal_id == principal.unique_id else None
    elif cluster.auth_mode != "API":
        grant = aws_auth.grants.get(without_path(principal.arn).lower())
        if grant is None and account in aws_auth.accounts:
            grant = Grant(principal.arn, ())
    if grant is None:
        return None
    values = {
        "{{EC2PrivateDNSName}}": dns_name,
        "{{SessionName}}": principal.session_name.replace("@", "-"),
        "{{SessionNameRaw}}": principal.session_name,
        "{{AccountID}}": account,
    }
    username = grant.username or principal.arn
    for placeholder, value in values.items():
        username = username.replace(placeholder, value)
    return Grant(username, grant.groups)


def node_refusal(
    cluster: Cluster, aws_auth: AwsAuth, role: Principal, use: RoleUse, dns_name: str, node_name: str
) -> str | None:
    """Why a kubelet with this role may not be the node `node_name`."""
    if entry := _access_entry(cluster, role):
        if entry.principal_id != role.unique_id:
            return f"the access entry of {role.arn} is for an earlier role of that name (AUTH-10)"
        if ENTRY_USES.get(entry.type) != use:
            return f"the access entry of {role.arn} has type {entry.type}, which is not for {use} nodes (AUTH-12)"
    user = user_of(cluster, aws_auth, role, dns_name)
    if user is None:
        return f"the role {role.arn} is not mapped"
    if user.username != f"system:node:{node_name}":
        return f"the role {role.arn} is mapped to {user.username}, not to system:node:{node_name}"
    if missing := [group for group in NODE_GRANTS[use].groups if group not in user.groups]:
        return f"the mapping of {role.arn} lacks the groups {', '.join(missing)}"
    return None


def _access_entry(cluster: Cluster, principal: Principal) -> AccessEntry | None:
    if cluster.auth_mode == "CONFIG_MAP":
        return None
    return next((entry for entry in cluster.access_entries if entry.principal_arn == principal.arn), None)


def _entry_grant(entry: AccessEntry) -> Grant:
    if entry.type == "EC2":
        return Grant(BY_SESSION, NODE_GROUPS)
    if entry.type in ENTRY_USES:
        return NODE_GRANTS[ENTRY_USES[entry.type]]
    return Grant(entry.username, entry.groups + (CREATOR.groups if entry.cluster_admin else ()))
