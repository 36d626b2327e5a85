"""Helm and Kustomize against a real API server, and the operator as they would run it."""

import json
import re
import shutil

import pytest
import yaml

from .harness import (
    ALL_KINDS,
    CHART,
    GROUP_KINDS,
    NAMESPACE,
    QUICKSTART,
    REPOSITORY,
    Replica,
    apply,
    forbidden,
    get,
    helm,
    kubectl,
    manifest,
    nodes,
    run,
    sandbox,
    wait_for,
    wait_until_ready,
)

pytestmark = pytest.mark.usefixtures("bare_cluster")


def namespace(name):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def may(user, verb, resource, *flags):
    return kubectl("auth", "can-i", verb, resource, *flags, "--as", user, check=False).stdout.strip() == "yes"


def identities():
    return {
        each["metadata"]["uid"]: each["metadata"].get("deletionTimestamp") for each in get(ALL_KINDS, "-A")["items"]
    }


def delete_everything():
    kubectl("delete", ALL_KINDS, "--all", "-A", "--wait=false")
    wait_for("the objects to go", lambda: not identities())
    wait_for("the nodes to go", lambda: not nodes())


def test_cluster_wide_release_runs_the_quickstart_and_uninstalls_without_loss(tmp_path):
    assert "kind: NodeGroup" in helm("install").stdout
    replica = Replica("drover-0", tmp_path).start()
    kubectl("apply", "--server-side", "-f", QUICKSTART)
    wait_until_ready(4)
    assert replica.passes("livenessProbe")
    assert replica.passes("readinessProbe")
    assert all(isinstance(json.loads(line), dict) for line in replica.log().splitlines())

    kubectl("apply", "--server-side", "-f", QUICKSTART)
    assert {each["metadata"]["generation"] for each in get(ALL_KINDS, "-A")["items"]} == {1}
    assert kubectl("diff", "--server-side", "-f", QUICKSTART).stdout == ""
    assert forbidden() == []

    objects_before, nodes_before = identities(), nodes()
    assert list(nodes_before.values()) == ["True"] * 3
    sandbox("DELETE", "/calls")
    # As in a cluster, the operator outlives its RBAC by a moment.
    run("helm", "uninstall", "drover", "-n", NAMESPACE)
    sandbox("POST", "/operator/kill")
    assert get("deployments", "-n", NAMESPACE)["items"] == []
    assert (identities(), nodes()) == (objects_before, nodes_before)
    assert [each for each in sandbox("GET", "/calls").json() if each["write"]] == []

    helm("install")
    sandbox("DELETE", "/kube-writes")
    Replica("drover-0", tmp_path).start()
    delete_everything()
    assert forbidden() == []


def test_per_namespace_release_runs_the_quickstart_and_sees_nothing_else(tmp_path):
    apply(namespace("team-a"), namespace("team-b"), namespace("team-c"))
    helm("install", watchNamespaces=["team-a", "team-b"])
    operator = f"system:serviceaccount:{NAMESPACE}:drover"
    assert may(operator, "list", "nodegroups", "-n", "team-b")
    assert not may(operator, "list", "nodegroups", "-n", "team-c")

    Replica("drover-0", tmp_path).start()
    kubectl("apply", "-n", "team-a", "-f", QUICKSTART)
    wait_until_ready(4)
    assert list(nodes().values()) == ["True"] * 3
    delete_everything()
    assert forbidden() == []


def test_upgrade_renews_the_crds_and_takes_over_the_target_clusters(tmp_path):
    older = shutil.copytree(CHART, tmp_path / "older")
    path = older / "files/crds/nodegroups.yaml"
    crd = yaml.load(path.read_text(), yaml.CSafeLoader)
    columns = crd["spec"]["versions"][0].pop("additionalPrinterColumns")
    path.write_text(json.dumps(crd))
    # Only --wait holds the hook back until its CRD is served. No Deployment turns ready here, so this chart has none.
    (older / "templates/deployment.yaml").unlink()
    clusters = {"default": {"spec": {"eksName": "demo"}}}
    helm("install", older, flags=["--wait"], podDisruptionBudget={"enabled": False}, targetClusters=clusters)
    first = get("targetcluster/default")

    helm("upgrade", replicas=3, targetClusters={"default": {"spec": {"eksName": "demo", "mode": "Observe"}}})
    second = get("targetcluster/default")
    [version] = get("customresourcedefinition/nodegroups.eks.drover.dev")["spec"]["versions"]
    assert [each["name"] for each in version["additionalPrinterColumns"]] == [each["name"] for each in columns]
    assert get("deployment/drover", "-n", NAMESPACE)["spec"]["replicas"] == 3
    assert (second["metadata"]["uid"], second["spec"]["mode"]) == (first["metadata"]["uid"], "Observe")

    run("helm", "uninstall", "drover", "-n", NAMESPACE)
    assert identities() == {first["metadata"]["uid"]: None}


