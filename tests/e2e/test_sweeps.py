"""Every scenario ends as it does undisturbed, whatever kill, failed call or restore disturbs it."""

import functools
import os
import random

import pytest

from harness import SEED
from sweeps.crashes import Crashes
from sweeps.faults import FAULTS, Faults
from sweeps.restores import Restores
from sweeps.scenarios import SCENARIOS
from sweeps.stage import Stage

pytestmark = pytest.mark.exclusive

SHUFFLED = random.Random(SEED).sample(list(SCENARIOS), len(SCENARIOS))
CHOSEN = tuple(name for name in SHUFFLED if any(word in name for word in os.environ.get("CHAOS_ONLY", "").split(",")))


@functools.cache
def undisturbed(names):
    stage = Stage(names)
    stage.play(Stage.watch)
    return stage.end_states


@pytest.fixture
def sweep(capsys):
    def run(names, disturbance):
        stage = Stage(names, undisturbed(names))
        try:
            stage.play(disturbance)
        finally:
            with capsys.disabled():
                print(f"\n{len(names)} scenarios, {disturbance}")

    return run


def test_a_seeded_sample_of_kills_and_faults(sweep):
    chance = random.Random(SEED)
    names = tuple(chance.sample([name for name in SCENARIOS if "aws-auth" not in name and "mixed" not in name], 3))
    crashes = Crashes(most_writes=8, seed=SEED)
    failure = chance.choice(["internal error", "lost reply"])
    faults = Faults(["not found after a create", "empty page", failure], then=crashes)

    sweep(names, faults)

    assert crashes.points.keys() >= set(names)
    assert any(faults.hits.values())


@pytest.mark.slow
def test_a_kill_between_every_two_writes(sweep):
    crashes = Crashes()
    sweep(CHOSEN, crashes)
    assert crashes.points.keys() >= set(CHOSEN)


@pytest.mark.slow
def test_every_fault_at_every_call(sweep):
    faults = Faults(FAULTS)
    sweep(CHOSEN, faults)
    assert all(faults.hits.values()) or len(CHOSEN) < len(SCENARIOS)


@pytest.mark.slow
def test_a_restore_of_every_phase_beside_the_first_install_and_in_its_place(capsys):
    # That one's edit asks for a drain of an hour, and so would its backup.
    names = tuple(name for name in CHOSEN if name != "mixed rollback SelfManagedNodeGroup")
    restores = Restores()
    Stage(names).play(restores)
    with capsys.disabled():
        print(f"\n{len(names)} scenarios, {restores}")
    assert all(restores.restored[name] > 1 for name in names)
