"""A webhook that refuses evictions, and the operator behind it that moves a pod once its eviction is asked for."""

from sandbox.kube import pods
from sandbox.kube.client import Object
from sandbox.kube.settings import PREFIX, setting
from sandbox.kube.view import View

NAME = "evictions.sandbox.drover.dev"
NAMESPACE_LABEL = f"{PREFIX}eviction-webhook"
REFUSALS = {
    "429": (429, "the pod is not ready to be moved"),
    "500": (500, "the pod's operator failed"),
    "move": (429, "the pod will be moved by its operator"),
}
SECONDS_TO_MOVE = 1


def configuration(url: str, ca_base64: str) -> Object:
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": NAME},
        "webhooks": [
            {
                "name": NAME,
                "clientConfig": {"url": url, "caBundle": ca_base64},
                "rules": [rule],
                "namespaceSelector": {"matchLabels": {NAMESPACE_LABEL: "true"}},
                "admissionReviewVersions": ["v1"],
                "sideEffects": "NoneOnDryRun",
                "timeoutSeconds": 30,
            }
        ],
    }


class EvictionWebhook:
    def __init__(self, view: View) -> None:
        self._view = view

    def review(self, review: Object) -> Object:
        request = review["request"]
        pod = self._view.pods.get(f"{request['namespace']}/{request['name']}")
        if pod is None or not (answer := setting(pod, "on-eviction")):
            return {"response": {"uid": request["uid"], "allowed": True}}
        if answer == "move" and not request.get("dryRun"):
            self._view.queue.add(lambda: pods.delete(self._view.addons, pod), delay=SECONDS_TO_MOVE)
        code, message = REFUSALS[answer]
        return {"response": {"uid": request["uid"], "allowed": False, "status": {"code": code, "message": message}}}
