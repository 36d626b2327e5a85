"""The aws-auth ConfigMap, as the authenticator reads it and as EKS edits it."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field

import yaml

from sandbox.kube.client import Object
from sandbox.ports import RoleUse

NODE_GROUPS = ("system:bootstrappers", "system:nodes")
BY_DNS_NAME = "system:node:{{EC2PrivateDNSName}}"
BY_SESSION = "system:node:{{SessionName}}"


@dataclass(frozen=True)
class Grant:
    username: str
    groups: tuple[str, ...]


NODE_GRANTS: Mapping[RoleUse, Grant] = {
    "linux": Grant(BY_DNS_NAME, NODE_GROUPS),
    "windows": Grant(BY_DNS_NAME, (*NODE_GROUPS, "eks:kube-proxy-windows")),
    "fargate": Grant(BY_SESSION, (*NODE_GROUPS, "system:node-proxier")),
}


@dataclass(frozen=True)
class AwsAuth:
    grants: Mapping[str, Grant] = field(default_factory=dict)
    """By ARN in lower case."""
    accounts: tuple[str, ...] = ()
    readable: bool = True


def without_path(arn: str) -> str:
    prefix, _, path = arn.partition(":role/")
    return f"{prefix}:role/{path.rpartition('/')[2]}" if path else arn


def parse(data: Mapping[str, str]) -> AwsAuth:
    """A list that does not parse is dropped whole, and the last duplicate wins (AUTH-14)."""
    grants: dict[str, Grant] = {}
    accounts: tuple[str, ...] = ()
    readable = True
    for key, arn_field in (("mapRoles", "rolearn"), ("mapUsers", "userarn")):
        try:
            grants.update(dict(_grant(entry, arn_field) for entry in _list(data.get(key, ""))))
        except ValueError:
            readable = False
    try:
        accounts = tuple(map(str, _list(data.get("mapAccounts", ""))))
    except ValueError:
        readable = False
    return AwsAuth(grants, accounts, readable)


def with_role(map_roles: str, role_arn: str, use: RoleUse) -> str:
    entries, arn, grant = _list(map_roles), without_path(role_arn), NODE_GRANTS[use]
    if any(_grant(entry, "rolearn")[0] == arn.lower() for entry in entries):
        return map_roles
    entry = {"groups": list(grant.groups), "rolearn": arn, "username": grant.username}
    first_item = next((line for line in map_roles.splitlines() if line.lstrip().startswith("-")), "")
    indent = first_item.partition("-")[0]
    separator = "\n" if map_roles and not map_roles.endswith("\n") else ""
    return _checked(map_roles + separator + textwrap.indent(yaml.safe_dump([entry]), indent), [*entries, entry])


def without_role(map_roles: str, role_arn: str) -> str:
    entries, arn = _list(map_roles), without_path(role_arn).lower()
    doomed = [index for index, entry in enumerate(entries) if _grant(entry, "rolearn")[0] == arn]
    if not doomed:
        return map_roles
    lines = map_roles.splitlines(keepends=True)
    document = next(yaml.compose_all(map_roles, yaml.SafeLoader), None)
    items = document.value if document else []
    for index in reversed(doomed):
        del lines[items[index].start_mark.line : _end_line(items[index])]
    return _checked("".join(lines), [entry for index, entry in enumerate(entries) if index not in doomed])


def last_writer(config_map: Object | None) -> str | None:
    """The field manager of `mapRoles`. There is none once the key or the ConfigMap has been removed."""
    for entry in (config_map or {}).get("metadata", {}).get("managedFields", []):
        if "f:mapRoles" in entry.get("fieldsV1", {}).get("f:data", {}):
            return str(entry["manager"])
    return None


def _end_line(node: yaml.Node) -> int:
    """Where a node's own text ends: its end mark also takes in the comments that follow."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end_line(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.line) + bool(node.end_mark.column)


def _checked(edited: str, entries: list[object]) -> str:
    """Others' text is kept where a plain edit can keep it, so that a test can tell who changed it."""
    try:
        if _list(edited) == entries:
            return edited
    except ValueError:
        pass
    return yaml.safe_dump(entries)


def _list(text: str) -> list[object]:
    try:
        # AUTH-17: only the first document is read, and an empty string is an empty list.
        value = next(yaml.load_all(text, yaml.CSafeLoader), None)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error
    if value in (None, ""):
        return []
    if not isinstance(value, list):
        raise ValueError("not a list")
    return value


def _grant(entry: object, arn_field: str) -> tuple[str, Grant]:
    """AUTH-17: an entry of the wrong type admits nobody, and the others are kept."""
    if not isinstance(entry, dict | None):
        return "", Grant("", ())
    # Go's JSON decoder ignores the case of keys.
    fields = {str(key).lower(): value for key, value in (entry or {}).items() if value is not None}
    arn, username, groups = fields.get(arn_field, ""), fields.get("username", ""), fields.get("groups", [])
    if not isinstance(groups, list) or not all(isinstance(text, str) for text in (arn, username, *groups)):
        return (arn.lower() if isinstance(arn, str) else ""), Grant("", ())
    return arn.lower(), Grant(username, tuple(groups))
