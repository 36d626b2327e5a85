"""One group of drover's, through its creation, a roll and its deletion. AWS and the cluster confirm each step."""

import time

from conformance import resources
from conformance.account import Account
from conformance.aws import Json
from conformance.local_drover import LocalDrover
from conformance.names import TAG
from conformance.terminal import say
from conformance.waiting import MINUTE, OPERATION, Failure, wait_for
from conformance.workload import Workload
from sandbox.kube.client import MERGE_PATCH
from sandbox.kube.manifests import plural_of

VERSION = "eks.drover.dev/v1alpha1"
PARTS = {"NodeGroup": "managed", "SelfManagedNodeGroup": "selfmanaged", "FargateProfile": "fargate"}
DISK_AFTER_ROLL = 21
AFTERMATH = 10 * MINUTE
"""Until pods and AWS's lists have caught up with what drover reports."""
_FINAL_STALLS = (
    *("InvalidSpec", "RoleConflict", "VersionUnavailable", "VersionSkew", "QuotaExceeded", "AwsAuthInvalid"),
    *("CreateFailed", "DeleteFailed", "RolloutFailed", "RolledBack", "NodesNotJoining", "UnknownState"),
)
_NO_LOAD_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"


class Lifecycle:
    def __init__(self, account: Account, drover: LocalDrover, kind: str, image: str) -> None:
        self._account, self._drover, self._kind = account, drover, kind
        self._name, self._is_fargate = account.run.named(PARTS[kind]), kind == "FargateProfile"
        self._objects = f"/apis/{VERSION}/namespaces/default/{plural_of(kind)}"
        self._path = f"{self._objects}/{self._name}"
        self._workload = Workload(account, self._name, image, self._is_fargate)
        self.last_words = ""
        """The reason and the message that drover last gave."""
        self._stalled_since: float | None = None
        self._first_pod: Json = {}

    def create(self) -> None:
        body = {"apiVersion": VERSION, "kind": self._kind, "metadata": {"name": self._name}, "spec": self._spec()}
        self._drover.client.call("POST", self._objects, body)
        status = self._wait_until_applied()
        self._workload.create()
        self._first_pod = self._wait_for_pod(status)

    def roll(self) -> None:
        second_selector = {"namespace": self._workload.namespace, "labels": {TAG: f"{self._name}-more"}}
        edit = {"selectors": [self._selector(), second_selector]} if self._is_fargate else {"diskSize": DISK_AFTER_ROLL}
        old_node = self._first_pod["spec"]["nodeName"]
        self._drover.client.call("PATCH", self._path, {"spec": edit}, MERGE_PATCH)
        pod = self._wait_for_pod(self._wait_until_applied())
        if pod["spec"]["nodeName"] == old_node:
            raise Failure("drover reports the roll as done, but the pod is still on its old node")
        wait_for("the old node to go", lambda: not self._account.kube.find(f"/api/v1/nodes/{old_node}"), AFTERMATH)
        if not self._is_fargate and (sizes := self._disk_sizes(pod["spec"]["nodeName"])) != [DISK_AFTER_ROLL]:
            raise Failure(f"the new node has disks of {sizes} GiB, and not one of {DISK_AFTER_ROLL}")

    def delete(self) -> None:
        self._workload.delete()
        self._drover.client.call("DELETE", self._path)
        wait_for("the object to go", lambda: self._read() is None, OPERATION, lambda: self.last_words)

        def left() -> list[str]:
            return resources.kinds_left(self._account, PARTS[self._kind])

        wait_for("its resources to go", lambda: not left(), AFTERMATH, lambda: f"drover left: {', '.join(left())}")

    def _selector(self) -> Json:
        return {"namespace": self._workload.namespace, "labels": {TAG: self._name}}

    def _spec(self) -> Json:
        subnets = {"subnetIDs": self._account.chosen_subnets} if self._account.chosen_subnets else {}
        if self._is_fargate:
            return {"selectors": [self._selector()], **subnets}
        return {
            "scaling": {"min": 1, "max": 1, "desired": 1},
            "labels": {TAG: self._name, _NO_LOAD_BALANCERS: "true"},
            "taints": [{"key": TAG, "value": self._name, "effect": "NoSchedule"}],
            # By this the clean-up knows which group a volume belongs to.
            "tags": {f"{TAG}-group": self._name},
            **subnets,
        }

    def _read(self) -> Json | None:
        """Raises once the object is stalled for good."""
        self._drover.keep_running()
        found = self._drover.client.find(self._path)
        conditions = _conditions(found) if found else {}
        if latest := conditions.get("Stalled") or conditions.get("Reconciling") or conditions.get("Ready"):
            if not self.last_words.startswith(f"{latest['reason']}:"):
                say(f"{self._kind} is {latest['reason']}")
            self.last_words = f"{latest['reason']}: {latest.get('message', '')}"
        if stall := conditions.get("Stalled"):
            self._stalled_since = self._stalled_since or time.monotonic()
            if stall["reason"] in _FINAL_STALLS or time.monotonic() - self._stalled_since > AFTERMATH:
                raise Failure(self.last_words)
        else:
            self._stalled_since = None
        return found

    def _wait_until_applied(self) -> Json:
        def status_at_rest() -> Json | None:
            found = self._read() or {}
            status = found.get("status", {})
            is_current = status and status.get("observedGeneration") == found["metadata"]["generation"]
            return status if is_current and _conditions(found).keys() == {"Ready", "UpToDate"} else None

        return wait_for("the group to be Ready and up to date", status_at_rest, OPERATION, lambda: self.last_words)

    def _wait_for_pod(self, status: Json) -> Json:
        def ready_pod() -> Json | None:
            self._drover.keep_running()
            return self._workload.ready_pod()

        pod = wait_for("its pod to be Ready", ready_pod, AFTERMATH, self._workload.explain)
        if self._is_fargate and pod["metadata"]["labels"].get("eks.amazonaws.com/fargate-profile") != status["awsName"]:
            raise Failure("the pod does not run under the profile that drover reports")
        return pod

    def _disk_sizes(self, node: str) -> list[int]:
        instance = self._account.kube.call("GET", f"/api/v1/nodes/{node}")["spec"]["providerID"].rpartition("/")[2]
        attached = [{"Name": "attachment.instance-id", "Values": [instance]}]
        return self._account.aws.every("ec2", "describe_volumes", "Volumes[].Size", Filters=attached)


def _conditions(item: Json) -> dict[str, Json]:
    """Those that are true, by type."""
    return {each["type"]: each for each in item.get("status", {}).get("conditions", []) if each["status"] == "True"}
