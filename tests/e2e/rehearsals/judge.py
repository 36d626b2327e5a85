"""Sets a case up, rehearses its edit with `drover plan`, and then lets the operator and the scheduler carry it out."""

import json
import time
from dataclasses import dataclass

from harness import Group, Scene, drover, size
from harness.apps import TOLERATES_ALL, claim
from harness.kube import Object
from harness.resource import condition
from harness.teardown import is_settled
from harness.waiting import PATIENCE
from harness.workload import Workload, serves
from rehearsals.cases import MANAGED, SELF_MANAGED, App, Case
from sandbox.kube.pods import is_unschedulable

CASE_LABEL = "e2e/case"
STUCK_SECONDS = 15
"""Longer than the scheduler's longest backoff."""


@dataclass(frozen=True)
class Verdict:
    case: Case
    findings: list[Object]
    """Those about fit."""
    finished: bool
    """The group matches its spec, and every pod runs."""
    last_words: str

    @property
    def blocks(self) -> bool:
        return any(each["severity"] == "Blocks" for each in self.findings)


def judge(case: Case) -> Verdict:
    scene = Scene(restores_sandbox=False)
    try:
        group, apps = _set_up(scene, case)
        manifest = scene.manifest(case.kind, group.name, **_merged(group.get()["spec"], case.edit))
        [plan] = json.loads(drover("plan", "-f", "-", "-o", "json", stdin=json.dumps(manifest)).stdout)
        assert plan["notRehearsed"] is None, plan
        group.patch(**case.edit, rollout={"rehearsal": "Off", "drainTimeout": "5s"})
        finished = _finishes(group, apps)
        findings = [each for each in plan["findings"] if each["check"] == "Fit"]
        return Verdict(case, findings, finished, group.condition("UpToDate")["message"])
    finally:
        scene.release()


def _merged(spec: Object, edit: Object) -> Object:
    labels = {key: value for key, value in (spec["labels"] | edit.get("labels", {})).items() if value is not None}
    return spec | edit | {"labels": labels}


def _set_up(scene: Scene, case: Case) -> tuple[Group, list[Workload]]:
    own = {CASE_LABEL: scene.id}
    group = scene.group(case.kind, **case.spec | {"labels": case.spec["labels"] | own})
    if case.neighbour:
        scene.group(SELF_MANAGED, "neighbour", instanceTypes=[case.neighbour], scaling=size(1), labels=own).wait_ready()
    nodes = group.wait_ready()["nodes"]["desired"] + bool(case.neighbour)
    if case.daemon_requests:
        daemon = scene.track(group, "agent", nodes)
        template = _template(daemon, App("agent", "plain", nodes, case.daemon_requests, TOLERATES_ALL), own)
        daemon.apply("DaemonSet", selector=daemon.selector, template=template)
        daemon.wait_ready()
    return group, list(filter(None, (_deploy(scene, group, app, own) for app in case.apps)))


def _template(workload: Workload, app: App, node_selector: Object) -> Object:
    container: Object = {"name": "app", "image": "app", "resources": {"requests": app.requests}}
    if app.trait == "host port":
        container["ports"] = [{"containerPort": 80, "hostPort": 8080}]
    if app.trait == "group name" and workload.group.kind == MANAGED:
        node_selector = node_selector | {"eks.amazonaws.com/nodegroup": workload.group.status["awsName"]}
    spec = {"containers": [container], "nodeSelector": node_selector | app.node_selector, **app.pod_spec}
    return {"metadata": {"labels": {"app": app.name}}, "spec": spec}


def _deploy(scene: Scene, group: Group, app: App, node_selector: Object) -> Workload | None:
    """An app that does not fit even before the change is removed again."""
    workload = scene.track(group, app.name, app.replicas)
    spec = {
        "replicas": app.replicas,
        "selector": workload.selector,
        "template": _template(workload, app, node_selector),
    }
    kind = "StatefulSet" if app.trait == "volume" else "Deployment"
    if kind == "StatefulSet":
        spec |= {"podManagementPolicy": "Parallel", "volumeClaimTemplates": [claim("data")]}
    workload.apply(kind, **spec)
    group.until(f"{app.name} to be scheduled", lambda: _runs(workload) or any(map(is_unschedulable, workload.pods())))
    if _runs(workload):
        return workload
    group.cluster.kube.delete(kind, app.name, workload.namespace)
    group.until(f"{app.name} to go", lambda: not workload.pods())
    return None


def _runs(workload: Workload) -> bool:
    return sum(map(serves, workload.pods())) == workload.replicas


def _finishes(group: Group, apps: list[Workload]) -> bool:
    """It does not if the same pods have no node for `STUCK_SECONDS`, while drover has ended or can go no further."""
    stuck: tuple[object, float] = (None, 0)
    outcome: list[bool] = []

    def is_decided() -> bool:
        nonlocal stuck
        item = group.get()
        if is_settled(item) and all(map(_runs, apps)):
            outcome.append(True)
        elif is_settled(item) or condition(item, "Ready").get("reason") == "PodsUnschedulable":
            pending = {pod["metadata"]["uid"] for app in apps for pod in app.pods() if is_unschedulable(pod)}
            # The messages quote the scheduler, which also counts the nodes of the other cases.
            state = (pending, is_settled(item), item["status"].get("nodes"), item["status"].get("rollout"))
            if state != stuck[0]:
                stuck = (state, time.monotonic())
            elif time.monotonic() - stuck[1] > STUCK_SECONDS and (pending or not is_settled(item)):
                outcome.append(False)
        return bool(outcome)

    group.until("the change to end or to stick", is_decided, 2 * PATIENCE)
    return outcome[0]
