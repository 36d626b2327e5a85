"""Cuts any list reply into pages. Handlers return whole lists, and later pages come from the first call's snapshot."""

import functools
import secrets
from dataclasses import dataclass

from sandbox.aws.basics import AwsError, Json
from sandbox.aws.wire.models import Operation

SMALL_PAGE = 3
_CATALOGUE_PAGE = 100
_CATALOGUES = {"DescribeInstanceTypes", "DescribeInstanceTypeOfferings", "ListPolicies"}
_TOKENS = ("NextToken", "nextToken", "Marker")
_LIMITS = ("MaxResults", "maxResults", "MaxRecords", "MaxItems")
PAGING_PARAMS = frozenset(_TOKENS + _LIMITS)
# AWS's default and largest page, by service and for the calls that differ from theirs.
_AWS_PAGES = {
    "eks": (100, 100),
    "iam": (100, 1000),
    "ssm": (10, 10),
    "autoscaling": (50, 100),
    "autoscaling:DescribeAutoScalingInstances": (50, 50),
    "autoscaling:DescribeScalingActivities": (100, 100),
    "ec2": (1000, 1000),
    "ec2:DescribeInstanceTypes": (100, 100),
    "ec2:DescribeLaunchTemplates": (200, 200),
    "ec2:DescribeLaunchTemplateVersions": (200, 200),
    "ec2:DescribeRouteTables": (1000, 100),
    "ec2:DescribeVolumes": (1000, 500),
}
_KEPT_SNAPSHOTS = 2000


@dataclass(frozen=True)
class Listing:
    token: str
    items: str


@functools.cache
def listing_of(operation: Operation) -> Listing | None:
    members = operation.output_shape.members if operation.output_shape else {}
    token = next((name for name in _TOKENS if name in members), None)
    items = next((name for name, shape in members.items() if shape.type_name == "list"), None)
    return Listing(token, items) if token and items else None


class Pager:
    def __init__(self) -> None:
        self.size: int | None = SMALL_PAGE
        """None stands for AWS's own sizes."""
        self._snapshots: dict[str, tuple[str, Json, int]] = {}

    def page_size(self, service: str, action: str, params: Json, small: bool) -> int:
        default, largest = _AWS_PAGES.get(f"{service}:{action}") or _AWS_PAGES[service]
        as_on_aws: int = next((min(params[name], largest) for name in _LIMITS if params.get(name)), default)
        if not small or self.size is None:
            return as_on_aws
        return min(as_on_aws, max(self.size, _CATALOGUE_PAGE) if action in _CATALOGUES else self.size)

    def resume(self, service: str, action: str, token: str) -> tuple[Json, int]:
        found_action, result, start = self._snapshots.get(token, ("", {}, 0))
        if found_action != action:
            codes = {"eks": "InvalidParameterException", "ec2": "InvalidPaginationToken", "iam": "InvalidInput"}
            raise AwsError(codes.get(service, "InvalidNextToken"), "The pagination token is not valid.")
        return result, start

    def page(self, action: str, listing: Listing, result: Json, start: int, size: int) -> Json:
        items = result.get(listing.items) or []
        token = None
        if start + size < len(items) or size == 0:
            token = secrets.token_hex(16)
            self._snapshots[token] = (action, result, start + size)
            if len(self._snapshots) > _KEPT_SNAPSHOTS:
                del self._snapshots[next(iter(self._snapshots))]
        return {**result, listing.items: items[start : start + size], listing.token: token, "IsTruncated": bool(token)}
