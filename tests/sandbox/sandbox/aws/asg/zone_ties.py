"""Auto Scaling launches into the zone with the fewest instances, and breaks a tie as it likes."""

import random
from dataclasses import dataclass


@dataclass
class TieBreaker:
    """One seed's choices. The groups that share it take turns, so a successor does not repeat its predecessor's."""

    seed: int | None
    launches: int = 0

    def rank(self, zone: str) -> float:
        """The lowest wins the next launch. With no seed all are equal, and the first subnet wins."""
        return 0 if self.seed is None else random.Random(f"{self.seed} {self.launches} {zone}").random()


class ZoneTies:
    def __init__(self) -> None:
        self._by_match = {"": TieBreaker(None)}

    def seed(self, match: str, seed: int | None) -> None:
        self._by_match[match] = TieBreaker(seed)

    def of(self, group_name: str) -> TieBreaker:
        """The longest match wins."""
        return self._by_match[max((match for match in self._by_match if match in group_name), key=len)]
