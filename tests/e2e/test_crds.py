"""What kubectl makes of the CRDs, and what the API server refuses by itself."""

import pytest

from harness import GROUP_KINDS, ApiError, kubectl, management, size, taint


def test_kubectl_explains_fields():
    assert "Edits reach live nodes" in kubectl("explain", "nodegroup.spec.taints").stdout


def test_kubectl_lists_every_kind_by_category_and_by_short_name(scene):
    groups = [scene.group(kind, kind.lower()) for kind in GROUP_KINDS]
    for group in groups:
        group.wait_ready()

    for kinds in ("drover", "tc,ng,smng,fp"):
        listing = kubectl("get", kinds, "-n", scene.namespace).stdout
        assert listing.count("READY") >= 4
        rows = {line.split()[0]: line.split()[1:] for line in listing.splitlines() if line}
        for each in (scene.cluster, *groups):
            assert "True" in rows[f"{each.kind.lower()}.eks.drover.dev/{each.name}"]


@pytest.mark.parametrize(
    ("kind", "spec", "named"),
    [
        ("NodeGroup", {"scaling": {"min": 3, "max": 2}}, "max"),
        ("SelfManagedNodeGroup", {"scaling": size(9, most=3)}, "desired"),
        ("NodeGroup", {"instanceTypes": [f"m5.{n}xlarge" for n in range(21)]}, "instanceTypes"),
        ("NodeGroup", {"taints": [taint("a", "b", "Sometimes")]}, "effect"),
        ("NodeGroup", {"capacityType": "CHEAP"}, "capacityType"),
        ("NodeGroup", {"instanceType": "m5.large"}, "instanceType"),
        ("NodeGroup", {"spot": {"instancePools": 2}}, "spot"),
        ("NodeGroup", {"subnetIDs": ["subnet-0123456789abcdef0"], "subnetTags": {"a": "b"}}, "subnetTags"),
        ("FargateProfile", {"selectors": [{"namespace": f"n{n}"} for n in range(6)]}, "selectors"),
        ("FargateProfile", {"selectors": [{"namespace": "a"}], "diskSize": 20}, "diskSize"),
    ],
)
def test_the_api_server_refuses_what_is_plainly_wrong(scene, kind, spec, named):
    with pytest.raises(ApiError, match=named):
        scene.apply(scene.manifest(kind, "wrong", **spec))
    assert management().items(kind, scene.namespace) == []


def test_an_object_cannot_move_to_another_cluster(scene):
    group = scene.group("NodeGroup", cluster=scene.name("absent"))
    with pytest.raises(ApiError, match="cluster"):
        group.patch(cluster="default")
    with pytest.raises(ApiError, match="eksName"):
        scene.cluster.patch(eksName="another")
