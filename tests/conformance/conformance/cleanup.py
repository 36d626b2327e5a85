"""Removes all that carries a run's name, with the user's own credentials. It needs no drover and no record."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from botocore.exceptions import ClientError

from conformance import access
from conformance.account import Account
from conformance.aws import DENIED, code_of
from conformance.resources import BEHIND_GROUPS, GROUPS, IN_CLUSTER, CannotDelete, Kind
from conformance.results import Leftover, explain
from conformance.terminal import say
from conformance.waiting import MINUTE, OPERATION, pause_after
from sandbox.kube.client import ApiError

UNLISTED = "(could not be listed)"
REFUSALS = 3
"""After as many, a resource is given up."""
_EXPIRED = ("ExpiredToken", "ExpiredTokenException", "RequestExpired")


def remove_all(account: Account) -> list[Leftover]:
    """Returns what is still there."""
    say("Removing what the run made.")
    # EKS may have to end an update before it deletes the group.
    groups = _Removal(account, GROUPS, lambda _: False).finish(2 * OPERATION)
    in_use = {account.run.part_of(group.name) for group in groups}

    def is_needed(part: str) -> bool:
        """A group whose role or template is gone may be harder to delete."""
        return part != access.PART and (part in in_use or None in in_use)

    in_cluster = _Removal(account, IN_CLUSTER, lambda _: False).finish(10 * MINUTE)
    return groups + in_cluster + _Removal(account, BEHIND_GROUPS, is_needed).finish(10 * MINUTE)


def _is_gone(error: Exception) -> bool:
    if isinstance(error, ClientError):
        return "NotFound" in code_of(error) or code_of(error) == "NoSuchEntity"
    return isinstance(error, ApiError) and error.status == 404


def _is_refusal(error: Exception) -> bool:
    if isinstance(error, ClientError):
        return code_of(error) in (*DENIED, *_EXPIRED)
    return isinstance(error, CannotDelete) or (isinstance(error, ApiError) and error.status in (401, 403))


@dataclass
class _Removal:
    account: Account
    kinds: Sequence[Kind]
    is_needed: Callable[[str], bool]
    _refusals: Counter[tuple[str, str]] = field(default_factory=Counter)
    _errors: dict[tuple[str, str], str] = field(default_factory=dict)
    _seen: set[tuple[str, str]] = field(default_factory=set)

    def finish(self, timeout: float) -> list[Leftover]:
        began, quiet_rounds = time.monotonic(), 0
        while True:
            left = [(kind.name, name) for kind in self.kinds for name in self._remove(kind)]
            quiet_rounds = quiet_rounds + 1 if all(self._refusals[each] >= REFUSALS for each in left) else 0
            elapsed = time.monotonic() - began
            # A list can lag behind a creation, so one empty round is not enough.
            if quiet_rounds == 2 or elapsed > timeout:
                return [Leftover(*each, self._errors.get(each, "it was not gone in time")) for each in left]
            time.sleep(pause_after(elapsed))

    def _remove(self, kind: Kind) -> list[str]:
        """Returns what was found."""
        try:
            found = kind.find(self.account)
        except Exception as error:
            self._note((kind.name, UNLISTED), error)
            return [UNLISTED]
        for name, part in found.items():
            key = (kind.name, name)
            if self.is_needed(part):
                self._refusals[key], self._errors[key] = REFUSALS, "it is kept for a group that may still be there"
            if self._refusals[key] >= REFUSALS:
                continue
            if key not in self._seen:
                self._seen.add(key)
                say(f"  {kind.name} {name}")
            try:
                kind.remove(self.account, name)
            except Exception as error:
                self._note(key, error)
        return list(found)

    def _note(self, key: tuple[str, str], error: Exception) -> None:
        if key not in self._errors and not _is_gone(error):
            say(f"  {' '.join(key)}: {explain(error)}")
        self._errors[key] = explain(error)
        self._refusals[key] += _is_refusal(error)
