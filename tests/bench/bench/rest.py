"""What the drift checks of a fleet at rest cost."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from bench.fleet import Fleet
from bench.process import DEFAULT_POLL, POLL, Process
from harness import Object, sandbox, wait_for

CHECKS = 4
"""Volumes are read in every fourth."""
_DESCRIBES = ("eks:DescribeNodegroup", "eks:DescribeFargateProfile")
_LISTS = ("eks:ListNodegroups", "eks:ListFargateProfiles")


@dataclass(frozen=True)
class Rest:
    groups: int
    managed: int
    """Fargate profiles included."""
    calls: dict[str, float]
    """In one check, by action."""
    cpu_ms: float
    """In one check."""
    writes: list[Object]
    """From the operator's start."""
    calls_at_start: int
    termination_polls: float
    """In a minute and for one cluster, with the default `--poll`. They are not among `calls`."""

    @property
    def total_calls(self) -> float:
        return sum(self.calls.values())

    @property
    def cold_start_factor(self) -> float:
        return self.calls_at_start / self.total_calls

    @property
    def calls_per_self_managed(self) -> float:
        """All groups share evenly the calls that are not for managed groups and profiles alone."""
        return (self.total_calls - self._managed_calls) / self.groups

    @property
    def calls_per_managed(self) -> float:
        return self._managed_calls / self.managed + self.calls_per_self_managed

    @property
    def _managed_calls(self) -> float:
        return sum(self.calls.get(action, 0) for action in (*_DESCRIBES, *_LISTS))


def _next_check(process: Process, resync: float, cluster: str, after: float) -> tuple[float, float]:
    """Waits for a check of the cluster to begin. Returns when it did, and the CPU seconds used just before."""
    samples: list[tuple[float, float]] = []

    def begun() -> float | None:
        samples.append((time.time(), process.cpu_seconds()))
        calls = sandbox("GET", "/calls", since=max(after, samples[-2:][0][0]), match=f'"{cluster}"')
        return next((call["time"] for call in calls if call["action"] == "ListNodegroups"), None)

    began = wait_for("a drift check", begun, 10 * CHECKS * resync, every=0.2)
    return began, max((cpu for at, cpu in samples if at <= began), default=samples[0][1])


def _is_termination_poll(call: Object) -> bool:
    """A drift check finds self-managed groups by their tags, and only this poll asks for them by name."""
    names = call["params"].get("AutoScalingGroupNames", [])
    return len(names) > 1 and all(name.startswith("selfmanagednodegroup-") for name in names)


def _polls_a_minute(calls: list[Object]) -> float:
    """For the cluster that is polled most often."""
    times: defaultdict[str, list[float]] = defaultdict(list)
    for call in filter(_is_termination_poll, calls):
        times[call["params"]["AutoScalingGroupNames"][0]].append(call["time"])
    rates = [60 * (len(each) - 1) / (each[-1] - each[0]) for each in times.values() if len(each) > 1]
    return max(rates, default=0) * POLL / DEFAULT_POLL


def measure_rest(fleet: Fleet, resync: float) -> tuple[Rest, Process]:
    """Starts a new operator, and leaves it running."""
    kinds = Counter(group["kind"] for group in fleet.groups())
    groups, managed = kinds.total(), kinds.total() - kinds["SelfManagedNodeGroup"]
    sandbox("POST", "/operator/kill")
    sandbox("DELETE", "/calls")
    sandbox("DELETE", "/kube-writes")
    process = Process(resync)
    wait_for("the first check", lambda: process.passes() >= groups, fleet.patience)
    calls_at_start = len(sandbox("GET", "/calls"))
    # Each group takes up its own beat within one more period.
    wait_for("the second check", lambda: process.passes() >= 2 * groups, fleet.patience, every=resync / 4)

    cluster, passes_before = fleet.clusters[0].eks_name, process.passes()
    start, cpu_before = _next_check(process, resync, cluster, time.time())
    end, cpu_after = _next_check(process, resync, cluster, start + (CHECKS - 0.5) * resync)
    passes = process.passes() - passes_before

    calls = sandbox("GET", "/calls")
    of_checks = [call for call in calls if start <= call["time"] < end and not _is_termination_poll(call)]
    counts = Counter(f"{call['service']}:{call['action']}" for call in of_checks)
    # A busy machine may fit fewer checks into the time, which must not make each look cheaper.
    checks = min((end - start) / resync, sum(counts[action] for action in _DESCRIBES) / managed)
    assert checks >= 1 and passes >= groups, f"only {checks} reads of AWS and {passes} passes in {CHECKS} periods"
    rest = Rest(
        groups,
        managed,
        calls={action: count / checks for action, count in counts.most_common()},
        cpu_ms=(cpu_after - cpu_before) * 1000 / min(checks, passes / groups),
        writes=[each for each in (*calls, *sandbox("GET", "/kube-writes")) if each["write"]],
        calls_at_start=calls_at_start,
        termination_polls=_polls_a_minute(calls),
    )
    return rest, process
