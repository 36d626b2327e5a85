"""A random cluster with an edit. It is only data, and the same seed gives the same case."""

import random
from dataclasses import dataclass, field

from harness import NODE_KINDS, size, taint
from harness.apps import one_to_each
from harness.kube import Object
from harness.shapes import HOSTNAME, ZONE

MANAGED, SELF_MANAGED = NODE_KINDS
TYPES = {"m5.large": (2, 8), "c5.xlarge": (4, 8), "m5.xlarge": (4, 16), "r5.large": (2, 16), "t3.medium": (2, 4)}
"""With their vCPUs and GiB."""
ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
STRATEGIES = [
    *[(SELF_MANAGED, "Rolling")] * 3,
    (SELF_MANAGED, "Replace"),
    (MANAGED, "Rolling"),
    (MANAGED, "Replace"),
    (MANAGED, "Gradual"),
]
TRAITS = [
    *["plain"] * 5,
    *["tier", "tier", "volume", "volume", "tolerant", "many", "disk", "host port"],
    *["architecture", "instance type", "group name", "apart by node", "apart by zone", "spread by node"],
    "spread by zone",
]


@dataclass
class App:
    name: str
    trait: str
    replicas: int
    requests: Object
    pod_spec: Object = field(default_factory=dict)
    node_selector: Object = field(default_factory=dict)


@dataclass
class Case:
    seed: int
    kind: str
    spec: Object
    neighbour: str | None
    """The instance type of another group's one node, which the pods may use too."""
    daemon_requests: Object | None
    apps: list[App]
    edit: Object


def generate(seed: int) -> Case:
    chance = random.Random(seed)
    kind, strategy = chance.choice(STRATEGIES)
    instance_type, nodes = chance.choice(list(TYPES)), chance.randint(1, 4)
    spec: Object = {
        "instanceTypes": [instance_type],
        "scaling": size(nodes, most=nodes + chance.choice([0, 0, 2])),
        "labels": {"tier": "own"},
        "diskSize": 60,
        "rollout": {"strategy": strategy},
    }
    share = chance.uniform(0.25, 0.85) * nodes
    traits = chance.choices(TRAITS, k=chance.randint(1, 4))
    apps = [_app(chance, f"app{n}", trait, instance_type, nodes, share / len(traits)) for n, trait in enumerate(traits)]
    edit: Object = {"diskSize": 61}
    for _ in range(chance.choice([1, 1, 2])):
        edit |= _edit(chance, instance_type, nodes)
    neighbour = chance.choice(list(TYPES)) if chance.random() < 0.3 else None
    daemon = {"cpu": f"{chance.choice([100, 300])}m", "memory": "300Mi"} if chance.random() < 0.5 else None
    return Case(seed, kind, spec, neighbour, daemon, apps, edit)


def _app(chance: random.Random, name: str, trait: str, instance_type: str, nodes: int, share: float) -> App:
    """Its pods ask for about `share` nodes, of either CPU or memory."""
    is_exclusive = trait.startswith("apart") or trait == "host port"
    replicas = chance.randint(1, min(nodes, 3) if is_exclusive else 5)
    if trait == "many":
        replicas = min(6 * nodes, 14)
    vcpus, gib = TYPES[instance_type]
    cpu, memory = chance.sample([min(share / replicas, 0.7), min(share / replicas, 0.7) * chance.random()], 2)
    requests = {"cpu": f"{int(cpu * vcpus * 1000) + 1}m", "memory": f"{int(memory * gib * 850) + 1}Mi"}
    app = App(name, trait, replicas, requests)
    topology = HOSTNAME if trait.endswith("node") else ZONE
    if trait.startswith("apart"):
        app.pod_spec = one_to_each(topology, name)
    elif trait.startswith("spread"):
        spread = {"maxSkew": chance.choice([1, 1, 2]), "topologyKey": topology, "whenUnsatisfiable": "DoNotSchedule"}
        policy = {
            "nodeTaintsPolicy": chance.choice(["Honor", "Ignore"]),
            "labelSelector": {"matchLabels": {"app": name}},
        }
        app.pod_spec = {"topologySpreadConstraints": [spread | policy]}
    elif trait == "instance type":
        listed = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [instance_type, "m5.xlarge"]}
        required = {"nodeSelectorTerms": [{"matchExpressions": [listed]}]}
        app.pod_spec = {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}
    elif trait == "tolerant":
        app.pod_spec = {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}
    elif trait == "disk":
        requests["ephemeral-storage"] = f"{chance.choice([4, 8, 20])}Gi"
    elif trait == "tier":
        app.node_selector = {"tier": "own"}
    elif trait == "architecture":
        app.node_selector = {"kubernetes.io/arch": "amd64"}
    return app


def _edit(chance: random.Random, instance_type: str, nodes: int) -> Object:
    others = [name for name in TYPES if name != instance_type]
    fewer = max(nodes - 1, 1)
    edits: list[Object] = [
        {},
        {},
        *[{"instanceTypes": [chance.choice(others)]}] * 4,
        # The sandbox launches the first type, and a rehearsal must expect the worst.
        {"instanceTypes": [chance.choice(["t3.medium", "m5.large"]), "m5.xlarge"]},
        {"instanceTypes": ["m6g.xlarge"]},
        *[{"zones": chance.sample(ZONES, chance.randint(1, 2))}] * 2,
        {"taints": [taint("dedicated", "yes")]},
        {"labels": {"tier": None}},
        {"scaling": size(fewer, most=fewer)},
        {"diskSize": 20},
        {"bootstrap": {"nodeConfig": {"kubelet": {"config": {"maxPods": chance.choice([4, 8])}}}}},
    ]
    return chance.choice(edits)
