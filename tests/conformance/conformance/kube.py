"""The EKS cluster's API, reached as drover reaches it: by its endpoint and a token. No kubeconfig is read."""

import base64
import http.client
import json
import ssl
import time
import urllib.error
import urllib.request

from conformance.aws import Aws, Json
from sandbox.kube.client import UNREACHABLE, ApiError, tolerating

ATTEMPTS = 5
_PASSING = (UNREACHABLE, 429, 500, 502, 503, 504)
RBAC = "/apis/rbac.authorization.k8s.io/v1"


class Kube:
    def __init__(self, aws: Aws, cluster: Json) -> None:
        self._aws, self._cluster = aws, cluster
        authority = base64.b64decode(cluster["certificateAuthority"]["data"]).decode()
        self._tls = ssl.create_default_context(cadata=authority)
        # Python 3.13 asks for key identifiers, which Kubernetes' own clients do not.
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        """A read is repeated after an error that tends to pass."""
        for attempt in range(1, ATTEMPTS if method == "GET" else 1):
            with tolerating(*_PASSING):
                return self._send(method, path, body)
            time.sleep(attempt)
        return self._send(method, path, body)

    def find(self, path: str) -> Json | None:
        with tolerating(404):
            return self.call("GET", path)
        return None

    def items(self, path: str) -> list[Json]:
        return list(self.call("GET", path)["items"])

    def may(self, verb: str, group: str, resource: str) -> bool:
        review = {"spec": {"resourceAttributes": {"verb": verb, "group": group, "resource": resource}}}
        with tolerating(401, 403):
            reply = self.call("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
            return bool(reply["status"]["allowed"])
        return False

    def _send(self, method: str, path: str, body: Json | None) -> Json:
        token = self._aws.cluster_token(self._cluster["name"])
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        payload = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self._cluster["endpoint"] + path, payload, headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=30, context=self._tls) as response:
                return dict(json.load(response))
        except urllib.error.HTTPError as error:
            with error:
                text = error.read().decode(errors="replace")
            raise ApiError(error.code, json.loads(text).get("message", "") if text[:1] == "{" else text) from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise ApiError(UNREACHABLE, f"the cluster's API does not answer: {error}") from error
