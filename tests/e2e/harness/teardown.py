"""Deleting a scene's objects as a user would, and then whatever they left."""

import contextlib
import time

from botocore.exceptions import ClientError

from harness.cluster import Cluster
from harness.group import Group
from harness.kube import ApiError, Object, management
from harness.ledger import OBJECT, OWNER, Ledger, mentions
from harness.resource import Resource, is_current, is_true
from harness.waiting import wait_for
from harness.workload import Workload

SECONDS_TO_VANISH = 20
SECONDS_TO_START = 30
WORKLOAD_KINDS = (
    *("Service", "Database", "PodDisruptionBudget"),
    *("Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Job", "Pod", "PersistentVolumeClaim"),
)
"""In the order in which they are deleted."""


def is_settled(item: Object | None) -> bool:
    return item is not None and is_current(item) and is_true(item, "Ready") and is_true(item, "UpToDate")


def stranded_pods(workloads: list[Workload]) -> list[str]:
    """The pods that stay Pending on a group that says it is done. One that has just moved gets a moment to start."""

    def stranded() -> list[str]:
        found = []
        for each in workloads:
            # A test may have stopped or deleted the cluster.
            with contextlib.suppress(ApiError):
                if is_settled(management().read(each.group.kind, each.group.name, each.group.namespace)):
                    found += each.stranded()
        return found

    with contextlib.suppress(AssertionError):
        wait_for("the pods to start", lambda: not stranded(), SECONDS_TO_START)
        return []
    return stranded()


def delete_objects(objects: list[Resource], timeout: float) -> None:
    """Approves each deletion that asks for it."""
    for each in objects:
        each.delete(wait=False)
    waiting = list(objects)

    def all_gone() -> bool:
        for each in waiting[:]:
            item = management().read(each.kind, each.name, each.namespace)
            if item is None:
                waiting.remove(each)
            elif mentions(item.get("status"), {"AwaitingApproval"}) and "plan" in item["status"]:
                with contextlib.suppress(ApiError):
                    each.annotate("drover.dev/approve", item["status"]["plan"].get("id"))
        return not waiting

    wait_for("the test's objects to go", all_gone, timeout, lambda: "\n".join(each.explain() for each in waiting))


def abandon(objects: list[Resource]) -> None:
    for each in objects:
        with contextlib.suppress(ApiError):
            each.delete(wait=False)
            management().patch(each.kind, each.name, each.namespace, body={"metadata": {"finalizers": None}})


def _is_observed(each: Resource) -> bool:
    return any(item["spec"].get("mode") == "Observe" for item in each.history()[-1:])


def _left(ledger: Ledger, groups: list[Group], clusters: list[Cluster]) -> list[str]:
    rows: list[tuple[str, Object]] = [(kind, row) for kind, rows in ledger.inventory().items() for row in rows]
    kept = {row["tags"].get(OBJECT) for _, row in rows if "drover.dev/retained" in row["tags"]}
    kept |= {repr(group) for group in groups if _is_observed(group) or _is_observed(group.cluster)}
    left = [f"{kind} {row['name']}" for kind, row in rows if row["tags"].get(OBJECT, "") not in {"", *kept}]

    roles = {row["id"] for kind, row in rows if kind == "roles"}
    made = {key for (kind, key), row in ledger.first_seen.items() if kind == "roles" and OWNER in row["tags"]}
    mappings = [row["name"] for kind, row in rows if kind == "accessEntries"]
    for cluster in clusters:
        # A test may have deleted the cluster.
        with contextlib.suppress(ApiError):
            mappings += [str(entry.get("rolearn")) for entry in cluster.role_entries()]
    return left + [f"the mapping of {role}" for role in mappings if role in made - roles]


def leftovers(ledger: Ledger, groups: list[Group], clusters: list[Cluster]) -> list[str]:
    """What drover made and neither deleted nor retained. Instances and volumes get a moment to go."""
    deadline = time.monotonic() + SECONDS_TO_VANISH
    while (left := _left(ledger, groups, clusters)) and time.monotonic() < deadline:
        time.sleep(1)
    return left


def sweep(ledger: Ledger, clusters: list[Cluster]) -> None:
    """Removes the capacity that is left, so that its nodes do not burden later tests."""

    def swept() -> bool:
        found, asked = ledger.inventory(), False
        for cluster in clusters:
            for kind in ("nodegroups", "fargateProfiles", "autoScalingGroups"):
                for row in found.get(kind, []):
                    if (row["account"], row["region"]) == (cluster.account, cluster.region):
                        asked |= _delete(cluster, kind, row)
        return not asked

    with contextlib.suppress(AssertionError):
        wait_for("the leftovers to go", swept, SECONDS_TO_VANISH, every=1)


def _delete(cluster: Cluster, kind: str, row: Object) -> bool:
    """Says whether it is this cluster's to delete."""
    name = row["name"]
    if "eks:nodegroup-name" in row["tags"] or (
        kind != "autoScalingGroups" and f"/{cluster.eks_name}/" not in row["id"]
    ):
        return False
    # It may be busy, or already going.
    with contextlib.suppress(ClientError):
        if kind == "nodegroups":
            cluster.aws("eks").delete_nodegroup(clusterName=cluster.eks_name, nodegroupName=name)
        elif kind == "fargateProfiles":
            cluster.aws("eks").delete_fargate_profile(clusterName=cluster.eks_name, fargateProfileName=name)
        else:
            cluster.aws("autoscaling").delete_auto_scaling_group(AutoScalingGroupName=name, ForceDelete=True)
    return True
