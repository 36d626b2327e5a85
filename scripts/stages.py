"""The stages of `make test` and `make test-all`: which tests each runs, and how."""

from dataclasses import dataclass

PYTEST = ("python", "-m", "pytest")
BY_FILE = ("tests/sandbox/tools", "--", *PYTEST, "-n", "3", "--dist", "loadfile")
WITHOUT_OPERATOR = ("tests/sandbox/run", "--no-operator", "--", *PYTEST)
E2E = ("tests/e2e/run", "--slow")
E2E_ALONE = (*E2E, "-n0")
SWEEPS = "tests/e2e/test_sweeps.py"


@dataclass(frozen=True)
class Pytest:
    runner: tuple[str, ...]
    paths: tuple[str, ...]
    marked: tuple[str, ...] = ()
    """A test must have all of these markers, and none of `unmarked`."""
    unmarked: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    may_skip: bool = False
    """Some machines can run none of its tests."""

    @property
    def command(self) -> tuple[str, ...]:
        markers = " and ".join([*self.marked, *(f"not {marker}" for marker in self.unmarked)])
        return (*self.runner, *self.paths, "-m", markers, *(f"--ignore={path}" for path in self.ignored))

    def runs(self, file: str, markers: set[str]) -> bool:
        def is_in(paths: tuple[str, ...]) -> bool:
            return any(f"{file}/".startswith(f"{path}/") for path in paths)

        is_marked = markers.issuperset(self.marked) and markers.isdisjoint(self.unmarked)
        return is_marked and is_in(self.paths) and not is_in(self.ignored)


@dataclass(frozen=True)
class Make:
    """Its count is that of the `cargo test` that it runs."""

    target: str

    @property
    def command(self) -> tuple[str, ...]:
        return ("make", "--no-print-directory", self.target)


@dataclass(frozen=True)
class Check(Make):
    """It counts as one test, which passes if the target succeeds."""


Stage = Pytest | Make

# In each table the longest come first.
QUICK: dict[str, Stage] = {
    "e2e": Pytest(E2E, ("tests/e2e",), unmarked=("slow", "exclusive")),
    "exclusive": Pytest(E2E_ALONE, ("tests/e2e",), marked=("exclusive",), unmarked=("slow",)),
    "fleet": Pytest(WITHOUT_OPERATOR, ("tests/bench",), unmarked=("slow",)),
    "install": Pytest(WITHOUT_OPERATOR, ("tests/install",)),
    "conformance": Pytest(WITHOUT_OPERATOR, ("tests/conformance",), unmarked=("slow",)),
    "offline": Pytest(BY_FILE, ("tests/sandbox/tests", "tests/offline")),
    "unit": Make("test-unit"),
}
LONG: dict[str, Stage] = {
    "sweeps": Pytest(E2E_ALONE, (SWEEPS,), marked=("slow",)),
    "slow": Pytest(E2E, ("tests/e2e",), marked=("slow",), unmarked=("exclusive",), ignored=(SWEEPS,)),
    "slow-exclusive": Pytest(E2E_ALONE, ("tests/e2e",), marked=("slow", "exclusive"), ignored=(SWEEPS,)),
    "upgrade": Pytest(("tests/upgrade/run", "-s"), ("tests/upgrade",)),
    "slow-conformance": Pytest(WITHOUT_OPERATOR, ("tests/conformance",), marked=("slow",)),
    "slow-fleet": Pytest((*WITHOUT_OPERATOR, "-s"), ("tests/bench",), marked=("slow",)),
    "simulation": Make("simulate"),
    "fuzz": Check("fuzz"),
    "package": Check("check-install"),
    "pod": Pytest(("tests/pod/run",), ("tests/pod",), may_skip=True),
}
STAGES = LONG | QUICK
LAST = ("package", "pod")
"""These run alone, after the others. Their builds would starve those, or overwrite their binary."""
