"""A release brings groups to every state that it stores, and today's binary, chart and CRDs take them over."""

import os
import signal

import pytest

from harness import control, operator, sandbox, wait_for
from upgrade.handover import Damage, DisturbedError, Run, side_by_side
from upgrade.releases import releases
from upgrade.scenarios import AT_A_GATE, AT_REST, IN_FLIGHT, SCENARIOS, register_images

from ..install.harness import Replica, helm, kubectl, remove_drover

# Slower than in the end-to-end tests, since some fifty groups share one operator.
VALUES = {"poll": "2s", "resync": "5s"}
ONLY = os.environ.get("UPGRADE_ONLY", "")
DAMAGED = {
    "SelfManagedNodeGroup at rest": Damage("config", "machine", "v1-0123456789ab"),
    "NodeGroup awaiting approval": Damage("config", "epoch", "7"),
    "SelfManagedNodeGroup rolled back from a roll": Damage("failed", "attempt", "01234567"),
    "SelfManagedNodeGroup Roll Proven": Damage("rollout", "intent", "0123456789"),
}


def chosen(names):
    return [name for name in names if ONLY in name]


def start(name, binary, folder):
    """Runs the binary as the installed chart's Deployment would."""
    replica = Replica(name, folder)
    sandbox("POST", "/operator/start", args=replica.args, env=replica.env, binary=str(binary))
    wait_for(f"{binary} to be ready", lambda: replica.passes("readinessProbe"), explain=log_tail)


def stop():
    """As a kubelet does."""
    os.kill(sandbox("GET", "/operator")["pid"], signal.SIGTERM)
    wait_for("the release to stop", lambda: not sandbox("GET", "/operator")["running"], explain=log_tail)


def log_tail():
    return "\n".join(operator.log()[-15:])


@pytest.fixture(scope="module", params=releases(), ids=lambda release: release.version)
def release(request, tmp_path_factory):
    """Its command line is the one on PATH, so that `drover import` writes manifests that its CRDs accept."""
    commands = tmp_path_factory.mktemp("commands")
    (commands / "drover").symlink_to(request.param.binary)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(commands), prepend=os.pathsep)
        yield request.param


@pytest.fixture(scope="module")
def failures(release, tmp_path_factory):
    """By scenario: how it failed, or nothing."""
    if "SANDBOX_URL" not in os.environ:
        pytest.exit("these tests need a sandbox: run them with `make test-upgrade`", 2)
    folder = tmp_path_factory.mktemp("replicas")
    control.alone = True
    # EKS must not give up on a group that a scenario keeps waiting.
    sandbox("POST", "/timings", node_join=3600, drain=3600, terminated_visible=3600)
    sandbox("POST", "/paging", size="aws")
    register_images()
    remove_drover()
    helm("install", release.source / "charts/drover", **VALUES)
    kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
    start("release", release.binary, folder)

    runs = [Run(name, SCENARIOS[name]) for name in chosen(SCENARIOS)]
    side_by_side([run for run in runs if run.name not in AT_REST], Run.play_undisturbed)

    runs += [Run(f"damaged {name}", SCENARIOS[name], DAMAGED[name]) for name in chosen(DAMAGED)]
    side_by_side(runs, Run.set_up)
    side_by_side(runs, Run.await_stillness)
    helm("upgrade", **VALUES)
    stop()
    side_by_side(runs, Run.record)
    start("today", os.environ["DROVER_BIN"], folder)
    side_by_side(runs, Run.take_over)
    side_by_side([run for run in runs if run.is_open], Run.conclude)
    return {run.name: run.failure for run in runs}


def assert_passed(failures, name):
    if failures[name]:
        pytest.fail(failures[name], pytrace=False)


@pytest.mark.parametrize("name", chosen(AT_REST))
def test_a_group_at_rest_or_rolled_back_is_left_alone(failures, name):
    assert_passed(failures, name)


@pytest.mark.parametrize("name", chosen(AT_A_GATE))
def test_a_held_plan_keeps_its_id_and_its_approval_counts(failures, name):
    assert_passed(failures, name)


@pytest.mark.parametrize("name", chosen(IN_FLIGHT))
def test_a_change_in_flight_ends_as_under_the_release(failures, name):
    assert_passed(failures, name)


@pytest.mark.parametrize("name", chosen(DAMAGED))
def test_a_hash_that_moved_would_fail_these_tests(failures, name):
    failure = failures[f"damaged {name}"]
    assert DisturbedError.__name__ in failure, failure
