"""The routes through which tests see what exists."""

import json
from collections.abc import Iterator

from sandbox.aws.basics import Json, Tags, tag_map
from sandbox.aws.ec2.instances import user_data_of
from sandbox.aws.ec2.model import Instance
from sandbox.aws.eks.remote_access import SSH_PORT
from sandbox.aws.iam.directory import Directory
from sandbox.aws.seed import DNS_PORT
from sandbox.aws.world import Region, World
from sandbox.server import HttpError, Request, Server

_KINDS = (
    "nodegroups",
    "fargateProfiles",
    "accessEntries",
    "autoScalingGroups",
    "launchTemplates",
    "instances",
    "volumes",
    "networkInterfaces",
    "roles",
    "instanceProfiles",
    "policies",
)
_OUTSIDE_ADDRESS = "198.51.100.1"
_Row = tuple[str, str, str, Tags]
"""Kind, name, id and tags."""


def _regional(region: Region) -> Iterator[_Row]:
    for cluster in region.clusters.values():
        yield from (("nodegroups", item.name, item.arn, item.tags) for item in cluster.nodegroups.values())
        yield from (("fargateProfiles", item.name, item.arn, item.tags) for item in cluster.profiles.values())
        yield from (("accessEntries", item.principal_arn, item.arn, item.tags) for item in cluster.entries.values())
    yield from (("autoScalingGroups", item.name, item.arn, item.tags) for item in region.groups.values())
    yield from (("launchTemplates", item.name, item.id, item.tags) for item in region.templates.values())
    yield from (("instances", i.id, i.id, i.tags) for i in region.instances.values() if i.state != "terminated")
    yield from (("volumes", item.id, item.id, item.tags) for item in region.volumes.values())
    yield from (("networkInterfaces", item.id, item.id, item.tags) for item in region.interfaces.values())


def _global(iam: Directory) -> Iterator[_Row]:
    yield from (("roles", item.name, item.arn, item.tags) for item in iam.roles())
    yield from (("instanceProfiles", item.name, item.arn, item.tags) for item in iam.profiles())
    for policy in iam.moto("ListPolicies", Scope="Local")["Policies"]:
        yield "policies", policy["PolicyName"], policy["Arn"], iam.policy_tags(policy["Arn"])


def _network_of(region: Region, instance: Instance) -> Json:
    network, own = region.network, instance.security_groups
    cluster_tags = {key for key in instance.tags if key.startswith("kubernetes.io/cluster/")}
    others = [each for each in region.instances.values() if each.is_alive and cluster_tags & each.tags.keys()]
    known = network.security_groups()
    return {
        "reachesDNS": all(network.admits(each.security_groups, own, instance.address, DNS_PORT) for each in others),
        "taggedGroups": [each for each in own if cluster_tags & tag_map(known[each].get("Tags", [])).keys()],
        "sshFromAnywhere": network.admits(own, [], _OUTSIDE_ADDRESS, SSH_PORT),
    }


class Reports:
    def __init__(self, world: World) -> None:
        self._world = world

    def register(self, server: Server) -> None:
        server.route("GET", "/inventory", self._inventory)
        server.route("GET", "/instances", self._instances)
        server.route("GET", "/instances/{id}/network", self._network)
        server.route("GET", "/endings", self._endings)

    def _inventory(self, request: Request) -> Json:
        inventory: Json = {kind: [] for kind in _KINDS}
        match = request.query.get("match", "")
        with self._world.lock:
            places = [(region.account, region.name, _regional(region)) for region in self._world.regions.values()]
            places += [(iam.account, "", _global(iam)) for iam in self._world.directories.values()]
            for account, region, rows in places:
                for kind, name, identifier, tags in rows:
                    item = {"name": name, "id": identifier, "tags": dict(tags), "account": account, "region": region}
                    if not match or match in json.dumps(item):
                        inventory[kind].append(item)
        return inventory

    def _instances(self, request: Request) -> list[Json]:
        query = request.query
        with self._world.lock:
            return [
                self._instance(region, instance)
                for region in self._world.regions.values()
                for instance in region.instances.values()
                if instance.state != "terminated" or query.get("all")
                if query.get("match", "") in json.dumps([instance.group_name, instance.tags])
                if "group" not in query
                or query["group"] in (instance.group_name, instance.tags.get("eks:nodegroup-name"))
            ]

    def _network(self, request: Request) -> Json:
        """LT-13, EKS-41: what an instance's security groups mean for the pods on it."""
        with self._world.lock:
            for region in self._world.regions.values():
                if instance := region.instances.get(request.params["id"]):
                    return _network_of(region, instance)
        raise HttpError(404, f"there is no instance {request.params['id']}")

    def _endings(self, request: Request) -> Json:
        since = float(request.query.get("since", 0))
        with self._world.lock:
            return {instance: ending for instance, ending in self._world.endings.items() if ending["time"] >= since}

    def _instance(self, region: Region, instance: Instance) -> Json:
        group, is_running = region.groups.get(instance.group_name), instance.state == "running"
        member = group.members.get(instance.id) if group else None
        node = self._world.kubernetes.node_state(instance.id)
        return {
            "id": instance.id,
            "account": region.account,
            "region": region.name,
            "state": instance.state,
            "lifecycleState": member.state if member else None,
            "group": instance.group_name,
            "nodegroup": instance.tags.get("eks:nodegroup-name"),
            "image": instance.image.id,
            "type": instance.type,
            "zone": instance.zone,
            "subnet": instance.subnet["SubnetId"],
            "market": instance.market,
            "securityGroups": instance.security_groups,
            "publicIP": instance.has_public_ip,
            "tags": dict(instance.tags),
            "volumes": [{"id": v.id, "device": v.device, "tags": dict(v.tags), **v.settings} for v in instance.volumes],
            "templateId": instance.template.id,
            "templateVersion": instance.version.number,
            "roleArn": instance.profile.role.arn if instance.profile and instance.profile.role else None,
            "privateDnsName": instance.dns_name,
            "userData": user_data_of(instance).decode(errors="replace"),
            "ready": is_running and node.ready,
            "problem": node.problem if is_running else f"the instance is {instance.state}",
        }
