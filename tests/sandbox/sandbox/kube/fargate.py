"""Fargate: a webhook claims matching pods as they are created, and each gets a node of its own."""

import base64
import fnmatch
import ipaddress
import itertools
import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sandbox.kube import identity, node_object, pods
from sandbox.kube.client import STRATEGIC_PATCH, Object, key_of, tolerating
from sandbox.kube.kubelet_pods import KubeletPods
from sandbox.kube.view import NODES, View
from sandbox.ports import FargateProfile, FargateSelector, Principal

log = logging.getLogger(__name__)

PROFILE_LABEL = "eks.amazonaws.com/fargate-profile"
SCHEDULER = "fargate-scheduler"


def webhook_configuration(url: str, ca_base64: str) -> Object:
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "0500-amazon-eks-fargate-mutation.amazonaws.com"},
        "webhooks": [
            {
                "name": "0500-amazon-eks-fargate-mutation.amazonaws.com",
                "clientConfig": {"url": url, "caBundle": ca_base64},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": 30,
            }
        ],
    }


def matching(profiles: Iterable[FargateProfile], namespace: str, labels: Mapping[str, str]) -> list[str]:
    """The names of the profiles that select a pod, the winner first (FG-7, FG-8)."""
    return sorted(
        profile.name for profile in profiles if any(_selects(each, namespace, labels) for each in profile.selectors)
    )


def _selects(selector: FargateSelector, namespace: str, labels: Mapping[str, str]) -> bool:
    return _like(namespace, selector.namespace) and all(
        any(_like(key, wanted_key) and _like(value, wanted_value) for key, value in labels.items())
        for wanted_key, wanted_value in selector.labels.items()
    )


def _like(text: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(text, pattern.replace("[", "[[]"))


@dataclass
class Task:
    """The machine of one pod."""

    pod_uid: str
    node_name: str
    profile: FargateProfile
    mapped: bool = True


class Fargate:
    def __init__(self, view: View, kubelets: KubeletPods) -> None:
        self._view = view
        self._pods = kubelets
        self._tasks: dict[str, Task] = {}
        self._numbers = itertools.count(2)
        view.pods.listen(self._changed)

    def admit(self, review: Object) -> Object:
        request = review["request"]
        pod, response = request["object"], {"uid": request["uid"], "allowed": True}
        labels = pod["metadata"].get("labels", {})
        names = matching(self._view.cluster.fargate_profiles, request["namespace"], labels)
        if names and not pods.is_daemon(pod) and not pod["spec"].get("nodeName"):
            patch = [
                {"op": "add", "path": "/metadata/labels", "value": {PROFILE_LABEL: names[0], **labels}},
                {"op": "add", "path": "/spec/schedulerName", "value": SCHEDULER},
            ]
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        return {"response": response}

    def access_changed(self, cause: str, writer: str | None) -> None:
        for task in list(self._tasks.values()):
            mapped = self._refusal(task.profile, task.node_name) is None
            if task.mapped and not mapped and self._is_active(task.profile):
                who = {"instanceID": None, "node": task.node_name, "role": task.profile.role_arn}
                self._view.record("unmapped", **who, cause=cause, manager=writer)
            task.mapped = mapped
        for pod in self._view.pods.all():
            self._changed(None, pod)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        pod = new or old
        if pod and pod["spec"].get("schedulerName") == SCHEDULER:
            self._view.queue.add(self._sync, key_of(pod))

    def _sync(self, key: str) -> None:
        pod, task = self._view.pods.get(key), self._tasks.get(key)
        if task and (pod is None or pod["metadata"]["uid"] != task.pod_uid):
            with tolerating(404):
                self._view.eks.call("DELETE", f"{NODES}/{task.node_name}")
            self._pods.remove_node(task.node_name)
            del self._tasks[key]
            task = None
        if pod is None:
            return
        if task is None and not pod["spec"].get("nodeName") and not pods.is_ending(pod):
            task = self._launch(pod)
        if task is None:
            return
        if not self._is_active(task.profile):
            pods.delete(self._view.eks, pod, grace_seconds=0)
            if not pods.is_ending(pod):
                self._view.record("pods-deleted", instanceID=None, node=task.node_name, pods=[key])
        elif not pod["spec"].get("nodeName"):
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": task.node_name}}
            with tolerating(404, 409):
                self._view.eks.call("POST", f"{pods.path_of(pod)}/binding", binding)
        elif task.mapped != (task.node_name in self._view.live_nodes):
            status = {"status": {"conditions": node_object.conditions("ready" if task.mapped else "lost")}}
            with tolerating(404):
                self._view.kubelet.call("PATCH", f"{NODES}/{task.node_name}/status", status, STRATEGIC_PATCH)
            self._pods.set_node_live(task.node_name, task.mapped)

    def _launch(self, pod: Object) -> Task | None:
        cluster, labels = self._view.cluster, pod["metadata"].get("labels", {})
        name = labels.get(PROFILE_LABEL)
        if name not in matching(cluster.fargate_profiles, pod["metadata"]["namespace"], labels):
            return None
        profile = next(profile for profile in cluster.fargate_profiles if profile.name == name)
        number = next(self._numbers)
        address = str(ipaddress.ip_network(cluster.vpc_cidr)[-number])
        domain = "ec2.internal" if cluster.region == "us-east-1" else f"{cluster.region}.compute.internal"
        node_name = f"fargate-ip-{address.replace('.', '-')}.{domain}"
        if refusal := self._refusal(profile, node_name):
            log.info("%s gets no Fargate node: %s", key_of(pod), refusal)
            return None
        zone = profile.zones[number % len(profile.zones)]
        node = node_object.fargate_node(node_name, address, cluster.region, zone, cluster.version)
        self._view.kubelet.call("POST", NODES, node)
        self._pods.set_node_live(node_name, True)
        task = self._tasks[key_of(pod)] = Task(pod["metadata"]["uid"], node_name, profile)
        return task

    def _is_active(self, profile: FargateProfile) -> bool:
        return any(active.name == profile.name for active in self._view.cluster.fargate_profiles)

    def _refusal(self, profile: FargateProfile, node_name: str) -> str | None:
        role = Principal(profile.role_arn, profile.role_id, session_name=node_name)
        return identity.node_refusal(self._view.cluster, self._view.aws_auth, role, "fargate", "", node_name)
