"""Bottlerocket: the user data is one TOML document of settings (BOOT-11, BOOT-12)."""

import tomllib
from typing import Any

from sandbox.kube.userdata import kubelet
from sandbox.kube.userdata.join import BootError, Join

REQUIRED = ("cluster-name", "api-server", "cluster-certificate")


def parse(user_data: bytes) -> Join:
    try:
        document = tomllib.loads(user_data.decode())
    except ValueError as error:
        raise BootError(f"its user data is not TOML: {error}") from error
    if unknown := document.keys() - {"settings"}:
        raise BootError(f"its user data has {min(unknown)!r} outside [settings]")
    settings = _table(document, "settings")
    kubernetes = _table(settings, "kubernetes")
    if missing := [name for name in REQUIRED if not isinstance(kubernetes.get(name), str)]:
        raise BootError(f"its user data does not give settings.kubernetes.{missing[0]} (BOOT-11)")
    labels = _table(kubernetes, "node-labels")
    if wrong := [key for key, value in labels.items() if not isinstance(value, str)]:
        raise BootError(f"the label {wrong[0]} is not a string: a key with dots needs quotes (BOOT-12)")
    max_pods = kubernetes.get("max-pods")
    if max_pods is not None and type(max_pods) is not int:
        raise BootError("settings.kubernetes.max-pods is not a number")
    taints = _table(kubernetes, "node-taints")
    join = Join(
        cluster_name=kubernetes["cluster-name"],
        endpoint=kubernetes["api-server"],
        certificate_authority=kubernetes["cluster-certificate"],
        dns=_strings(kubernetes, "cluster-dns-ip"),
        labels=labels,
        taints=tuple(kubelet.parse_taint(f"{key}={value}") for key in taints for value in _strings(taints, key)),
        max_pods=max_pods,
        named_by_instance_id=kubernetes.get("hostname-override-source") == "instance-id",
        settings=settings,
    )
    return kubelet.start(join)


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    table = parent.get(name, {})
    if not isinstance(table, dict):
        raise BootError(f"the setting {name} is not a table")
    return table


def _strings(table: dict[str, Any], name: str) -> tuple[str, ...]:
    value = table.get(name, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise BootError(f"the setting {name} is not a string or a list of strings")
    return tuple(values)
