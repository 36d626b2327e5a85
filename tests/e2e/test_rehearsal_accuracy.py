"""The real scheduler judges the rehearsal, over generated clusters and edits."""

import os
import random
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SEED
from rehearsals.cases import generate
from rehearsals.judge import Verdict, judge

pytestmark = [pytest.mark.slow, pytest.mark.exclusive]

CASES = int(os.environ.get("REHEARSAL_CASES", "200"))
AT_ONCE = 8


def verdict_or_error(seed):
    try:
        return judge(generate(seed))
    except Exception:
        return f"=== {generate(seed)}\n{traceback.format_exc(limit=-1)[:3000]}"


# The fixture prepares what the threads' own scenes share.
@pytest.mark.usefixtures("scene")
def test_blocks_is_never_wrong_and_few_changes_are_missed_or_flagged_for_nothing(capsys):
    verdicts, errors = [], []
    with capsys.disabled(), ThreadPoolExecutor(AT_ONCE) as pool:
        for result in pool.map(verdict_or_error, random.Random(SEED).sample(range(1_000_000), CASES)):
            (verdicts if isinstance(result, Verdict) else errors).append(result)
            if not isinstance(result, Verdict) or result.finished == bool(result.findings):
                print(f"\nafter {len(verdicts)} cases: {result}", flush=True)
        finishing = [each for each in verdicts if each.finished]
        stuck = [each for each in verdicts if not each.finished]
        flagged, false_alarms = ([each for each in some if each.findings] for some in (stuck, finishing))
        wrong = [each for each in finishing if each.blocks]
        print(
            f"\nDROVER_SEED={SEED}: of {len(stuck)} changes that did not finish, {len(flagged)} were flagged and "
            f"{sum(each.blocks for each in stuck)} blocked; of {len(finishing)} that did, {len(false_alarms)} were "
            f"flagged and {len(wrong)} blocked"
        )

    assert not errors
    assert not wrong
    assert min(len(stuck), len(finishing)) >= CASES // 5
    assert len(flagged) >= 0.95 * len(stuck)
    assert len(false_alarms) <= 0.1 * len(finishing)
