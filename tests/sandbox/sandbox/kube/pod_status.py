"""What a pod is doing, as a pure function of the pod, its node's image and the time."""

import math
from dataclasses import dataclass

from sandbox.kube import pods
from sandbox.kube.client import Object, is_ready
from sandbox.kube.settings import seconds
from sandbox.ports import Image

A_MOMENT = 0.2
FIRST_BACKOFF = 1
LONGEST_BACKOFF = 300
KILLED = 143


@dataclass(frozen=True)
class State:
    phase: str
    ready: bool = False
    restarts: int = 0


def reported(pod: Object) -> State:
    restarts = max((each["restartCount"] for each in pod["status"].get("containerStatuses", [])), default=0)
    return State(pod["status"].get("phase", "Pending"), is_ready(pod), restarts)


def state_at(pod: Object, image: Image | None, age: float) -> tuple[State, float]:
    """Its state `age` seconds after its kubelet could start it, and how long that lasts. Fargate has no image."""
    running_for = age - seconds(pod, "start-seconds", A_MOMENT)
    if running_for < 0:
        return State("Pending"), -running_for
    if image and image.breaks_pods and not pods.is_daemon(pod):
        if pod["spec"].get("restartPolicy") == "Never":
            return State("Failed"), math.inf
        return _crash_loop(running_for)
    work_left = seconds(pod, "run-seconds", math.inf) - running_for if _can_finish(pod) else math.inf
    if work_left <= 0:
        return State("Succeeded"), math.inf
    return State("Running", ready=True), work_left


def seconds_to_stop(pod: Object) -> float:
    return float(min(seconds(pod, "stop-seconds", A_MOMENT), pod["metadata"].get("deletionGracePeriodSeconds", 0)))


def stopped(pod: Object) -> State:
    """A server exits cleanly when it is told to. A job that is cut short has failed."""
    return State("Failed" if _can_finish(pod) else "Succeeded", restarts=reported(pod).restarts)


def status_of(pod: Object, state: State, address: str, now: str) -> Object:
    started = pod["status"].get("startTime") or now
    container: Object = {"running": {"startedAt": started}}
    if state.phase != "Running":
        code, reason = (0, "Completed") if state.phase == "Succeeded" else (KILLED, "Error")
        container = {"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now}}
    elif not state.ready:
        container = {"waiting": {"reason": "CrashLoopBackOff"}}
    health = {"ready": state.ready, "started": state.ready, "restartCount": state.restarts, "state": container}
    conditions = {"Initialized": True, "ContainersReady": state.ready, "Ready": state.ready}
    return {
        "phase": state.phase,
        "startTime": started,
        "podIP": pod["status"].get("podIP") or address,
        "conditions": [condition(pod, kind, holds, now) for kind, holds in conditions.items()],
        "containerStatuses": [
            {"name": spec["name"], "image": spec["image"], "imageID": spec["image"], **health}
            for spec in pod["spec"]["containers"]
        ],
    }


def condition(pod: Object, kind: str, holds: bool, now: str) -> Object:
    wanted = {"type": kind, "status": str(holds)}
    unchanged = (each for each in pod["status"].get("conditions", []) if wanted.items() <= each.items())
    return next(unchanged, {**wanted, "lastTransitionTime": now})


def _can_finish(pod: Object) -> bool:
    return pod["spec"].get("restartPolicy") in ("Never", "OnFailure")


def _crash_loop(running_for: float) -> tuple[State, float]:
    restarts, next_restart = 0, FIRST_BACKOFF
    while next_restart <= running_for:
        restarts += 1
        next_restart += min(FIRST_BACKOFF * 2**restarts, LONGEST_BACKOFF)
    return State("Running", restarts=restarts), next_restart - running_for
