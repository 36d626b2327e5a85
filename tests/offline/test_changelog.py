"""No name of a release goes away unannounced. tests/e2e/test_released_output.py has the JSON keys and metrics."""

import json
import os
import shutil
from pathlib import Path

import pytest

from upgrade import names
from upgrade.changelog import HOW_TO_FIX, steps_since, unexplained
from upgrade.releases import releases

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("DROVER_BIN", REPOSITORY / "target/debug/drover"))
FIRST = names.recorded("0.1.0")


def changelog(unreleased, first=""):
    return f"# Changelog\n\n## Unreleased\n\n{unreleased}\n\n## 0.1.0\n\n{first}\n"


def without(*lines):
    assert set(lines) <= set(map(str, FIRST))
    return {name for name in FIRST if str(name) not in lines}


def check(now, text):
    return unexplained(FIRST, now, steps_since("0.1.0", text))


@pytest.fixture(scope="module")
def today():
    return names.offered(BINARY, REPOSITORY)


@pytest.mark.parametrize("version", [release.version for release in releases()])
def test_a_name_that_is_gone_has_an_upgrade_step(today, version):
    before = {each for each in names.recorded(version) if each.kind not in names.LIVE_KINDS}
    assert {each.kind for each in before} == set(names.KINDS)
    assert unexplained(before, today, steps_since(version, (REPOSITORY / "CHANGELOG.md").read_text())) == [], HOW_TO_FIX


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("field NodeGroup spec.diskSize", "Rename `diskSize`."),
        ("field TargetCluster spec.defaults.nodeGroup.scaling.min", "Rename `scaling.min`."),
        ("field FargateProfile status.awsName", "Read another field in place of\n  `status.awsName`."),
        ("command drover orphans", "Stop calling `drover orphans`."),
        ("flag drover plan --prune", "Drop `--prune` from `drover plan`."),
        ("annotation drover.dev/approve", "Rename `drover.dev/approve`."),
        ("key drover plan userDataDiff", "`drover plan -o json` has no `userDataDiff`."),
        ("reason Settling", "Stop matching `Settling`."),
        ("metric drover_leader", "Rename `drover_leader` in your alerts."),
        ("value rbac.aggregateToEdit", "Remove `rbac.aggregateToEdit=true`."),
    ],
)
def test_only_a_later_upgrade_step_excuses_a_removal(line, step):
    now = without(line)
    assert check(now, changelog("")) == [line]
    assert check(now, changelog(f"### Added\n\n- {step}")) == [line]
    assert check(now, changelog("", first=f"### Upgrade steps\n\n1. {step}")) == [line]
    assert check(now, changelog(f"### Upgrade steps\n\n1. {step.replace('`', '')}")) == [line]
    assert check(now, changelog(f"### Upgrade steps\n\n1. Back up.\n2. {step}")) == []


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("field NodeGroup spec.scaling.max", "Rename `scaling.maxSize`."),
        ("flag drover plan --namespace", "`drover validate --namespace` is gone.\n- Run `drover plan`."),
    ],
)
def test_a_step_about_something_else_excuses_nothing(line, step):
    assert check(without(line), changelog(f"### Upgrade steps\n\n- {step}")) == [line]


def test_what_goes_with_its_parent_needs_no_step_of_its_own():
    gone = [line for line in map(str, FIRST) if "drover doctor" in line or "NodeGroup spec.taints" in line]
    assert check(without(*gone), changelog("### Upgrade steps\n\n- Remove `taints`.")) == ["command drover doctor"]


def test_a_removal_from_the_product_is_seen_though_the_manual_still_has_the_name(today, tmp_path):
    for folder in ("src", "docs", "charts"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    for file in (tmp_path / "src").rglob("*.rs"):
        text = file.read_text().replace("Reason::Settling", "Reason::Ready").replace('= "Adopting"', '= "Taking"')
        file.write_text(text.replace('"drover.dev/approve"', '"drover.dev/allow"'))
    path = tmp_path / "charts/drover/values.schema.json"
    schema = json.loads(path.read_text())
    del schema["properties"]["log"]["properties"]["filter"]
    path.write_text(json.dumps(schema))

    missing = unexplained(today, names.offered(BINARY, tmp_path), [])
    assert missing == ["annotation drover.dev/approve", "reason Adopting", "reason Settling", "value log.filter"]
