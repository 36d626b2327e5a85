"""Whatever mix of edits, kills, faults and interruptions came before, groups reach their specs once it ends."""

import random
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SEED
from sweeps.random_run import RandomRun

pytestmark = [pytest.mark.slow, pytest.mark.exclusive]


def failure_of(run):
    try:
        run.play()
    except Exception:
        return "\n".join([f"=== seed {run.seed}", *run.journal, traceback.format_exc()])
    return None


# The fixture prepares what the threads' own scenes share.
@pytest.mark.usefixtures("scene")
def test_groups_settle_after_a_random_run_on_five_seeds(capsys):
    seeds = random.Random(SEED).sample(range(1_000_000), 5)
    with capsys.disabled():
        print(f"\nDROVER_SEED={SEED} gives the seeds {seeds}")

    with ThreadPoolExecutor(len(seeds)) as pool:
        failures = list(filter(None, pool.map(failure_of, map(RandomRun, seeds))))

    if failures:
        pytest.fail("\n".join([f"{len(failures)} of {len(seeds)} seeds failed", *failures]), pytrace=False)
