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
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parent.parent
CARGO_RESULT = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
PYTEST = ["python", "-m", "pytest"]
PYTEST_BY_FILE = ["tests/sandbox/tools", "--", *PYTEST, "-n", "3", "--dist", "loadfile"]
PYTEST_WITHOUT_OPERATOR = ["tests/sandbox/run", "--no-operator", "--", *PYTEST]


@dataclass
class Result:
    succeeded: bool
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    @property
    def broken(self) -> bool:
        """The stage went wrong, or ran nothing, and no failed test accounts for it."""
        return self.failed == 0 and not (self.succeeded and self.passed > 0)


def cargo(*arguments: str) -> list[str]:
    return [*shlex.split(os.environ.get("CARGO", "cargo")), *arguments, "--locked"]


def succeeds(command: list[str]) -> bool:
    try:
        return subprocess.run(command, check=False).returncode == 0
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}")
        return False


def run_cargo_test() -> Result:
    result = Result(succeeded=False)
    command = cargo("test", "--no-fail-fast")
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace")
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}")
        return result
    for line in process.stdout or []:
        print(line, end="", flush=True)
        if counts := CARGO_RESULT.match(line):
            result.passed += int(counts[1])
            result.failed += int(counts[2])
            result.skipped += int(counts[3])
    result.succeeded = process.wait() == 0
    return result


def run_pytest(*command: str) -> Result:
    if not succeeds(cargo("build")):
        return Result(succeeded=False)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        result = Result(succeeds([*command, f"--junitxml={report}"]))
        try:
            cases = list(ElementTree.parse(report).iter("testcase"))
        except (OSError, ElementTree.ParseError):
            return Result(succeeded=False)
    for case in cases:
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            result.failed += 1
        elif "skipped" in outcomes:
            result.skipped += 1
        else:
            result.passed += 1
    return result


STAGES: dict[str, Callable[[], Result]] = {
    "unit": run_cargo_test,
    "offline": lambda: run_pytest(*PYTEST_BY_FILE, "tests/sandbox/tests", "tests/offline"),
    "install": lambda: run_pytest(*PYTEST_WITHOUT_OPERATOR, "tests/install"),
    "e2e": lambda: run_pytest("tests/e2e/run"),
    "fleet": lambda: run_pytest(*PYTEST_WITHOUT_OPERATOR, "tests/bench", "-m", "not slow"),
}


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in STAGES]:
        print(f"no stage {unknown[0]}; choose from: {' '.join(STAGES)}", file=sys.stderr)
        return 2
    os.chdir(REPOSITORY)
    passed = failed = 0
    summary = []
    for name in names or STAGES:
        print(f"\n==> {name}", flush=True)
        started = time.monotonic()
        result = STAGES[name]()
        passed += result.passed
        failed += result.failed + result.broken
        note = "; the stage itself failed, which counts as one failure" if result.broken else ""
        counts = f"passed {result.passed}, failed {result.failed}, skipped {result.skipped}"
        summary.append(f"{name:8} {counts} in {time.monotonic() - started:.0f} s{note}")
    print("", *summary, f"{passed} passed, {failed} failed", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
