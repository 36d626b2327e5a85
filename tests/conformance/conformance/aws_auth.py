"""A run's own entries in aws-auth. Each write is a compare-and-swap, and keeps the other entries (AUTH-14)."""

import json
import textwrap

import yaml

from conformance.aws import Json
from conformance.kube import Kube
from conformance.waiting import Failure
from sandbox.kube import aws_auth
from sandbox.kube.client import tolerating

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
PATH = f"{CONFIG_MAPS}/aws-auth"
RECORDS = "drover.dev/mapped-roles"


def roles(kube: Kube) -> set[str]:
    """Those that have an entry, or a record of drover's."""
    config_map = kube.find(PATH) or {"metadata": {}}
    return {*aws_auth.parse({"mapRoles": _text(config_map)}).grants, *_records(config_map)}


def add(kube: Kube, role: str, group: str) -> bool:
    """False if someone else wrote first."""
    found = kube.find(PATH)
    config_map = found or {"metadata": {"name": "aws-auth"}}
    before, entry = _text(config_map), {"rolearn": role, "username": group, "groups": [group]}
    first_item = next((line for line in before.splitlines() if line.lstrip().startswith("-")), "")
    separator = "\n" if before and not before.endswith("\n") else ""
    after = before + separator + textwrap.indent(yaml.safe_dump([entry]), first_item.partition("-")[0])
    try:
        is_appended = yaml.safe_load(after) == [*(yaml.safe_load(before) or []), entry]
    except (yaml.YAMLError, TypeError):
        is_appended = False
    if not is_appended:
        raise Failure("no entry can be appended to mapRoles in aws-auth: write it as a YAML list, an item to a dash")
    config_map.setdefault("data", {})["mapRoles"] = after
    with tolerating(409):
        kube.call("PUT" if found else "POST", PATH if found else CONFIG_MAPS, config_map)
        return True
    return False


def remove(kube: Kube, role: str) -> None:
    if (config_map := kube.find(PATH)) is None:
        return
    if before := _text(config_map):
        config_map["data"]["mapRoles"] = aws_auth.without_role(before, role)
    if role in (records := _records(config_map)):
        del records[role], config_map["metadata"]["annotations"][RECORDS]
        if records:
            config_map["metadata"]["annotations"][RECORDS] = json.dumps(records, separators=(",", ":"))
    kube.call("PUT", PATH, config_map)


def _text(config_map: Json) -> str:
    return str(config_map.get("data", {}).get("mapRoles", ""))


def _records(config_map: Json) -> Json:
    try:
        records = json.loads(config_map["metadata"].get("annotations", {}).get(RECORDS, "{}"))
    except ValueError:
        return {}
    return records if isinstance(records, dict) else {}
