"""Starts drover, and takes one group of each kind through its steps, all at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conformance import access, workload
from conformance.account import Account
from conformance.lifecycle import PARTS, VERSION, Lifecycle
from conformance.local_drover import LocalDrover
from conformance.results import Outcome, Result, explain
from conformance.terminal import say
from conformance.waiting import Interrupted, check_interrupt

STEPS = ("create", "roll", "delete")


def not_tried(reason: str) -> list[Result]:
    return [Result(kind, step, Outcome.NOT_TRIED, reason) for kind in PARTS for step in STEPS]


def try_all(account: Account, binary: Path, image: str, logs: Path) -> tuple[list[Result], list[str]]:
    """Also returns the warnings of drover's log. drover has ended by then, so it makes nothing again."""
    drover = None
    try:
        drover = LocalDrover(account, binary, logs)
        drover.start(access.grant(account))
        workload.create_namespace(account)
        _create_target_cluster(account, drover)
        lifecycles = [Lifecycle(account, drover, kind, image) for kind in PARTS]
        with ThreadPoolExecutor(len(PARTS)) as pool:
            return [step for steps in pool.map(_take_steps, PARTS, lifecycles) for step in steps], drover.complaints()
    except Interrupted as error:
        return not_tried(str(error)), []
    except Exception as error:
        failure = Result("drover", "start", Outcome.FAILED, explain(error))
        say(str(failure))
        return [failure, *not_tried("drover did not start")], []
    finally:
        if drover:
            drover.stop()


def _create_target_cluster(account: Account, drover: LocalDrover) -> None:
    spec = {
        "eksName": account.cluster_name,
        "accountID": account.id,
        "defaults": {"tags": account.run.tags},
        "disruption": {"maxGroups": len(PARTS)},
    }
    body = {"apiVersion": VERSION, "kind": "TargetCluster", "metadata": {"name": "default"}, "spec": spec}
    drover.client.call("POST", f"/apis/{VERSION}/targetclusters", body)


def _take_steps(kind: str, lifecycle: Lifecycle) -> list[Result]:
    results, obstacle = [], ""
    for step, take in zip(STEPS, (lifecycle.create, lifecycle.roll, lifecycle.delete), strict=True):
        began, outcome, detail = time.monotonic(), Outcome.NOT_TRIED, obstacle
        try:
            if not obstacle:
                check_interrupt()
                take()
                outcome, detail = Outcome.PASSED, f"{time.monotonic() - began:.0f} s"
        except Interrupted as error:
            detail, obstacle = f"{error}. {lifecycle.last_words}".strip(), str(error)
        except Exception as error:
            outcome, detail, obstacle = Outcome.FAILED, explain(error), f"the step {step} failed"
        results.append(Result(kind, step, outcome, detail))
        say(str(results[-1]))
    return results
