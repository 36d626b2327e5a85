"""The two updates of a managed group, and the record of updates."""

import json

from sandbox.aws.asg import engine
from sandbox.aws.basics import AwsError, Json, Tags, now
from sandbox.aws.call import Call, handles
from sandbox.aws.clock import Task
from sandbox.aws.ec2.catalogue import VERSIONS, minor_of
from sandbox.aws.ec2.instances import edit_node
from sandbox.aws.eks import backing, lifecycle, rules
from sandbox.aws.eks.model import Cluster, Nodegroup, Release, Update, invalid, issue
from sandbox.aws.eks.requests import cluster_of, nodegroup_of, once
from sandbox.aws.eks.roll import Roll
from sandbox.aws.eks.userdata import UnmergeableError
from sandbox.aws.world import Region
from sandbox.ports import NodeEdit

_CONFIG_PARAMS = {
    "labels": {"addOrUpdateLabels": "LabelsToAdd", "removeLabels": "LabelsToRemove"},
    "taints": {"addOrUpdateTaints": "TaintsToAdd", "removeTaints": "TaintsToRemove"},
    "scalingConfig": {"minSize": "MinSize", "maxSize": "MaxSize", "desiredSize": "DesiredSize"},
    "updateConfig": {
        "maxUnavailable": "MaxUnavailable",
        "maxUnavailablePercentage": "MaxUnavailablePercentage",
        "updateStrategy": "UpdateStrategy",
    },
    "nodeRepairConfig": {"enabled": "NodeRepairEnabled"},
    "warmPoolConfig": {"enabled": "WarmPoolEnabled"},
}


_LAUNCH_ISSUES = ["AsgInstanceLaunchFailures", "InstanceLimitExceeded", "InsufficientFreeAddresses"]


def _updatable(call: Call, whatever_its_health: bool = False) -> Nodegroup:
    """EKS-8, EKS-40."""
    nodegroup = nodegroup_of(call)
    if nodegroup.status != "ACTIVE":
        raise AwsError("ResourceInUseException", "Nodegroup cannot be updated as it is currently not in Active State")
    codes = [found["code"] for found in lifecycle.health(call.region, nodegroup)]
    if set(codes) - set(_LAUNCH_ISSUES) and not whatever_its_health:
        raise AwsError("InvalidRequestException", f"Nodegroup health has issues other than {_LAUNCH_ISSUES}")
    return nodegroup


def _start(region: Region, nodegroup: Nodegroup, update: Update, work: Task) -> Json:
    """`work` returns the issue that made it fail, if any. Either way the group ends ACTIVE (EKS-9)."""

    def task() -> Task:
        yield region.world.timings.eks_step
        try:
            failure = yield from work
        except UnmergeableError as error:
            failure = issue("Unknown", f"Ec2LaunchTemplateInvalidConfiguration: {error}", [nodegroup.name])
        update.status, update.errors = ("Failed", [failure]) if failure else ("Successful", [])
        nodegroup.status, nodegroup.modified = "ACTIVE", now()

    nodegroup.status, nodegroup.updates[update.id] = "UPDATING", update
    region.world.clock.spawn(task())
    return {"update": update.describe()}


def _labels_after(present: Tags, change: Json) -> Tags:
    added, removed = change.get("addOrUpdateLabels", {}), change.get("removeLabels", [])
    rules.check_labels(added)
    if both := added.keys() & set(removed):
        raise invalid(f"Labels cannot be both added and removed: {sorted(both)}")
    return {**{key: value for key, value in present.items() if key not in removed}, **added}


def _taints_after(present: list[Json], change: Json) -> list[Json]:
    added, removed = change.get("addOrUpdateTaints", []), change.get("removeTaints", [])
    rules.check_taints(removed)
    added_ids, removed_ids = set(map(rules.identity_of, added)), set(map(rules.identity_of, removed))
    if both := added_ids & removed_ids:
        raise invalid(f"Taints cannot be both added and removed: {sorted(both)}")
    taints = [*(taint for taint in present if rules.identity_of(taint) not in added_ids | removed_ids), *added]
    rules.check_taints(taints)
    return taints


def _update_config(call: Call) -> Json:
    region, params, cluster, behaviour = call.region, call.params, cluster_of(call), call.world.behaviour
    nodegroup = _updatable(call, bool(behaviour.of("degradedTakesConfig", cluster.name)))
    rules.check_warm_pool(params.get("warmPoolConfig", {}), nodegroup.ami_type)
    sections = {name: params[name] for name in _CONFIG_PARAMS if name in params}
    if not sections or not all(any(value not in ({}, []) for value in s.values()) for s in sections.values()):
        raise invalid("An update must change something, and none of its sections may be empty.")
    labels = _labels_after(nodegroup.labels, params.get("labels", {}))
    taints = _taints_after(nodegroup.taints, params.get("taints", {}))
    update_config = rules.checked_update_config(nodegroup.update_config, params.get("updateConfig", {}))
    rules.check_repair_config(params.get("nodeRepairConfig", {}))
    scaling = nodegroup.scaling | params.get("scalingConfig", {})
    if "scalingConfig" in params:
        rules.check_scaling(region, cluster, scaling)
    if "updateConfig" in params or behaviour.of("maximumBoundsUnavailable", cluster.name):
        rules.check_unavailable(update_config, scaling)
    sizes = params.get("scalingConfig") if behaviour.of("configKeepsLiveSize", cluster.name) else scaling

    def work() -> Task:
        if issues := region.world.failures.strike("UpdateNodegroupConfig", nodegroup.name):
            return issues[0]
        if {"labels", "taints"} & sections.keys():
            _relabel(region, cluster, nodegroup, labels, taints, params)
        if (group := nodegroup.group) and sizes:
            low, high = sizes.get("minSize", group.min), sizes.get("maxSize", group.max)
            desired = min(max(sizes.get("desiredSize", group.desired), low), high)
            engine.resize(region, group, low, high, desired, call.identity.user)
            backing.read_sizes(nodegroup)
        nodegroup.update_config = update_config
        nodegroup.repair_config = params.get("nodeRepairConfig", nodegroup.repair_config)
        nodegroup.warm_pool = params.get("warmPoolConfig", nodegroup.warm_pool)
        yield region.world.timings.eks_step / 2
        return None

    recorded = {
        _CONFIG_PARAMS[name][field]: value if isinstance(value, str) else json.dumps(value)
        for name, section in sections.items()
        for field, value in section.items()
        if field in _CONFIG_PARAMS[name]
    }
    return _start(region, nodegroup, Update("ConfigUpdate", recorded), work())


