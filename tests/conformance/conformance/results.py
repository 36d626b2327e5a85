"""What a run found."""

from dataclasses import dataclass, field
from enum import StrEnum

from conformance.waiting import Failure

Reading = bool | str


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "FAILED"
    SAME = "as in the sandbox"
    DIFFERS = "DIFFERS"
    NOT_TRIED = "not tried"
    BROKEN = "not tried: ERROR"
    """Something unforeseen kept a trial from its answer."""


@dataclass(frozen=True)
class Result:
    name: str
    """Of a rule's id, or of a kind."""
    subject: str
    outcome: Outcome
    detail: str = ""
    """It may hold account details."""

    @property
    def is_bad(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.DIFFERS, Outcome.BROKEN)

    def __str__(self) -> str:
        return f"{self.name}, {self.subject}: {self.outcome}" + (f" ({self.detail})" if self.detail else "")


@dataclass(frozen=True)
class Leftover:
    kind: str
    name: str
    why: str


@dataclass
class Results:
    rules: list[Result] = field(default_factory=list)
    steps: list[Result] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    leftovers: list[Leftover] = field(default_factory=list)
    interrupted: bool = False

    @property
    def passed(self) -> bool:
        return not (self.interrupted or self.leftovers or any(each.is_bad for each in self.rules + self.steps))


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
