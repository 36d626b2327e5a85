"""Grants, under `access: Granted`."""

import time

from harness import holds_for, size
from harness.identity import set_map_roles


def test_a_tenant_gets_what_is_granted_and_keeps_its_nodes_when_that_is_withdrawn(scene):
    cluster = scene.borrow_cluster(access="Granted")
    grant = {"namespaces": [scene.namespace], "maxNodes": 3, "labelPrefixes": ["e2e/"]}
    first = scene.group("SelfManagedNodeGroup", "first", scaling=size(1, most=2))
    assert "no grant" in first.wait_reason("NotGranted")
    assert scene.writes() == []

    cluster.patch(grants=[grant])
    role = first.wait_ready()["roleARN"]
    second = scene.group("NodeGroup", "second", scaling=size(1, most=2))
    rooted = scene.group("NodeGroup", "with-key", scaling=size(1, most=1), keyName=cluster.eks_name)
    assert "maxNodes" in second.wait_reason("NotGranted")
    assert "spec.keyName" in rooted.wait_reason("NotGranted")
    assert second.writes() == rooted.writes() == []

    first.patch(scaling={"max": 1})
    groups = [first, second]
    for group in groups:
        group.wait_ready()
    instances = [group.instance_ids() for group in groups]

    cluster.patch(grants=None)
    since = time.time()
    for group in groups:
        assert "no grant" in group.wait_reason("NotGranted")
    set_map_roles(cluster, "")
    first.until("its mapping to be repaired all the same", lambda: cluster.role_entries(role))
    holds_for("nothing is changed in AWS", lambda: scene.writes(since) == [])
    assert [group.instance_ids() for group in groups] == instances
