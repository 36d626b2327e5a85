"""An admission webhook that brings the operator's Kubernetes writes before `Holds`."""

import json

from sandbox.holds import Holds
from sandbox.kube import manifests
from sandbox.kube.audit import OPERATOR_GROUPS
from sandbox.kube.client import Object, tolerating
from sandbox.kube.control_plane import ControlPlane
from sandbox.kube.webhooks import Webhooks

API_VERSION = "admissionregistration.k8s.io/v1"
NAME = "holds.sandbox.drover.dev"
CONDITIONS = {
    "operator": f"request.userInfo.groups.exists(group, group in {json.dumps(OPERATOR_GROUPS)})",
    "state": "!(request.resource.resource in ['events', 'leases'])",
}


class WriteHook:
    def __init__(self, plane: ControlPlane, holds: Holds) -> None:
        self._plane, self._holds = plane, holds
        self._server = Webhooks(plane.pki)
        self._server.hooks["/hold"] = self._review
        everything = {key: ["*"] for key in ("apiGroups", "apiVersions", "operations")} | {"resources": ["*/*"]}
        webhook = {
            "name": NAME,
            "clientConfig": {"url": f"{self._server.url}/hold", "caBundle": plane.pki.ca_base64},
            "rules": [everything],
            "matchConditions": [{"name": name, "expression": text} for name, text in CONDITIONS.items()],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        configuration = {"kind": "ValidatingWebhookConfiguration", "metadata": {"name": NAME}, "webhooks": [webhook]}
        manifests.apply(plane.client, [{"apiVersion": API_VERSION, **configuration}], "")

    def remove(self) -> None:
        """The server stays up, since the API server hears of this a moment later."""
        with tolerating(404):
            self._plane.client.call("DELETE", f"/apis/{API_VERSION}/validatingwebhookconfigurations/{NAME}")

    def _review(self, review: Object) -> Object:
        request = review["request"]
        resource = "/".join(filter(None, [request["resource"]["resource"], request.get("subResource")]))
        params = {key: request.get(key) for key in ("namespace", "name", "object", "oldObject")}
        allowed = self._holds.admits("kubernetes", f"{request['operation']} {resource}", params)
        verdict = {"allowed": True} if allowed else {"allowed": False, "status": {"code": 503, "message": "dropped"}}
        return {"response": {"uid": request["uid"], **verdict}}
