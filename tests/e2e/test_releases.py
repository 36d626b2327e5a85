"""A release passes from the cluster that goes first to the next, and a bad one does not."""

import json
import time

from harness import NODE_KINDS, drover, holds_for, management, sandbox, size
from harness.plans import in_git

MANAGED, SELF_MANAGED = NODE_KINDS
# No other test runs the images of this version in these regions.
VERSION, REGIONS = "1.33", ("eu-north-1", "ap-south-1")


def publish(**defects):
    """Both regions get the same release, under different ids."""
    made = [sandbox("POST", "/amis/release", region=region, kubernetesVersion=VERSION, **defects) for region in REGIONS]
    return made[0]["releaseVersion"]


def wait_release(group, release):
    group.wait(f"to run {release}", lambda item: item["status"].get("releaseVersion") == release)


def test_a_release_moves_through_two_clusters_and_a_bad_one_stops_in_the_first(scene):
    labels, follows = {"env": scene.name("staging")}, {"scaling": size(1), "autoUpdate": "AMI"}
    staging = scene.new_cluster({"region": REGIONS[0], "version": VERSION})
    management().patch("TargetCluster", staging.name, body={"metadata": {"labels": labels}})
    first = scene.group(SELF_MANAGED, "first", **follows, rollout={"verify": {"timeout": "4s"}})
    original = first.wait_ready()["releaseVersion"]
    scene.workload(first, 1)
    prod = scene.new_cluster({"region": REGIONS[1], "version": VERSION}, releases={"after": {"matchLabels": labels}})
    second = scene.group(MANAGED, "second", **follows)
    assert second.wait_ready()["releaseVersion"] == original

    bad = publish(breaksPods=True)
    first.wait_reason("RolledBack")
    second.wait_message(f"it has failed in {first}")
    since = time.time()
    holds_for("the second cluster is left alone", lambda: second.writes(since) == [], resyncs=2)
    rows = json.loads(drover("status", "--releases", "-n", scene.namespace, "-o", "json").stdout)["groups"]
    assert [(row["release"], row["available"]) for row in rows] == [(original, bad)] * 2
    assert "it has failed in" in drover("status", "--releases", "-n", scene.namespace).stdout
    [planned] = json.loads(drover("plan", "-f", "-", "-o", "json", stdin=json.dumps(in_git(second))).stdout)
    assert (planned["reason"], planned["steps"]) == ("AwaitingRelease", [])
    assert "it has failed in" in planned["message"]

    prod.patch(releases={"soak": "1h"})
    good = publish()
    wait_release(first, good)
    second.wait_message("soaks in the clusters that go first")
    drover("wait", second.name, "-n", scene.namespace)
    prod.patch(releases={"soak": "1s", "minAge": "3650d"})
    second.wait_message("reaches minAge")
    prod.patch(releases={"minAge": None})
    wait_release(second, good)
    second.wait_ready()

    staging.patch(releases={"blocked": [good]})
    wait_release(first, original)
    assert "releases.blocked" in first.wait_reason("AwaitingRelease")


def test_clusters_that_wait_for_each_other_are_refused(scene):
    labels = {"env": scene.name("loop")}
    cluster = scene.borrow_cluster(releases={"after": {"matchLabels": labels}})
    cluster.wait_ready()
    management().patch("TargetCluster", cluster.name, body={"metadata": {"labels": labels}})
    assert "wait for each other" in cluster.wait_stalled("InvalidSpec")
