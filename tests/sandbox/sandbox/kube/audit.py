"""What an API server's audit log says about the operator's requests, and about who wrote aws-auth."""

import json
import threading
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from sandbox.kube.client import Object

READ_VERBS = ["get", "list", "watch"]
WRITE_VERBS = ["create", "update", "patch", "delete", "deletecollection"]
# A review is created like an object, but is only a question.
REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")
# Nothing else in the sandbox uses a ServiceAccount, so any one is the operator's, however it was installed.
OPERATOR_GROUPS = ["drover", "system:serviceaccounts"]
LEASE_NAMESPACE = "drover-lease"
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {
            "level": "Metadata",
            "verbs": WRITE_VERBS,
            "resources": [{"group": "", "resources": ["configmaps"], "resourceNames": ["aws-auth"]}],
        },
        {"level": "Metadata", "userGroups": OPERATOR_GROUPS, "omitStages": ["RequestReceived", "ResponseStarted"]},
    ],
}


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()
        self._lock = threading.Lock()
        self._offset = 0
        self._requests: list[Object] = []
        self._reads: Counter[str] = Counter()
        self._aws_auth_writer: str | None = None

    def operator_requests(self) -> list[Object]:
        """Its writes, and whatever it was forbidden."""
        with self._lock:
            self._catch_up()
            return list(self._requests)

    def operator_reads(self) -> Counter[str]:
        """By verb and resource. A watch counts when it ends."""
        with self._lock:
            self._catch_up()
            return self._reads.copy()

    def forget(self) -> None:
        with self._lock:
            self._catch_up()
            self._requests.clear()

    def last_aws_auth_writer(self) -> str | None:
        with self._lock:
            self._catch_up()
            return self._aws_auth_writer

    def _catch_up(self) -> None:
        with self.path.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                self._note(json.loads(line))

    def _note(self, event: Object) -> None:
        if event["stage"] == "RequestReceived":
            named = parse_qs(urlsplit(event["requestURI"]).query).get("fieldManager")
            self._aws_auth_writer = named[0] if named else event.get("userAgent", "").split("/")[0]
            return
        if not set(OPERATOR_GROUPS) & set(event["user"].get("groups", [])):
            return
        subject = event.get("objectRef", {})
        if event["verb"] in READ_VERBS:
            self._reads[f"{event['verb']} {subject.get('resource', event['requestURI'])}"] += 1
        code = event.get("responseStatus", {}).get("code")
        write = event["verb"] in WRITE_VERBS and subject.get("apiGroup") not in REVIEW_GROUPS
        # The operator renews its claim on a cluster all the time.
        is_claim = subject.get("namespace") == LEASE_NAMESPACE and subject.get("resource") == "leases"
        if (write and not is_claim) or code == 403:
            resource = "/".join(filter(None, [subject.get("resource"), subject.get("subresource")]))
            self._requests.append(
                {
                    "time": event["requestReceivedTimestamp"],
                    "verb": event["verb"],
                    "resource": resource or event["requestURI"],
                    "namespace": subject.get("namespace"),
                    "name": subject.get("name"),
                    "code": code,
                    "write": write,
                }
            )
