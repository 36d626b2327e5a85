"""A load balancer for each Service of that type. It sends to instances, and learns of changes late."""

import time
from collections import Counter
from dataclasses import dataclass, field

from sandbox.kube import node_object, nodes
from sandbox.kube.client import Object, is_ready, key_of
from sandbox.kube.settings import seconds
from sandbox.kube.view import View

TARGET_LABELS = "service.beta.kubernetes.io/aws-load-balancer-target-node-labels"
SERVICE_NAME = "kubernetes.io/service-name"
LAG_SECONDS = 2
SECONDS_BETWEEN_REQUESTS = 0.2


@dataclass
class Balancer:
    namespace: str
    sent: int = 0
    refused: int = 0
    """The requests that found no target, or no Ready pod behind it."""
    lost_to: Counter[str] = field(default_factory=Counter)
    """The requests that went to an ended instance, by its id."""
    targets: set[str] = field(default_factory=set)
    """Instance ids."""
    wrong_since: dict[str, float] = field(default_factory=dict)
    """The instances that it has yet to add or to drop."""
    has_served: bool = False

    def follow(self, wanted: set[str], now: float, lag: float) -> None:
        self.wrong_since = {each: self.wrong_since.get(each, now) for each in wanted ^ self.targets}
        due = {each for each, since in self.wrong_since.items() if now - since >= lag}
        self.targets ^= due
        self.wrong_since = {each: since for each, since in self.wrong_since.items() if each not in due}

    def send(self, running: set[str], has_endpoint: bool) -> None:
        """One request to each target. Clients come once the service has first been able to answer."""
        self.has_served |= bool(self.targets) and has_endpoint
        if not self.has_served:
            return
        if not self.targets:
            self.sent += 1
            self.refused += 1
            return
        self.sent += len(self.targets)
        self.lost_to.update(self.targets - running)
        if not has_endpoint:
            self.refused += len(self.targets & running)


def traffic(balancers: list[Balancer]) -> Object:
    lost_to = sum((each.lost_to.copy() for each in balancers), Counter[str]())
    return {
        "sent": sum(each.sent for each in balancers),
        "lost": lost_to.total(),
        "lostTo": lost_to,
        "refused": sum(each.refused for each in balancers),
        "idle": sum(not each.sent for each in balancers),
    }


class LoadBalancers:
    def __init__(self, view: View) -> None:
        self._view = view
        self._balancers: dict[str, Balancer] = {}
        """By the uid of the Service. Their counts outlast it."""
        view.services.listen(lambda _old, _new: view.queue.add(self._tick))

    def balancers(self) -> list[Balancer]:
        return list(self._balancers.values())

    def _tick(self) -> None:
        services = [each for each in self._view.services.all() if each["spec"]["type"] == "LoadBalancer"]
        running = {name for name, host in list(self._view.hosts.items()) if not host.ended}
        for service in services:
            metadata = service["metadata"]
            balancer = self._balancers.setdefault(metadata["uid"], Balancer(metadata["namespace"]))
            balancer.follow(self._wanted(service), time.monotonic(), seconds(service, "lag-seconds", LAG_SECONDS))
            balancer.send(running, self._has_endpoint(service))
        if services:
            self._view.queue.add(self._tick, delay=SECONDS_BETWEEN_REQUESTS)

    def _wanted(self, service: Object) -> set[str]:
        """A cordon makes no difference."""
        pairs = service["metadata"].get("annotations", {}).get(TARGET_LABELS, "").split(",")
        labels = dict(pair.split("=") for pair in pairs if pair)
        chosen = (node for node in self._view.nodes.all() if nodes.has_labels(node, labels) and is_ready(node))
        included = (node for node in chosen if not nodes.is_excluded(node))
        return set(filter(None, map(node_object.instance_id_of, included)))

    def _has_endpoint(self, service: Object) -> bool:
        for each in self._view.endpoint_slices.all():
            metadata = each["metadata"]
            is_own = f"{metadata['namespace']}/{metadata.get('labels', {}).get(SERVICE_NAME)}" == key_of(service)
            if is_own and any(endpoint["conditions"].get("ready") for endpoint in each.get("endpoints") or []):
                return True
        return False
