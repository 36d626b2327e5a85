"""Fails the first attempts at each distinct AWS call, with each fault in turn."""

from collections.abc import Callable, Iterable

from harness import Object, operator, sandbox
from sweeps.stage import Stage

# In the order in which they strike: the last two let the call through.
FAULTS: dict[str, Object] = {
    "not found after a create": {"mode": "not-found", "each": "new-resource"},
    # A throttle slows every call to its service, whichever resource it was for.
    "throttled": {"code": "Throttling", "each": "action"},
    "internal error": {},
    "access denied": {"code": "AccessDenied"},
    "expired credentials": {"code": "ExpiredToken"},
    "hang": {"mode": "hang", "seconds": 0.5},
    "lost reply": {"mode": "lose-reply"},
    "empty page": {"mode": "empty-page"},
}


class Faults:
    def __init__(self, names: Iterable[str] = FAULTS, then: Callable[[Stage], None] = Stage.watch) -> None:
        self.hits = {name: 0 for name in FAULTS if name in set(names)}
        self._then = then

    def __call__(self, stage: Stage) -> None:
        # A new process makes the calls that an old one has cached.
        operator.kill()
        usual = {"action": "*", "count": -1, "each": "resource"}
        ids = {name: sandbox("POST", "/faults", **usual | FAULTS[name])["id"] for name in self.hits}
        operator.start()
        self._then(stage)
        self.hits = {name: sandbox("GET", "/faults", id=fault)[0]["hits"] for name, fault in ids.items()}

    def __str__(self) -> str:
        return f"{sum(self.hits.values())} faults: " + ", ".join(f"{n} {name}" for name, n in self.hits.items())
