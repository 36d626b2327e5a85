"""What one worker watches in an EKS cluster."""

import functools
import threading
import time
from urllib.parse import quote

import yaml

from harness.control import sandbox
from harness.kube import Kube, Object
from sandbox.kube.aws_auth import last_writer
from sandbox.kube.informer import Informer

MAPPED_ROLES = "drover.dev/mapped-roles"
_lock = threading.Lock()


def role_entries(aws_auth: Object | None) -> list[Object]:
    """The entries of mapRoles. There are none if it cannot be read."""
    try:
        entries = yaml.safe_load((aws_auth or {}).get("data", {}).get("mapRoles", ""))
    except yaml.YAMLError:
        return []
    return [each for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []


def foreign_changes(old: Object, new: Object) -> list[str]:
    """What a write to aws-auth changed that was not drover's."""
    noted, kept = old["metadata"].get("annotations", {}).get(MAPPED_ROLES, ""), role_entries(new)
    roles = [str(each.get("rolearn")) for each in role_entries(old) if each not in kept]
    lost = [role for role in roles if role not in noted and "/drover-" not in role]
    before, after = old.get("data", {}), new.get("data", {})
    return lost + [key for key in {*before, *after} - {"mapRoles"} if before.get(key) != after.get(key)]


class Target:
    def __init__(self, arn: str) -> None:
        self.kube = Kube(sandbox("GET", f"/clusters/{quote(arn, safe='')}/kubeconfig"))
        self.clobbered: list[tuple[float, str]] = []
        """When drover changed something foreign in aws-auth, and what."""
        self._pods: Informer | None = None
        self.kube.follow("ConfigMap", self._aws_auth_changed, "kube-system", "metadata.name=aws-auth")

    def pods(self) -> Informer:
        with _lock:
            self._pods = self._pods or self.kube.follow("Pod", lambda _old, _new: None)
            return self._pods

    def _aws_auth_changed(self, old: Object | None, new: Object | None) -> None:
        # The writer is known only for mapRoles, so an edit that leaves it alone is someone else's.
        if old and new and last_writer(new) == "drover" and role_entries(old) != role_entries(new):
            self.clobbered += [(time.time(), each) for each in foreign_changes(old, new)]


_target = functools.cache(Target)


def target(arn: str) -> Target:
    with _lock:
        return _target(arn)