def test_kustomize_base_applies_twice_with_no_diff_and_gives_groups_only_to_those_bound():
    base = REPOSITORY / "deploy/base"
    # The namespace asks for the restricted level, so the API server warns of a Deployment that falls short of it.
    kubectl("apply", "--server-side", "--warnings-as-errors", "-k", base)
    assert kubectl("diff", "--server-side", "-k", base).stdout == ""

    apply(namespace("tenant"))
    kubectl("create", "rolebinding", "owner", "-n", "tenant", "--clusterrole=admin", "--user=owner")
    kubectl("create", "rolebinding", "editor", "-n", "tenant", "--clusterrole=drover-edit", "--user=editor")
    kubectl("create", "clusterrolebinding", "everywhere", "--clusterrole=drover-edit", "--user=editor-everywhere")
    wait_for("the roles to be aggregated", lambda: may("owner", "list", "nodegroups", "-n", "tenant"))
    for kind in GROUP_KINDS.split(","):
        assert not may("owner", "create", kind, "-n", "tenant")
        assert may("editor", "delete", kind, "-n", "tenant")
        assert not may("editor", "patch", kind, "--subresource=status", "-n", "tenant")
    assert not may("editor", "create", "nodegroups", "-n", "default")
    assert not may("editor-everywhere", "patch", "targetclusters")

    for kind in ("NodeGroup", "SelfManagedNodeGroup"):
        group = manifest(kind, "web", scaling={"max": 5})
        kubectl("create", "-n", "tenant", "--as=editor", "-f", "-", stdin=json.dumps(group))
        scale = ("scale", f"{kind}/web", "-n", "tenant")
        kubectl(*scale, "--as=editor", "--replicas=2")
        # With a precondition, kubectl reads and updates where it would otherwise patch.
        kubectl(*scale, "--as=editor", "--current-replicas=2", "--replicas=3")
        assert "Forbidden" in kubectl(*scale, "--as=owner", "--replicas=4", check=False).stderr
        assert get(f"{kind}/web", "-n", "tenant")["spec"]["scaling"]["desired"] == 3


def uninstall_steps():
    """The manual's commands for Kustomize: those that remove the operator, and those that remove everything."""
    section = (REPOSITORY / "docs/install.md").read_text().partition("## Upgrade and uninstall")[2]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return [block.replace("OVERLAY", str(REPOSITORY / "deploy/base")) for block in blocks]


def test_each_uninstall_of_the_manual_ends_and_leaves_the_nodes(tmp_path):
    operator_alone, everything = uninstall_steps()
    kubectl("apply", "--server-side", "-k", REPOSITORY / "deploy/base")
    Replica("drover-0", tmp_path).start()
    kubectl("apply", "--server-side", "-f", QUICKSTART)
    wait_until_ready(4)
    objects_before, nodes_before = identities(), nodes()

    sandbox("POST", "/operator/kill")
    run("sh", "-ec", operator_alone)
    assert get("deployments,clusterrolebindings", "-A", "-l", "app.kubernetes.io/name=drover")["items"] == []
    assert identities() == objects_before

    kubectl("apply", "--server-side", "-k", REPOSITORY / "deploy/base")
    Replica("drover-1", tmp_path).start()
    run("sh", "-ec", everything)
    sandbox("POST", "/operator/kill")
    assert (get("customresourcedefinitions")["items"], nodes()) == ([], nodes_before)

    kubectl("apply", "--server-side", "-k", REPOSITORY / "deploy/base")
    kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
    Replica("drover-2", tmp_path).start()
    kubectl("apply", "--server-side", "-f", QUICKSTART)
    wait_until_ready(4)
    delete_everything()


def test_doctor_fails_on_a_crd_that_is_being_deleted():
    kubectl("apply", "--server-side", "-k", REPOSITORY / "deploy/base")
    kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
    held = manifest("TargetCluster", "default", eksName="demo")
    held["metadata"]["finalizers"] = ["drover.dev/finalizer"]
    apply(held)
    kubectl("delete", "customresourcedefinition", "targetclusters.eks.drover.dev", "--wait=false")

    done = run("drover", "doctor", "-o", "json", check=False)
    [finding] = [each for each in json.loads(done.stdout) if each["check"] == "Definitions"]
    assert (done.returncode, finding["outcome"]) == (1, "Failed")
    assert "is being deleted" in finding["message"]
