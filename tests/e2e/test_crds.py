"""What kubectl shows of live objects. What the API server refuses is in tests/install."""

from harness import GROUP_KINDS, kubectl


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
