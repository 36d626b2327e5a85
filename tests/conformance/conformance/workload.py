"""One pod in the run's own namespace, which only one of the run's groups can take."""

from conformance.account import Account
from conformance.aws import Json
from conformance.names import TAG
from sandbox.kube.client import is_ready

IMAGE = "busybox:1.37"


def namespace_of(account: Account) -> str:
    return account.run.named("pods")


def create_namespace(account: Account) -> None:
    metadata = {"name": namespace_of(account), "labels": account.run.tags}
    account.kube.call("POST", "/api/v1/namespaces", {"metadata": metadata})


class Workload:
    def __init__(self, account: Account, group: str, image: str, on_fargate: bool) -> None:
        self._kube, self._group, self._image, self._on_fargate = account.kube, group, image, on_fargate
        self.namespace = namespace_of(account)
        self._deployments = f"/apis/apps/v1/namespaces/{self.namespace}/deployments"

    def create(self) -> None:
        labels = {TAG: self._group}
        container = {
            "name": "sleep",
            "image": self._image,
            "command": ["sleep", "86400"],
            "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "16Mi"}},
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        pod: Json = {
            "containers": [container],
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        }
        if not self._on_fargate:
            pod |= {"nodeSelector": labels, "tolerations": [{"key": TAG, "value": self._group, "effect": "NoSchedule"}]}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        self._kube.call("POST", self._deployments, {"metadata": {"name": self._group}, "spec": spec})

    def delete(self) -> None:
        self._kube.call("DELETE", f"{self._deployments}/{self._group}")

    def ready_pod(self) -> Json | None:
        return next((pod for pod in self._pods() if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]), None)

    def explain(self) -> str:
        """Reasons alone, since the scheduler's messages name the user's taints."""
        states = []
        for status in (pod["status"] for pod in self._pods()):
            waits = [each["state"].get("waiting", {}) for each in status.get("containerStatuses", [])]
            states += [status["phase"], *(each.get("reason") for each in [*status.get("conditions", []), *waits])]
        return f"It is {', '.join(filter(None, states)) or 'not created'}."

    def _pods(self) -> list[Json]:
        return self._kube.items(f"/api/v1/namespaces/{self.namespace}/pods?labelSelector={TAG}%3D{self._group}")
