"""An eviction is two writes in the API server: it takes room from the budget, and then deletes the pod.

A client that dies between them leaves a running pod in the budget's `status.disruptedPods`. The budget then refuses
every eviction, that pod's too, until the disruption controller drops the entry two minutes later.
"""

import threading
from datetime import datetime
from functools import partial

import pytest

from harness import holds_for, operator
from harness.changes import loaded, running
from harness.waiting import PATIENCE
from sandbox.kube import manifests
from sandbox.kube.pki import Pki
from sandbox.kube.webhooks import Webhooks

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
CONTROLLER_TIMEOUT = 120


def kill_at_the_first_eviction(scene, folder):
    """A webhook kills drover while the API server writes the budget. The event is set once it has."""
    killed, pki = threading.Event(), Pki(folder)

    def review(request):
        if request["request"]["object"]["status"].get("disruptedPods") and not killed.is_set():
            operator.kill()
            killed.set()
        return {"response": {"uid": request["request"]["uid"], "allowed": True}}

    server = Webhooks(pki)
    server.hooks["/budget"] = review
    scene.defer(server.stop)
    rule = {"apiGroups": ["policy"], "apiVersions": ["v1"], "resources": ["poddisruptionbudgets/status"]}
    webhook = {
        "name": "budgets.e2e.drover.dev",
        "clientConfig": {"url": f"{server.url}/budget", "caBundle": pki.ca_base64},
        "rules": [{**rule, "operations": ["UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    manifests.apply(scene.cluster.kube, [{**head, "metadata": {"name": scene.id}, "webhooks": [webhook]}], "")
    scene.defer(partial(scene.cluster.kube.call, "DELETE", f"{CONFIGURATIONS}/{scene.id}"))
    return killed


@pytest.mark.slow
@pytest.mark.exclusive
def test_after_a_kill_in_mid_eviction_the_drain_waits_for_the_budget_and_then_goes_on(scene, tmp_path):
    group, app = loaded(scene, "SelfManagedNodeGroup", nodes=1, min_available=2)
    killed = kill_at_the_first_eviction(scene, tmp_path)
    group.patch(instanceTypes=["m5.large"])
    group.until("the kill", killed.is_set)
    group.until("the budget's entry", scene.disrupted_pods)
    [(pod, since)] = scene.disrupted_pods().items()

    operator.start()
    group.wait_reason("DrainBlocked")
    holds_for("every pod stays", lambda: app.least_ready_pods == 3)
    assert pod in [each["metadata"]["name"] for each in app.pods()]
    group.wait_ready(CONTROLLER_TIMEOUT + PATIENCE)

    removals = [each for each in scene.kube_writes() if each["resource"].startswith("pods")]
    assert {each["resource"] for each in removals} == {"pods/eviction"}
    first = min(datetime.fromisoformat(each["time"]) for each in removals if each["code"] in (200, 201))
    assert (first - datetime.fromisoformat(since)).total_seconds() >= CONTROLLER_TIMEOUT
    assert running(group, "type") == ["m5.large"]
    assert app.least_ready_pods == 2
