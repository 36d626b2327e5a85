"""Edits that reach live nodes in place."""

import pytest

from harness import NODE_KINDS, aws, labels_of, size, tags_of, taint, taints_of

pytestmark = pytest.mark.parametrize("kind", NODE_KINDS)
ROLE_LABEL = "node-role.kubernetes.io/ingress"


def sizes(group):
    described = group.auto_scaling_group()
    return [described[key] for key in ("MinSize", "DesiredCapacity", "MaxSize")]


def among(found, *keys):
    return {key: found[key] for key in keys if key in found}


def test_labels_taints_and_tags_reach_old_nodes_and_new_ones_with_none_replaced(scene, kind):
    group = scene.group(
        kind,
        labels={"tier": "old", "gone": "soon"},
        taints=[taint("tier", "old"), taint("gone", "soon")],
        tags={"tier": "old", "gone": "soon"},
    )
    group.wait_ready()
    original = group.instance_ids()

    def seen():
        labels = [among(labels_of(node), "tier", "gone", ROLE_LABEL) for node in group.nodes()]
        tagged = [each for instance in group.instances() for each in (instance, *instance["volumes"])]
        return labels, [taints_of(node) for node in group.nodes()], [among(e["tags"], "tier", "gone") for e in tagged]

    def wanted(count):
        return [{"tier": "new", ROLE_LABEL: "yes"}] * count, [{"tier=new:NoSchedule"}] * count, [tags] * 2 * count

    tags = {"tier": "new"}
    group.patch(
        labels={"tier": "new", "gone": None, ROLE_LABEL: "yes"},
        taints=[taint("tier", "new")],
        tags={"tier": "new", "gone": None},
    )
    group.wait_ready()
    assert seen() == wanted(1)
    for described in (group.describe(), group.auto_scaling_group()):
        assert among(tags_of(described), "tier", "gone") == tags

    group.autoscale(2)
    group.wait_nodes(2)
    group.until("the new values on the new node", lambda: seen() == wanted(2))
    assert original < group.instance_ids()
    assert len(group.instances(ended=True)) == 2


def test_what_someone_else_set_stays(scene, kind):
    group = scene.group(kind, labels={"ours": "yes"}, taints=[taint("ours", "yes")], tags={"ours": "yes"})
    group.wait_ready()
    [node], [instance] = group.nodes(), group.instance_ids()
    own_taint = taint("ours", "yes")
    theirs = {"metadata": {"labels": {"theirs": "yes"}}, "spec": {"taints": [own_taint, taint("theirs", "yes")]}}
    scene.cluster.kube.patch("Node", node["metadata"]["name"], body=theirs)
    aws("ec2").create_tags(Resources=[instance], Tags=[{"Key": "theirs", "Value": "yes"}])

    group.patch(labels={"ours": None}, taints=None, tags=None)
    group.wait_ready()

    [node], [instance] = group.nodes(), group.instances()
    assert among(labels_of(node), "ours", "theirs") == among(instance["tags"], "ours", "theirs") == {"theirs": "yes"}
    assert taints_of(node) == {"theirs=yes:NoSchedule"}


def test_sizes_apply_in_place_and_leave_the_autoscalers_size_alone(scene, kind):
    group = scene.group(kind, scaling=size(1))
    name = group.wait_ready()["awsName"]

    group.patch(scaling=size(2, least=2, most=4))
    assert group.wait_ready()["nodes"] == {"desired": 2, "ready": 2, "upToDate": 2}
    assert sizes(group) == [2, 2, 4]

    group.autoscale(3)
    group.wait_nodes(3)
    group.patch(scaling={"max": 5})
    assert group.wait_ready()["awsName"] == name
    assert sizes(group) == [2, 3, 5]
    assert len(group.instances(ended=True)) == 3
