"""Checks the account, asks, tries the rules and the groups, cleans up and reports."""

import argparse
import hashlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError

from conformance import access, cleanup, consent, groups, report, workload
from conformance.account import Account, connect
from conformance.names import RUN_NAME, Run
from conformance.results import Leftover, Results
from conformance.rules import catalogue
from conformance.terminal import say
from conformance.waiting import Failure, interrupted
from sandbox.kube.client import ApiError
from sandbox.operator_process import find_binary
from sandbox.processes import StartError
from sandbox.toolchain import REPOSITORY

NOT_PASSED, NOT_STARTED = 1, 2


def matching(pattern: str, example: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise argparse.ArgumentTypeError(f"{text!r} is not {example}")
        return text

    return check


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/conformance/run",
        description="Tries drover in an AWS account, or without one in the sandbox. See docs/conformance.md.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--account", required=True, type=matching(r"\d{12}", "an account id of 12 digits"))
    add("--cluster", required=True, type=matching(r"[0-9A-Za-z][\w-]*", "the name of an EKS cluster"))
    add("--region", default=os.environ.get("AWS_REGION"), help="default: that of the AWS CLI")
    add("--subnets", type=matching(r"subnet-\w+(,subnet-\w+)*", "a list such as subnet-1,subnet-2"))
    add("--image", default=workload.IMAGE, help="of the pods; it needs `sleep` (default: %(default)s)")
    add("--only", choices=("rules", "groups"))
    add("--clean", type=matching(RUN_NAME, "the name of a run"), metavar="RUN", help="only remove what it left")
    add("--output", type=Path, default=REPOSITORY / "target/conformance", help="each run gets a folder in it")
    return parser.parse_args()


def facts_of(account: Account, binary: Path) -> dict[str, str]:
    version = subprocess.run([binary, "--version"], capture_output=True, text=True, check=True).stdout
    is_redirected = any(name.startswith("AWS_ENDPOINT_URL") for name in os.environ)
    return {
        "Date": time.strftime("%Y-%m-%d", time.gmtime()),
        "Version": version.strip(),
        "SHA-256 of the policy": hashlib.sha256(access.POLICY.read_bytes()).hexdigest()[:8],
        "Endpoints": "not AWS's default ones, as in the sandbox" if is_redirected else "AWS's",
        "Partition": account.partition,
        "Kubernetes": f"{account.cluster['version']}, {account.cluster['platformVersion']}",
        "Authentication mode": account.auth_mode,
        "IP family": account.cluster["kubernetesNetworkConfig"].get("ipFamily", "ipv4"),
    }


def outlive_signals() -> None:
    def note(*_: object) -> None:
        interrupted.set()
        say("Interrupted. The run ends once it has removed what it made.")

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, note)


def clean_command(account: Account) -> str:
    place = [f"ACCOUNT={account.id}", f"CLUSTER={account.cluster_name}", f"REGION={account.aws.region}"]
    return shlex.join(["make", "conformance", *place, f"CLEAN={account.run.name}"])


def clean_up(account: Account) -> list[Leftover]:
    if leftovers := cleanup.remove_all(account):
        say("These could not be removed, and AWS may bill for them:")
        for each in leftovers:
            say(f"  {each.kind} {each.name}: {each.why}")
        say(f"To try again: {clean_command(account)}")
    return leftovers


def try_all(account: Account, arguments: argparse.Namespace, binary: Path, logs: Path) -> Results:
    results = Results(catalogue.not_tried("ONLY=groups was given"), groups.not_tried("ONLY=rules was given"))
    try:
        with ThreadPoolExecutor(1) as background:
            rules = None if arguments.only == "groups" else background.submit(catalogue.try_all, account)
            if arguments.only != "rules":
                results.steps, results.complaints = groups.try_all(account, binary, arguments.image, logs)
            if rules:
                results.rules = rules.result()
        results.interrupted = interrupted.is_set()
    finally:
        results.leftovers = clean_up(account)
    return results


def main() -> int:
    arguments = parse_arguments()
    run = Run(arguments.clean) if arguments.clean else Run.new()
    subnets = arguments.subnets.split(",") if arguments.subnets else []
    folder = arguments.output.resolve() / run.name
    try:
        account = connect(arguments.account, arguments.cluster, arguments.region, subnets, run)
        if arguments.clean:
            if not consent.to_remove(account):
                raise Failure("the answer was not yes")
            return NOT_PASSED if clean_up(account) else 0
        binary = find_binary(REPOSITORY)
        facts = facts_of(account, binary)
        if not consent.to_create(account, rules=arguments.only != "groups", groups=arguments.only != "rules"):
            raise Failure("the answer was not yes")
        (folder / "logs").mkdir(parents=True)
    except (Failure, BotoCoreError, ClientError, ApiError, StartError, OSError, subprocess.SubprocessError) as error:
        say(f"Nothing was created: {error}")
        return NOT_STARTED
    except KeyboardInterrupt:
        say("Interrupted. Nothing was created.")
        return NOT_STARTED

    outlive_signals()
    say(f"If this process is killed, remove what it made with: {clean_command(account)}")
    results = try_all(account, arguments, binary, folder / "logs")
    (folder / "report.md").write_text(report.render(results, facts, account.details))
    say(f"{report.summary(results)}\nThe report is {folder / 'report.md'}. The logs beside it are not redacted.")
    return 0 if results.passed else NOT_PASSED


if __name__ == "__main__":
    sys.exit(main())
