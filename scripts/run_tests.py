#!/usr/bin/env python3
"""Runs the stages of `make test`, all of them even if one fails, and ends with one count. Arguments pick stages."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parent.parent
CARGO_RESULT = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored", re.MULTILINE)
PYTEST = ["python", "-m", "pytest"]
PYTEST_BY_FILE = ["tests/sandbox/tools", "--", *PYTEST, "-n", "3", "--dist", "loadfile"]
PYTEST_WITHOUT_OPERATOR = ["tests/sandbox/run", "--no-operator", "--", *PYTEST]
STAGES_AT_ONCE = 2
"""Most stages spend their time waiting, so they run beside the one that does not."""


@dataclass
class Result:
    succeeded: bool
    output: str
    seconds: float
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    @property
    def broken(self) -> bool:
        """The stage went wrong, or ran nothing, and no failed test accounts for it."""
        return self.failed == 0 and not (self.succeeded and self.passed > 0)

    def __str__(self) -> str:
        note = "; the stage itself failed, which counts as one failure" if self.broken else ""
        return f"passed {self.passed}, failed {self.failed}, skipped {self.skipped} in {self.seconds:.0f} s{note}"


def cargo(*arguments: str) -> list[str]:
    return [*shlex.split(os.environ.get("CARGO", "cargo")), *arguments, "--locked"]


def run(command: list[str]) -> Result:
    started = time.monotonic()
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False)
    except OSError as error:
        return Result(False, f"cannot run {command[0]}: {error.strerror}", 0)
    return Result(done.returncode == 0, done.stdout, time.monotonic() - started)


def run_cargo_test() -> Result:
    result = run(cargo("test", "--no-fail-fast"))
    for passed, failed, ignored in CARGO_RESULT.findall(result.output):
        result.passed += int(passed)
        result.failed += int(failed)
        result.skipped += int(ignored)
    return result


def run_pytest(*command: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        result = run([*command, f"--junitxml={report}"])
        try:
            cases = list(ElementTree.parse(report).iter("testcase"))
        except (OSError, ElementTree.ParseError):
            cases = []
    for case in cases:
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            result.failed += 1
        elif "skipped" in outcomes:
            result.skipped += 1
        else:
            result.passed += 1
    return result


# The longest first.
STAGES: dict[str, Callable[[], Result]] = {
    "e2e": lambda: run_pytest("tests/e2e/run", "-m", "not exclusive"),
    "exclusive": lambda: run_pytest("tests/e2e/run", "-n0", "-m", "exclusive"),
    "fleet": lambda: run_pytest(*PYTEST_WITHOUT_OPERATOR, "tests/bench", "-m", "not slow"),
    "install": lambda: run_pytest(*PYTEST_WITHOUT_OPERATOR, "tests/install"),
    "offline": lambda: run_pytest(*PYTEST_BY_FILE, "tests/sandbox/tests", "tests/offline"),
    "unit": run_cargo_test,
}


def run_stages(names: list[str]) -> dict[str, Result]:
    print(f"Running {', '.join(names)}. Each one's output follows when it ends.", flush=True)
    pool = ThreadPoolExecutor(STAGES_AT_ONCE)
    try:
        running = {pool.submit(STAGES[name]): name for name in names}
        for stage in as_completed(running):
            print(f"\n==> {running[stage]}\n{stage.result().output}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return {name: stage.result() for stage, name in running.items()}


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in STAGES]:
        print(f"no stage {unknown[0]}; choose from: {' '.join(STAGES)}", file=sys.stderr)
        return 2
    os.chdir(REPOSITORY)
    results = run_stages(names or list(STAGES))
    for name, result in results.items():
        print(f"{name:9} {result}")
    passed = sum(result.passed for result in results.values())
    failed = sum(result.failed + result.broken for result in results.values())
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
