"""One account's roles and instance profiles, as other services see them."""

import functools
import json
import time
from dataclasses import dataclass
from typing import Any

from sandbox.aws.basics import Json, Tags, partition_of, tag_map
from sandbox.aws.iam.policy import Context, statements_of, trusts
from sandbox.aws.moto_bridge import Moto, moto_module


@dataclass(frozen=True)
class Role:
    name: str
    arn: str
    id: str
    trust: Json
    tags: Tags
    boundary: str | None
    attached: tuple[str, ...]
    inline: tuple[str, ...]

    def trusts_service(self, service: str, context: Context | None = None) -> bool:
        return trusts(self.trust, "Service", [service, f"{service}.cn"], context or {})


@dataclass(frozen=True)
class Profile:
    name: str
    arn: str
    id: str
    tags: Tags
    role: Role | None


def _role(found: Any) -> Role:
    return Role(
        found.name,
        found.arn,
        found.id,
        json.loads(found.assume_role_policy_document),
        tag_map(found.tags),
        found.permissions_boundary_arn,
        tuple(found.managed_policies),
        tuple(found.policies.values()),
    )


def _profile(found: Any) -> Profile:
    return Profile(found.name, found.arn, found.id, tag_map(found.tags), _role(found.roles[0]) if found.roles else None)


@functools.lru_cache(maxsize=1024)
def _statements(document: str) -> list[Json]:
    return statements_of(json.loads(document))


class Directory:
    def __init__(self, account: str, region: str) -> None:
        self.account = account
        self.partition = partition_of(region)
        self.moto = Moto("iam", account, region)
        self.linked_services: set[str] = set()
        self._backend = moto_module("iam.models").iam_backends[account][self.partition]
        self._hidden_until: dict[str, float] = {}
        self._earlier: dict[str, list[tuple[float, Role]]] = {}

    def arn(self, resource: str) -> str:
        return f"arn:{self.partition}:iam::{self.account}:{resource}"

    def roles(self) -> list[Role]:
        return [_role(found) for found in self._backend.roles.values()]

    def profiles(self) -> list[Profile]:
        return [_profile(found) for found in self._backend.instance_profiles.values()]

    def role_count(self) -> int:
        return len(self._backend.roles)

    def role(self, name_or_arn: str) -> Role | None:
        found = self._find("roles", name_or_arn)
        return _role(found) if found else None

    def profile(self, name_or_arn: str) -> Profile | None:
        found = self._find("instance_profiles", name_or_arn)
        return _profile(found) if found else None

    def _find(self, kind: str, name_or_arn: str) -> Any:
        index = self.moto.remember(kind, lambda: {e.name.lower(): e for e in getattr(self._backend, kind).values()})
        is_arn = name_or_arn.startswith("arn:")
        found = index.get((name_or_arn.rpartition("/")[2] if is_arn else name_or_arn).lower())
        return None if found and is_arn and found.arn != name_or_arn else found

    def hide(self, arn: str, seconds: float) -> None:
        """IAM-7: what IAM has just made takes a while to work elsewhere."""
        self._hidden_until[arn] = time.monotonic() + seconds

    def keep_showing(self, role: Role, seconds: float) -> None:
        """IAM-7: for a while after a change, other services see the role as it was."""
        self._earlier[role.id] = [*self._still_shown(role), (time.monotonic() + seconds, role)]

    def _still_shown(self, role: Role) -> list[tuple[float, Role]]:
        return [(until, earlier) for until, earlier in self._earlier.get(role.id, []) if time.monotonic() < until]

    def visible_role(self, name_or_arn: str) -> Role | None:
        role = self.role(name_or_arn)
        if role is None or not self._is_visible(role.arn):
            return None
        return next((earlier for _, earlier in self._still_shown(role)), role)

    def visible_profile(self, name_or_arn: str) -> Profile | None:
        profile = self.profile(name_or_arn)
        return profile if profile and self._is_visible(profile.arn) else None

    def _is_visible(self, arn: str) -> bool:
        return time.monotonic() >= self._hidden_until.get(arn, 0)

    def has_policy(self, arn: str) -> bool:
        return arn in self._backend.managed_policies

    def policy_tags(self, arn: str) -> Tags:
        return tag_map(list(self._backend.managed_policies[arn].tags.values())) if self.has_policy(arn) else {}

    def policy_statements(self, arn: str) -> list[Json]:
        versions = self._backend.managed_policies[arn].versions if self.has_policy(arn) else []
        return [item for version in versions if version.is_default for item in _statements(version.document)]

    def role_statements(self, role: Role) -> list[Json]:
        inline = [item for document in role.inline for item in _statements(document)]
        return inline + [item for arn in role.attached for item in self.policy_statements(arn)]
