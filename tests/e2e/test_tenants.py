"""Grants, under `access: Granted`."""

import json
import os
import time
from pathlib import Path

from harness import drover, holds_for, management, size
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


def as_tenant(scene, folder):
    """The variables of someone who may run groups in the scene's namespace, and do nothing else."""
    metadata = {"name": "tenant", "namespace": scene.namespace}
    rules = [{"apiGroups": ["eks.drover.dev"], "resources": ["*"], "verbs": ["*"]}]
    management().apply({"kind": "Role", "metadata": metadata, "rules": rules})
    binding = {"roleRef": {"kind": "Role", "name": "tenant"}, "subjects": [{"kind": "User", "name": "tenant"}]}
    management().apply({"kind": "RoleBinding", "metadata": metadata, **binding})
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    config["users"][0]["user"]["as"] = "tenant"
    config["contexts"][0]["context"]["namespace"] = scene.namespace
    (folder / "tenant").write_text(json.dumps(config))
    return {"KUBECONFIG": str(folder / "tenant")}


def test_a_tenants_commands_fail_where_they_can_do_nothing_and_say_who_can(scene, tmp_path):
    grant = {"namespaces": [scene.namespace], "labelPrefixes": ["e2e/"]}
    scene.borrow_cluster(access="Granted", grants=[grant], disruption={"approval": "Manual"})
    group, tenant = scene.group("SelfManagedNodeGroup", scaling=size(1)), as_tenant(scene, tmp_path)
    group.wait_ready()
    group.patch(diskSize=40)
    group.wait_reason("AwaitingApproval")

    refused = drover("approve", group.name, env=tenant, code=1)
    assert "approved" not in refused.stdout
    assert "anyone who may list TargetClusters" in drover("doctor", env=tenant, code=1).stdout

    advised = refused.stderr.split("`")[1].split()
    drover(*advised[1:])
    group.wait_ready()


def test_a_tenant_may_retain_a_group_which_then_counts_towards_the_caps(scene):
    grant = {"namespaces": [scene.namespace], "maxGroups": 1, "maxDiskSize": 50, "labelPrefixes": ["e2e/"]}
    scene.borrow_cluster(access="Granted", grants=[grant | {"fargateNamespaces": [scene.namespace]}])
    kept = scene.group("NodeGroup", "kept", scaling=size(0, least=0), deletionPolicy="Retain", diskSize=16000)
    assert "16000 GiB, and the namespace is granted 50" in kept.wait_stalled("NotGranted")
    kept.patch(diskSize=50)
    kept.wait_ready()

    profile = scene.group("FargateProfile", "profile")
    assert "maxGroups" in profile.wait_stalled("NotGranted")
    kept.delete()
    profile.wait_message("retained ones too")
    assert profile.writes() == []
