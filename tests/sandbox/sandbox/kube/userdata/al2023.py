"""Amazon Linux 2023: nodeadm merges the NodeConfig parts and starts the kubelet itself (BOOT-4 to BOOT-9)."""

import tomllib
from typing import Any

import yaml

from sandbox.kube.userdata import cloud_init, kubelet, shell
from sandbox.kube.userdata.join import BootError, Join, dns_address

MEDIA_TYPE = "application/node.eks.aws"
REQUIRED = ("name", "apiServerEndpoint", "certificateAuthority", "cidr")
ANY = "*"
SHAPE = {
    "apiVersion": str,
    "kind": str,
    "metadata": dict,
    "spec": {
        "cluster": {**dict.fromkeys(REQUIRED, str), "enableOutpost": bool, "id": str},
        "containerd": {"baseRuntimeSpec": dict, "config": str},
        "featureGates": {ANY: bool},
        "instance": {
            "environment": {ANY: {ANY: str}},
            "localStorage": {"disabledMounts": [str], "mountPath": str, "strategy": str},
            "network": {"domains": [str], "nameservers": [str]},
        },
        "kubelet": {"config": dict, "flags": [str], "maxPodsExpression": str},
    },
}
KUBELET_CONFIG: dict[str, object] = {"clusterDNS": [str], "maxPods": int, "registerWithTaints": [dict]}
KUBELET_CONFIG |= {name: {ANY: str} for name in ("evictionHard", "kubeReserved", "systemReserved")}
KUBELET_CONFIG |= {"featureGates": {ANY: bool}}
STORAGE_STRATEGIES = (None, "RAID0", "RAID10", "Mount")


def parse(user_data: bytes) -> Join:
    spec: dict[str, Any] = {}
    flags: list[str] = []
    for config in node_configs(user_data):
        spec = _merged(spec, config.get("spec") or {})
        flags += spec.get("kubelet", {}).pop("flags", [])
    cluster = spec.get("cluster", {})
    if missing := [name for name in REQUIRED if not cluster.get(name)]:
        raise BootError(f"nodeadm exits: no NodeConfig gives spec.cluster.{missing[0]} (BOOT-6)")
    for call in shell.run(cloud_init.scripts(cloud_init.parts(user_data))):
        if call.program == shell.BOOTSTRAP:
            raise BootError("its user data calls bootstrap.sh, which only fails on AL2023 (BOOT-4)")
        if "init" in call.args:
            raise BootError("its user data joins twice: it runs nodeadm init, and so does the image")
    if spec.get("instance", {}).get("localStorage", {}).get("strategy") not in STORAGE_STRATEGIES:
        raise BootError("nodeadm exits: spec.instance.localStorage.strategy is not one that it knows")
    config = spec.get("kubelet", {}).get("config", {})
    for name, shape in KUBELET_CONFIG.items():
        _check_shape(config.get(name), shape, f"spec.kubelet.config.{name}")
    taints = config.get("registerWithTaints", [])
    join = Join(
        cluster_name=cluster["name"],
        endpoint=cluster["apiServerEndpoint"],
        certificate_authority=cluster["certificateAuthority"],
        service_cidr=cluster["cidr"],
        dns=tuple(config.get("clusterDNS") or [dns_address(cluster["cidr"])]),
        ip_family="ipv6" if ":" in cluster["cidr"] else "ipv4",
        taints=tuple(kubelet.parse_taint(f"{t.get('key', '')}={t.get('value', '')}:{t.get('effect')}") for t in taints),
        max_pods=config.get("maxPods"),
        named_by_instance_id=spec.get("featureGates", {}).get("InstanceIdNodeName") is True,
        settings=_merged(spec, {"kubelet": {"flags": flags}}) if flags else spec,
    )
    return kubelet.start(join, kubelet.split(" ".join(flags)))


def node_configs(user_data: bytes) -> list[dict[str, Any]]:
    """Each NodeConfig as it was written, checked but not merged."""
    parts = cloud_init.parts(user_data)
    is_bare = len(parts) == 1 and parts[0].content_type == cloud_init.UNKNOWN and b"multipart/" not in user_data
    return [_node_config(part.body) for part in parts if (is_bare and part.body) or part.content_type == MEDIA_TYPE]


def _node_config(text: bytes) -> dict[str, Any]:
    try:
        config = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        raise BootError("nodeadm exits: a NodeConfig is not one YAML document") from error
    if not isinstance(config, dict) or (config.get("apiVersion"), config.get("kind")) != (
        "node.eks.aws/v1alpha1",
        "NodeConfig",
    ):
        raise BootError("nodeadm exits: its user data is not a node.eks.aws/v1alpha1 NodeConfig (BOOT-5)")
    _check_shape(config, SHAPE, "NodeConfig")
    try:
        tomllib.loads(((config.get("spec") or {}).get("containerd") or {}).get("config") or "")
    except tomllib.TOMLDecodeError as error:
        raise BootError("nodeadm exits: spec.containerd.config is not TOML") from error
    return config


def _check_shape(value: object, shape: object, path: str) -> None:
    if value is None:
        return
    if isinstance(shape, dict) and isinstance(value, dict):
        for name, inner in value.items():
            if name not in shape and ANY not in shape:
                raise BootError(f"nodeadm has no field {path}.{name}")
            _check_shape(inner, shape.get(name, shape.get(ANY)), f"{path}.{name}")
    elif isinstance(shape, list) and isinstance(value, list) and None not in value:
        for item in value:
            _check_shape(item, shape[0], f"{path}[]")
    elif type(value) is not shape:
        raise BootError(f"nodeadm exits: {path} has the wrong type")


def _merged(base: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for name, value in later.items():
        if isinstance(value, dict):
            result[name] = _merged(base[name] if isinstance(base.get(name), dict) else {}, value)
        elif value is not None:
            result[name] = value
    return result
