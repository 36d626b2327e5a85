"""A handle on a NodeGroup, SelfManagedNodeGroup or FargateProfile, and on what it runs."""

import re
from collections.abc import Callable

from harness.cluster import Cluster
from harness.control import log_lines
from harness.kube import Object, management
from harness.ledger import OBJECT, Inventory, Ledger, aws_calls, mentions
from harness.resource import Resource, is_current
from sandbox.kube.client import is_ready
from sandbox.kube.node_object import instance_id_of

PIN = "e2e/group"
"""The node label by which workloads keep to their own group."""


class Group(Resource):
    def __init__(self, kind: str, name: str, namespace: str, cluster: Cluster, ledger: Ledger) -> None:
        super().__init__(kind, name, namespace)
        self.cluster = cluster
        self._ledger = ledger

    def instances(self, ended: bool = False) -> list[Object]:
        """Rows of the sandbox's /instances, over all revisions. `ended` adds those that have stopped running."""
        versions = self.history()
        names = {each.get("status", {}).get("awsName") for each in versions}
        names |= {each["spec"].get("adopt", {}).get("name") for each in versions}
        revision = re.compile(rf"{re.sub(r'[^a-z0-9]', '-', self.name)[:46]}-[0-9a-f]{{8}}-\d+")

        def is_own(instance: Object) -> bool:
            name = instance["nodegroup"] or instance["group"] or ""
            kind = "NodeGroup" if instance["nodegroup"] else "SelfManagedNodeGroup"
            by_name = revision.fullmatch(name) and instance["tags"].get(OBJECT, repr(self)) == repr(self)
            return kind == self.kind and bool(name in names or by_name)

        own = filter(is_own, self._ledger.instances())
        return [each for each in own if ended or each["state"] in ("pending", "running")]

    def instance_ids(self) -> set[str]:
        return {each["id"] for each in self.instances()}

    def nodes(self) -> list[Object]:
        """The Nodes of its running instances."""
        ids = self.instance_ids()
        return [node for node in self.cluster.kube.items("Node") if instance_id_of(node) in ids]

    def wait_nodes(self, count: int) -> list[Object]:
        """Until it has exactly so many instances, each a Ready node."""
        __tracebackhide__ = True
        self.until(f"{count} Ready instances", lambda: [each["ready"] for each in self.instances()] == [True] * count)
        self.until(f"{count} Ready nodes", lambda: sum(map(is_ready, self.nodes())) == count)
        return self.nodes()

    def node_events(self) -> list[Object]:
        """The sandbox's timeline for all the instances that it has had."""
        return self._ledger.node_events(self.instances(ended=True))

    def resources(self) -> Inventory:
        """What is tagged as this object's, by kind, as in /inventory. Kinds with nothing are left out."""
        found = self._ledger.inventory()
        own = {kind: [row for row in rows if row["tags"].get(OBJECT) == repr(self)] for kind, rows in found.items()}
        return {kind: rows for kind, rows in own.items() if rows}

    def describe(self) -> Object:
        """AWS's description of the node group, Auto Scaling group or Fargate profile that the status names."""
        if self.kind == "SelfManagedNodeGroup":
            return self.auto_scaling_group()
        eks, name, cluster = self.cluster.aws("eks"), self.status["awsName"], self.cluster.eks_name
        if self.kind == "NodeGroup":
            return dict(eks.describe_nodegroup(clusterName=cluster, nodegroupName=name)["nodegroup"])
        return dict(eks.describe_fargate_profile(clusterName=cluster, fargateProfileName=name)["fargateProfile"])

    def auto_scaling_group(self) -> Object:
        names = [self.status["autoScalingGroup"]]
        reply = self.cluster.aws("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=names)
        found: Object = reply["AutoScalingGroups"][0]
        return found

    def template_data(self) -> Object:
        """The launch template version that the status names."""
        template = self.status["launchTemplate"]
        reply = self.cluster.aws("ec2").describe_launch_template_versions(
            LaunchTemplateId=template["id"], Versions=[str(template["version"])]
        )
        found: Object = reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]
        return found

    def autoscale(self, desired: int) -> None:
        """Sets the size as the Cluster Autoscaler does. Does not wait."""
        self.cluster.aws("autoscaling").set_desired_capacity(
            AutoScalingGroupName=self.status["autoScalingGroup"], DesiredCapacity=desired
        )

    def approve(self) -> str:
        """Waits for a plan to await approval, approves it on this object, and returns its id."""
        self.wait_reason("AwaitingApproval")
        plan: str = self.status["plan"]["id"]
        self.annotate("drover.dev/approve", plan)
        return plan

    def calls(self, since: float = 0) -> list[Object]:
        """The operator's AWS calls that name it or something of its own. `since` is a `time.time()`."""
        statuses = [each.get("status", {}) for each in self.history()]
        needles = {self.name, *self._ledger.needles(self.instances(ended=True))}
        needles |= {each["awsName"] for each in statuses if "awsName" in each}
        needles |= {each["launchTemplate"]["id"] for each in statuses if "launchTemplate" in each}
        return [call for call in aws_calls(max(since, self._ledger.began)) if mentions(call["params"], needles)]

    def writes(self, since: float = 0) -> list[Object]:
        return [call for call in self.calls(since) if call["write"]]

    def explain(self) -> str:
        instances = self.instances(ended=True)
        rows = [" ".join(str(each[key]) for key in ("id", "group", "state", "problem")) for each in instances]
        calls = [call for call in self.calls() if call["write"] or call["error"]][-15:]
        said = [f"{call['action']} {call['error'] or ''} {call.get('message') or ''}" for call in calls]
        parts = ["--- instances", *rows, *log_lines("sandbox", self._ledger.id)[-5:], "--- writes and errors", *said]
        return "\n".join([super().explain(), *parts])

    def _freshness(self) -> Callable[[Object], bool]:
        cluster = management().read("TargetCluster", self.get()["spec"].get("cluster", "default"))
        least = cluster["metadata"]["generation"] if cluster else 0
        return lambda item: is_current(item) and item["status"].get("observedClusterGeneration", least) >= least