def _relabel(
    region: Region, cluster: Cluster, nodegroup: Nodegroup, labels: Tags, taints: list[Json], params: Json
) -> None:
    """EKS-24: live nodes get the delta alone."""
    before = nodegroup.labels, nodegroup.taints
    nodegroup.labels, nodegroup.taints = labels, taints
    try:
        backing.write_template(region, cluster, nodegroup, nodegroup.release)
    except UnmergeableError:
        nodegroup.labels, nodegroup.taints = before
        raise
    label_change, taint_change = params.get("labels", {}), params.get("taints", {})
    edit = NodeEdit(
        label_change.get("addOrUpdateLabels", {}),
        label_change.get("removeLabels", ()),
        backing.node_taints(taint_change.get("addOrUpdateTaints", [])),
        backing.node_taints(taint_change.get("removeTaints", [])),
    )
    for member in nodegroup.group.staying if nodegroup.group else []:
        edit_node(region, member.instance, edit)


def _next_release(call: Call, cluster: Cluster, nodegroup: Nodegroup) -> Release:
    params, present = call.params, nodegroup.release
    source = rules.source_of(call, nodegroup.subnets) if "launchTemplate" in params else present.source
    if source and (present.source is None or source[0].id != present.source[0].id):
        raise invalid("A node group's launch template cannot be added or swapped: only its version can change.")
    if source and "launchTemplate" not in params:
        rules.try_launch(call, *source, nodegroup.subnets)
    data = source[1].data if source else {}
    if ("ImageId" in data) != (nodegroup.ami_type == "CUSTOM"):
        raise invalid("A node group cannot move between launch template versions with and without an image id.")
    if nodegroup.ami_type == "CUSTOM":
        image = rules.custom_image(call, data)
        return Release(image.kubelet_version.rpartition(".")[0], image, source)
    behaviour = call.world.behaviour
    has_both = "launchTemplate" in params and {"version", "releaseVersion"} & params.keys()
    if has_both and not behaviour.of("templateBesideRelease", cluster.name):
        raise invalid("A launch template cannot be updated together with the Kubernetes version or release version.")
    # EKS-6: of the two readings of an omitted version, the one that upgrades.
    version = params.get("version", cluster.version)
    if version not in VERSIONS or minor_of(version) > minor_of(cluster.version):
        raise invalid(f"Nodegroup Kubernetes version {version} cannot be above the cluster's, {cluster.version}")
    image = rules.stock_image(call.region, nodegroup.ami_type, version, params.get("releaseVersion"))
    if minor_of(version) < minor_of(present.version):
        if minor_of(version) + 1 < minor_of(present.version) or not behaviour.of("updatesGoBack", cluster.name):
            raise invalid(f"A node group cannot go back from Kubernetes version {present.version} to {version}.")
    elif version == present.version and image.created < present.image.created:
        raise invalid(f"A node group cannot go back from release {present.image.release} to {image.release}.")
    return Release(version, image, source)


def _update_version(call: Call) -> Json:
    region, cluster, nodegroup = call.region, cluster_of(call), _updatable(call)
    release = _next_release(call, cluster, nodegroup)
    if not nodegroup.instance_types and "InstanceType" not in release.data:
        raise invalid("The launch template version must specify an instance type, as the one before it did.")
    rules.check_machines(region, cluster, nodegroup.instance_types, release.image, release.data)
    recorded: Tags = {}
    if nodegroup.ami_type != "CUSTOM":
        recorded |= {"Version": release.version, "ReleaseVersion": str(release.image.release)}
    if release.source:
        recorded |= {
            "LaunchTemplateName": release.source[0].name,
            "LaunchTemplateVersion": str(release.source[1].number),
        }
    roll = Roll(region, cluster, nodegroup, release, call.params.get("force", False))
    return _start(region, nodegroup, Update("VersionUpdate", recorded), roll.run())


@handles("eks", "UpdateNodegroupConfig")
def update_nodegroup_config(call: Call) -> Json:
    return once(call, _update_config)


@handles("eks", "UpdateNodegroupVersion")
def update_nodegroup_version(call: Call) -> Json:
    return once(call, _update_version)


def _updates(call: Call) -> dict[str, Update]:
    return (nodegroup_of(call) if "nodegroupName" in call.params else cluster_of(call)).updates


@handles("eks", "DescribeUpdate")
def describe_update(call: Call) -> Json:
    if update := _updates(call).get(call.params["updateId"]):
        return {"update": update.describe()}
    raise AwsError("ResourceNotFoundException", f"No update found for ID: {call.params['updateId']}")


@handles("eks", "ListUpdates")
def list_updates(call: Call) -> Json:
    """By id, and so in no order of time."""
    return {"updateIds": sorted(_updates(call))}
