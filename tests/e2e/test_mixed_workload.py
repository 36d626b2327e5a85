"""The mixed workload comes through each kind of change unharmed, however Auto Scaling breaks ties between zones."""

import pytest

from harness import SEED
from sweeps.mixed_changes import MIXED_CHANGES

QUICK = ("roll SelfManagedNodeGroup", SEED)
CASES = [(name, seed) for seed in range(SEED, SEED + 5) for name in MIXED_CHANGES]


@pytest.mark.parametrize(
    ("name", "seed"), [case if case == QUICK else pytest.param(*case, marks=pytest.mark.slow) for case in CASES]
)
def test_no_request_is_lost_no_pod_is_stranded_and_the_job_finishes(scene, name, seed):
    scene.break_zone_ties(seed)
    act = MIXED_CHANGES[name](scene)
    act()
