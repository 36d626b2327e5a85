"""The share of the sandbox's records that belongs to one scene: whatever has its id in a name or a tag."""

import json
import re
import secrets
import threading
import time

from harness.control import call_log, sandbox, timeline
from harness.kube import Object

ANY_ID = re.compile(r"e2e[0-9a-f]{6}")
OWNER = "drover.dev/owner"
OBJECT = "drover.dev/object"

REVISIONS = {
    "NodeGroup": "nodegroups",
    "SelfManagedNodeGroup": "autoScalingGroups",
    "FargateProfile": "fargateProfiles",
}
"""For each kind of group, the kind under which an inventory lists its revisions."""

Inventory = dict[str, list[Object]]

_reading_requests = threading.Lock()
"""The sandbox would have no time left for the operator if every scene of a sweep asked at once."""


def mentions(record: object, needles: set[str]) -> bool:
    text = json.dumps(record)
    return any(needle in text for needle in needles)


def kube_requests(since: float) -> list[Object]:
    """The operator's writes and Forbidden requests, for whichever test."""
    with _reading_requests:
        return list(sandbox("GET", "/kube-writes", since=since))


def aws_calls(since: float) -> list[Object]:
    """The operator's calls, for whichever test."""
    return call_log.since(since)


class Ledger:
    def __init__(self, scene_id: str = "") -> None:
        self.id = scene_id or f"e2e{secrets.token_hex(3)}"
        self.began = time.time()
        self.first_seen: dict[tuple[str, str], Object] = {}
        """Each resource, by kind and id, as it was when an inventory first showed it."""
        self._instances: dict[str, Object] = {}
        self._earlier = set(self._listed()) if scene_id else set()
        """The instances of an earlier scene with this id."""

    def inventory(self) -> Inventory:
        found: Inventory = sandbox("GET", "/inventory", match=self.id)
        for kind, rows in found.items():
            for row in rows:
                self.first_seen.setdefault((kind, row["id"]), row)
        return {kind: rows for kind, rows in found.items() if rows}

    def instances(self) -> list[Object]:
        """Terminated ones too, even after AWS has forgotten them."""
        found = {key: each for key, each in self._listed().items() if key not in self._earlier}
        forgotten = {key: {**each, "state": "terminated", "ready": False} for key, each in self._instances.items()}
        self._instances = forgotten | found
        return list(self._instances.values())

    def node_events(self, instances: list[Object]) -> list[Object]:
        ids = {each["id"] for each in instances}
        return [event for event in timeline.events() if event["instanceID"] in ids]

    def needles(self, instances: list[Object]) -> set[str]:
        """What calls and requests name these instances, their volumes, templates and nodes by."""
        volumes = {volume["id"] for each in instances for volume in each["volumes"]}
        return volumes | {each[key] for each in instances for key in ("id", "templateId", "privateDnsName")} - {""}

    def all_needles(self) -> set[str]:
        self.inventory()
        return {self.id, *self.needles(self.instances()), *(identifier for _, identifier in self.first_seen)}

    def _listed(self) -> dict[str, Object]:
        return {each["id"]: each for each in sandbox("GET", "/instances", all=1, match=self.id)}
