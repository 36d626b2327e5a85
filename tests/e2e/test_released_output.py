"""No JSON key or metric of a release goes away unannounced. tests/offline/test_changelog.py has the other names."""

from harness import REPOSITORY
from upgrade import live_names, names
from upgrade.changelog import HOW_TO_FIX, steps_since, unexplained
from upgrade.releases import releases


def test_a_key_or_metric_that_is_gone_has_an_upgrade_step(scene):
    now, changelog = live_names.offered(scene), (REPOSITORY / "CHANGELOG.md").read_text()
    for release in releases():
        before = {each for each in names.recorded(release.version) if each.kind in names.LIVE_KINDS}
        assert {each.kind for each in before} == set(names.LIVE_KINDS)
        assert unexplained(before, now, steps_since(release.version, changelog)) == [], HOW_TO_FIX
