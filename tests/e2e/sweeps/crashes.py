"""Lets each scenario make one write, holds its next, and kills the operator: so a kill falls between every two."""

import json
import random
import re
import time
from collections import Counter, defaultdict

from harness import Object, operator, sandbox
from harness.ledger import ANY_ID
from sweeps.stage import Stage

SHARED = "shared TargetCluster"
QUIET_SECONDS = 1.5
"""How long after the last write a kill waits for the scenarios that have not come to their next."""
LONGEST_HOLD = 10
"""Shorter than the operator's timeouts."""
REPEATS = 2
"""A write that is sent for as long as it is refused, such as an eviction, stops counting after so many."""

_EC2_ID = re.compile(r"\b(?:i|vol|lt)-[0-9a-f]{17}\b")
_NEW_EACH_TIME = re.compile(r'"(\w*[Tt]oken|resourceVersion|time|lastTransitionTime)": "[^"]*"')


class Crashes:
    def __init__(self, most_writes: int = 1, seed: int = 0) -> None:
        """With `most_writes` above 1, each life lets a seeded number of writes through."""
        self.kills = 0
        self.points: Counter[str] = Counter()
        """By scenario: the kills that came after a new write."""
        self.writes: Counter[str] = Counter()
        """By action."""
        self._most_writes, self._seed = most_writes, seed
        self._passed: Counter[str] = Counter()
        self._scenes: dict[str, str] = {}

    def __call__(self, stage: Stage) -> None:
        names = dict(stage.acting)
        operator.kill()
        stage.begin()
        while stage.acting:
            sandbox("POST", "/holds")
            operator.start()
            wrote = self._live(stage, names)
            operator.kill()
            self.kills += 1
            self.points.update(wrote)

    def __str__(self) -> str:
        in_kubernetes = sum(count for action, count in self.writes.items() if action.startswith("kubernetes:"))
        return (
            f"{self.points.total()} kill points in {self.kills} kills, among {self.writes.total() - in_kubernetes} "
            f"writes to AWS and {in_kubernetes} to Kubernetes, of {len(self.writes)} actions"
        )

    def _live(self, stage: Stage, names: dict[str, str]) -> set[str]:
        """One life of the operator. Returns the scenarios that wrote in it."""
        made: defaultdict[str, int] = defaultdict(int)
        held: dict[str, str] = {}
        first_held = last_write = time.monotonic()
        while acting := set(stage.acting.copy().values()):
            for write in sandbox("GET", "/holds"):
                if write["id"] in held:
                    continue
                name, last_write = names.get(self._scene_of(write), SHARED), time.monotonic()
                if made[name] < self._allowance(name):
                    made[name] += self._let_pass(write)
                else:
                    first_held = first_held if held else last_write
                    held[write["id"]] = name
            now = time.monotonic()
            is_overdue = now - last_write > QUIET_SECONDS or now - first_held > LONGEST_HOLD
            if held and (is_overdue or acting <= set(held.values())):
                break
            assert sandbox("GET", "/operator")["running"], "\n".join(["the operator exited", *operator.log()[-10:]])
            time.sleep(0.05)
        return {name for name, count in made.items() if count}

    def _allowance(self, name: str) -> int:
        return random.Random(f"{self._seed} {name} {self.points[name]}").randint(1, self._most_writes)

    def _let_pass(self, write: Object) -> bool:
        """Says whether it counts."""
        sandbox("POST", f"/holds/{write['id']}/pass")
        action = f"{write['service']}:{write['action']}"
        text = action + _NEW_EACH_TIME.sub("", json.dumps(write["params"], sort_keys=True))
        self._passed[text] += 1
        counts = self._passed[text] <= REPEATS
        self.writes[action] += counts
        return counts

    def _scene_of(self, write: Object) -> str:
        text = json.dumps(write["params"])
        if found := ANY_ID.search(text):
            return found[0]
        if not (found := _EC2_ID.search(text)):
            return ""
        if found[0] not in self._scenes:
            for row in (*sandbox("GET", "/instances", all=1), *sandbox("GET", "/inventory")["launchTemplates"]):
                if scene := ANY_ID.search(described := json.dumps(row)):
                    self._scenes |= dict.fromkeys(_EC2_ID.findall(described), scene[0])
        return self._scenes.get(found[0], "")
