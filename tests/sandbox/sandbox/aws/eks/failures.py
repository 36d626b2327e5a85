"""Operations that EKS accepts and that then fail, when a test says so (EKS-9, FG-5, RATE-8)."""

from dataclasses import dataclass

from sandbox.aws.basics import Json
from sandbox.aws.eks.model import issue

OPERATIONS = ("CreateNodegroup", "UpdateNodegroupConfig", "CreateFargateProfile", "DeleteFargateProfile")


@dataclass
class Failure:
    operation: str
    match: str
    """A part of the name of the group or profile."""
    code: str
    count: int
    """How many more times it strikes. -1 is until it is set again."""


class Failures:
    def __init__(self) -> None:
        self._all: dict[tuple[str, str], Failure] = {}

    def set(self, failure: Failure) -> None:
        self._all[failure.operation, failure.match] = failure

    def strike(self, operation: str, name: str) -> list[Json]:
        """The issues with which this operation fails, if it does."""
        for failure in self._all.values():
            if failure.operation == operation and failure.match in name and failure.count != 0:
                failure.count -= 1
                return [issue(failure.code, "The operation could not be completed.", [name])]
        return []
