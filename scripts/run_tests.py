#!/usr/bin/env python3
"""Runs stages of tests, all of them even if one fails, and ends with one count.

Arguments name stages, or `all`. With none, it runs those of `make test`.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from stages import LAST, QUICK, STAGES, Check, Pytest, Stage

REPOSITORY = Path(__file__).resolve().parent.parent
CARGO_RESULT = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored", re.MULTILINE)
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
    may_skip: bool = False

    @property
    def broken(self) -> bool:
        """The stage went wrong, or ran nothing, and no failed test accounts for it."""
        accounted_for = self.passed > 0 or (self.may_skip and self.skipped > 0)
        return self.failed == 0 and not (self.succeeded and accounted_for)

    def __str__(self) -> str:
        note = "; the stage itself failed, which counts as one failure" if self.broken else ""
        return f"passed {self.passed}, failed {self.failed}, skipped {self.skipped} in {self.seconds:.0f} s{note}"


def run(command: tuple[str, ...], echo: bool) -> Result:
    started, output = time.monotonic(), ""
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    except OSError as error:
        return Result(False, f"cannot run {command[0]}: {error.strerror}", 0)
    with process:
        for line in process.stdout or ():
            output += line
            if echo:
                print(line, end="", flush=True)
    return Result(process.returncode == 0, output, time.monotonic() - started)


def run_pytest(stage: Pytest, echo: bool) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        result = run((*stage.command, f"--junitxml={report}"), echo)
        try:
            cases = list(ElementTree.parse(report).iter("testcase"))
        except (OSError, ElementTree.ParseError):
            cases = []
    result.may_skip = stage.may_skip
    for case in cases:
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            result.failed += 1
        elif "skipped" in outcomes:
            result.skipped += 1
        else:
            result.passed += 1
    return result


def run_stage(stage: Stage, echo: bool) -> Result:
    if isinstance(stage, Pytest):
        return run_pytest(stage, echo)
    result = run(stage.command, echo)
    if isinstance(stage, Check):
        result.passed, result.failed = int(result.succeeded), int(not result.succeeded)
    for passed, failed, ignored in CARGO_RESULT.findall(result.output):
        result.passed += int(passed)
        result.failed += int(failed)
        result.skipped += int(ignored)
    return result


def run_stages(names: list[str]) -> dict[str, Result]:
    if len(names) < 2:
        return {name: run_stage(STAGES[name], echo=True) for name in names}
    print(f"Running {', '.join(names)}. Each one's output follows when it ends.", flush=True)
    pool = ThreadPoolExecutor(STAGES_AT_ONCE)
    try:
        running = {pool.submit(run_stage, STAGES[name], False): name for name in names}
        for stage in as_completed(running):
            print(f"\n==> {running[stage]}\n{stage.result().output}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return {name: stage.result() for stage, name in running.items()}


def main(arguments: list[str]) -> int:
    names = list(STAGES) if arguments == ["all"] else arguments or list(QUICK)
    if unknown := [name for name in names if name not in STAGES]:
        print(f"no stage {unknown[0]}; choose from: {' '.join(STAGES)}", file=sys.stderr)
        return 2
    seed = os.environ.get("DROVER_SEED", "")
    if not (seed.isascii() and seed.isdecimal() and int(seed) < 2**64):
        print(f"DROVER_SEED is {seed!r}; give a whole number from 0 to 2^64 - 1", file=sys.stderr)
        return 2
    os.chdir(REPOSITORY)
    print(f"DROVER_SEED={seed}", flush=True)
    results = run_stages([name for name in names if name not in LAST])
    results |= {name: run_stage(STAGES[name], echo=True) for name in names if name in LAST}
    for name, result in results.items():
        print(f"{name:14} {result}")
    passed = sum(result.passed for result in results.values())
    failed = sum(result.failed + result.broken for result in results.values())
    print(f"DROVER_SEED={seed}\n{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
