"""The rules that AWS has not confirmed. Each has a switch, so that drover can be tried under both readings."""

from collections import defaultdict

from sandbox.aws.basics import Json
from sandbox.server import HttpError

READINGS: dict[str, tuple[bool | str, ...]] = {
    # EKS-13: a group can be created up to three minor versions behind the control plane.
    "createsOlderVersions": (True, False),
    # EKS-14: an update can take a group back by one minor version.
    "updatesGoBack": (False, True),
    # EKS-20: an update that lowers the maximum below maxUnavailable is refused.
    "maximumBoundsUnavailable": (True, False),
    # EKS-40: a group that is DEGRADED by more than its launches still takes an update of its configuration.
    "degradedTakesConfig": (False, True),
    # EKS-44: an update with no desired size keeps the live one, and does not go back to EKS's older copy.
    "configKeepsLiveSize": (True, False),
    # EKS-44: one update may carry a template version together with a version and a release.
    "templateBesideRelease": (True, False),
    # AUTH-9: the entry that EKS made for a role outlives the role's last group.
    "keepAccessEntries": (False, True),
    # IAM-14: an update that names no template is authorised with the version that the group already has.
    "updateNamesTemplateVersion": (False, True),
    # IAM-15: the trial launch of EKS and Auto Scaling carries `ec2:LaunchTemplate`.
    "trialLaunchNamesTemplate": (True, False),
    # IAM-15: the `iam:PassedToService` of CreateAccessEntry.
    "accessEntryPassesRoleTo": ("eks.amazonaws.com", "ec2.amazonaws.com", "none"),
}
"""The values of each switch. The first is in force until a test sets another."""

_FOR_ALL_CLUSTERS = ("updateNamesTemplateVersion", "trialLaunchNamesTemplate")
"""A call to Auto Scaling names no cluster."""


class Behaviour:
    def __init__(self) -> None:
        self._values: defaultdict[str, Json] = defaultdict(dict)
        """By the name of a cluster, and under the empty name for all clusters."""

    def __getitem__(self, name: str) -> bool | str:
        return self.of(name, "")

    def of(self, name: str, cluster: str) -> bool | str:
        value: bool | str = (self._values[""] | self._values[cluster]).get(name, READINGS[name][0])
        return value

    def set(self, body: Json) -> Json:
        """None restores a switch. Returns them all."""
        values = dict(body)
        cluster = values.pop("cluster", "")
        for name, value in values.items():
            if name not in READINGS:
                raise HttpError(400, f"there is no switch {name}; there are {', '.join(READINGS)}")
            if cluster and name in _FOR_ALL_CLUSTERS:
                raise HttpError(400, f"`{name}` cannot be set for one cluster")
            if value is not None and value not in READINGS[name]:
                raise HttpError(400, f"`{name}` must be one of {READINGS[name]}; it is {value}")
        merged = self._values[cluster] | values
        self._values[cluster] = {name: value for name, value in merged.items() if value is not None}
        return {name: self.of(name, cluster) for name in READINGS}
