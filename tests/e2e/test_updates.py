"""`autoUpdate`, `drover roll` and `mode: Observe`."""

import time

import pytest

from harness import NODE_KINDS, drover, holds_for, labels_of, sandbox, size
from harness.plans import changes

MANUAL = {"approval": "Manual"}


def images(group):
    return [each["image"] for each in group.instances()]


def test_auto_update_follows_images_and_the_control_plane_through_the_gates(scene):
    """Reported: a newer image rolled nodes that had not asked for it."""
    # No other test publishes images there.
    region = "ca-central-1"
    cluster = scene.new_cluster({"version": "1.33", "region": region}, disruption={"maxGroups": 6})

    def both(auto_update, **spec):
        names = {kind: f"{kind[0]}-{auto_update}".lower() for kind in NODE_KINDS}
        return [scene.group(kind, name, autoUpdate=auto_update, **spec) for kind, name in names.items()]

    pinned, image_only, following = both("None"), both("AMI", rollout=MANUAL), both("AMIAndVersion")
    for group in (*pinned, *image_only, *following):
        group.wait_ready()
    old = images(pinned[0])

    newer = sandbox("POST", "/amis/release", amiType="AL2023_x86_64_STANDARD", kubernetesVersion="1.33", region=region)
    release = newer["releaseVersion"]
    for group in pinned:
        group.wait("to tell of it", lambda item: item["status"].get("availableRelease") == release)
    for group in image_only:
        group.wait_reason("AwaitingApproval")
        assert changes(group.status["plan"])["releaseVersion"][1:] == (release, "Roll")
        assert images(group) == old
        group.approve()
    for group in (*image_only, *following):
        group.until("the new image", lambda group=group: images(group) == [newer["imageId"]])
        status = group.wait_ready()
        assert (status["releaseVersion"], status.get("availableRelease")) == (release, None)

    cluster.aws("eks").update_cluster_version(name=cluster.eks_name, version="1.34")
    for group in following:
        group.wait("to follow", lambda item: item["status"]["kubernetesVersion"] == "1.34")
        group.wait_ready()
        [node] = group.wait_nodes(1)
        assert node["status"]["nodeInfo"]["kubeletVersion"].startswith("v1.34.")
    for group in (*pinned, *image_only):
        assert group.wait_ready()["kubernetesVersion"] == "1.33"
        assert images(group) == (old if group in pinned else [newer["imageId"]])


@pytest.mark.parametrize(
    ("kind", "source", "disruption"),
    [
        ("NodeGroup", "Generated", "Roll"),
        ("SelfManagedNodeGroup", "Generated", "Roll"),
        ("NodeGroup", "EKS", "Replace"),
    ],
)
def test_roll_replaces_the_nodes_once_through_the_gates(scene, kind, source, disruption):
    group = scene.group(kind, launchTemplate={"source": source}, rollout=MANUAL)
    group.wait_ready()
    [old] = group.instances()

    drover("roll", group.name, "-n", group.namespace)
    group.wait_reason("AwaitingApproval")
    assert group.status["plan"]["disruption"] == disruption
    assert group.instance_ids() == {old["id"]}
    group.approve()
    group.wait_ready()
    group.wait_nodes(1)
    [new] = group.instances()
    assert (new["id"] != old["id"], new["image"]) == (True, old["image"])

    # As a GitOps tool would.
    group.annotate("drover.dev/roll", None)
    group.patch(labels={"seen": "yes"})
    group.wait_ready()
    assert group.instance_ids() == {new["id"]}


def test_observe_reports_drift_and_plans_and_writes_nothing_even_on_delete(scene):
    cluster = scene.borrow_cluster()
    groups = [scene.group(kind, kind.lower(), scaling=size(1), labels={"tier": "web"}) for kind in NODE_KINDS]
    for group in groups:
        group.wait_ready()
    cluster.patch(mode="Observe")
    for group in groups:
        group.wait_ready()
    began, instances = time.time(), [group.instance_ids() for group in groups]

    def writes():
        return scene.writes(began) + [each for each in scene.kube_writes(began) if each["cluster"] != "management"]

    unborn = scene.group("FargateProfile", "unborn")
    for group in groups:
        name = group.nodes()[0]["metadata"]["name"]
        cluster.kube.patch("Node", name, body={"metadata": {"labels": {"tier": "drifted"}}})
        group.wait_reason("Observing")
        assert "tier" in str(group.status["plan"])
        # The group cannot opt out of its cluster's mode.
        group.patch(mode="Manage", diskSize=30, scaling=size(1, most=9))
        group.wait_reason("Observing")
        assert {"diskSize", "scaling.max"} <= changes(group.status["plan"]).keys()
        assert (group.condition("Ready")["status"], group.condition("UpToDate")["status"]) == ("True", "False")
    unborn.wait_reason("Observing")
    assert "Create" in {step["action"] for step in unborn.status["plan"]["steps"]}

    for group in (*groups, unborn):
        group.delete()
    assert writes() == []
    assert [group.instance_ids() for group in groups] == instances
    assert [labels_of(group.nodes()[0])["tier"] for group in groups] == ["drifted"] * 2


@pytest.mark.slow
def test_a_group_that_leaves_observe_does_what_it_showed(scene):
    group = scene.group("SelfManagedNodeGroup", mode="Observe")
    group.wait_reason("Observing")
    shown = changes(group.status["plan"])
    holds_for("nothing is written", lambda: scene.writes() == [], resyncs=0)

    group.patch(mode="Manage")
    group.wait_ready()
    assert images(group) == [shown["amiID"][1]]
