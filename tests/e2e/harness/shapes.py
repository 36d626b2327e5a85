"""Short ways to write a spec and to read a node."""

from harness.kube import GROUP_KINDS, Object

NODE_KINDS = GROUP_KINDS[:2]
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


def size(desired: int, least: int = 1, most: int = 6) -> Object:
    return {"min": least, "max": most, "desired": desired}


def taint(key: str, value: str, effect: str = "NoSchedule") -> Object:
    return {"key": key, "value": value, "effect": effect}


def labels_of(node: Object) -> dict[str, str]:
    return dict(node["metadata"]["labels"])


def taints_of(node: Object) -> set[str]:
    """As `key=value:Effect`, less those that Kubernetes itself sets. Takes an event of the timeline too."""
    builtin = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
    own = (each for each in node.get("spec", node).get("taints", []) if not each["key"].startswith(builtin))
    return {f"{each['key']}={each.get('value', '')}:{each['effect']}" for each in own}


def tags_of(described: Object) -> dict[str, str]:
    """Of anything that AWS or the sandbox describes."""
    return dict(described.get("tags", {})) | {each["Key"]: each["Value"] for each in described.get("Tags", [])}
