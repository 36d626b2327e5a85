"""Everything that a run makes has the run's random name in its own. That is how it is found again."""

import re
import secrets
from dataclasses import dataclass

TAG = "drover-conformance"
"""The key of a run's tags, labels and taints."""
RUN_NAME = r"conformance-[0-9a-f]{10}"


@dataclass(frozen=True)
class Run:
    name: str

    @staticmethod
    def new() -> "Run":
        return Run(f"conformance-{secrets.token_hex(5)}")

    def named(self, part: str) -> str:
        """`part` is one word, and stands for a group or a trial with all that belongs to it."""
        return f"{self.name}-{part}"

    def part_of(self, name: str) -> str | None:
        """None for what is not this run's. drover and EKS put a word before some names."""
        found = re.match(rf"(?:0-|drover-|eks-)?{self.name}-([a-z0-9]+)", name.rpartition("/")[2])
        return found[1] if found else None

    @property
    def tags(self) -> dict[str, str]:
        return {TAG: self.name}

    @property
    def tag_list(self) -> list[dict[str, str]]:
        return [{"Key": TAG, "Value": self.name}]
