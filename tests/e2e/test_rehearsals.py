"""A change is rehearsed on the pull request, and again before it starts."""

import json
import time

import pytest
import yaml

from harness import NODE_KINDS, REPOSITORY, drover, holds_for, sandbox, size, taint, wait_for
from harness.apps import store
from harness.control import environment_of
from harness.plans import in_git, plans, run_plan

MANAGED, SELF_MANAGED = NODE_KINDS


def reader_of(scene, cluster):
    """The variables of a principal with the shipped read-only rights, in AWS and in the cluster."""
    policy = json.loads((REPOSITORY / "deploy/iam/read-only-policy.json").read_text())
    made = sandbox("POST", "/principals", name=scene.name("ci"), policy=policy)
    for each in yaml.safe_load_all((REPOSITORY / "deploy/target/reader.yaml").read_text()):
        cluster.kube.apply(each)
    entry = {"clusterName": cluster.eks_name, "principalArn": made["arn"]}
    cluster.aws("eks").create_access_entry(**entry, kubernetesGroups=["drover-readers"])
    scene.defer(lambda: cluster.aws("eks").delete_access_entry(**entry))
    return environment_of(made)


def checks(findings):
    return {(each["severity"], each["check"], each["subject"].split("/")[-1]) for each in findings}


def test_a_reader_sees_the_findings_in_every_output_and_in_the_exit_code(scene):
    group = scene.group(MANAGED, scaling=size(3), labels={"tier": "web"})
    group.wait_ready()
    old_name = {"eks.amazonaws.com/nodegroup": group.status["awsName"]}
    scene.workload(group, 2, name="cart").set_budget(2, is_firm=True)
    scene.workload(group, 2, 1, name="pinned", pod_spec={"nodeSelector": old_name | {"tier": "web"}})
    store(scene, group, zones=3).started()
    env, labels = reader_of(scene, scene.cluster), group.get()["spec"]["labels"]

    def plan(*flags, code=0, **spec):
        return drover("plan", "-f", "-", *flags, stdin=json.dumps(in_git(group, **spec)), env=env, code=code).stdout

    edit, since = {"zones": ["us-east-1a", "us-east-1b"], "instanceTypes": ["m6g.large"]}, time.time()
    # EKS takes a moment to honour a new access entry, and until then nothing is rehearsed.
    wait_for("the access entry to work", lambda: not json.loads(plan("-o", "json", **edit))[0]["notRehearsed"])
    [entry] = json.loads(plan("-o", "json", "--fail-on", "blocks", "--detailed-exitcode", code=3, **edit))
    found = checks(entry["findings"])
    assert {("Blocks", "Budget", "cart"), ("Blocks", "Fit", "pinned")} <= found
    assert ("Warning", "Architecture", group.status["awsName"]) in found
    assert (entry["pods"], entry["reason"]) == (7, "WouldNotFinish")
    text = plan(**edit)
    assert f"{group}: Replace, 3 nodes, 7 pods, plan {entry['id']}" in text
    assert f"  BLOCKS   {scene.namespace}/cart: its PodDisruptionBudget cart allows no disruption" in text
    assert "its volume is in us-east-1c, which the new subnets leave out" in text
    assert f"- **Blocks** `{scene.namespace}/cart`" in plan("-o", "markdown", **edit)

    added = in_git(group) | {"metadata": {"name": "added", "namespace": scene.namespace}}
    both = yaml.safe_dump_all([in_git(group, **edit), added])
    text = drover("plan", "-f", "-", stdin=both, env=env).stdout
    assert f"WARNING  {scene.namespace}/pinned: unless the change of NodeGroup/{scene.namespace}/added makes" in text

    unlabelled = {"labels": {key: value for key, value in labels.items() if key != "tier"}}
    assert f"WARNING  {scene.namespace}/pinned: it selects tier=web" in plan("--fail-on", "blocks", **unlabelled)
    assert "does not tolerate the new taint" in plan("--fail-on", "warnings", code=3, taints=[taint("a", "b")])
    assert "No changes" in plan("--fail-on", "warnings")
    assert scene.writes(since) + scene.kube_writes(since) == []

    files = [in_git(scene.cluster), in_git(group, **edit)]
    assert "drover did not rehearse this" in run_plan(files).stdout
    [unread] = plans(files, "--fail-on", "blocks", code=1).values()
    assert (unread["findings"], bool(unread["notRehearsed"])) == ([], True)


@pytest.mark.parametrize("kind", [SELF_MANAGED, pytest.param(MANAGED, marks=pytest.mark.slow)])
def test_a_roll_that_cannot_finish_touches_nothing_and_starts_once_it_can(scene, kind):
    group = scene.group(kind, scaling=size(2))
    group.wait_ready()
    app, before = scene.workload(group, 2), group.instance_ids()
    app.set_budget(2, is_firm=True)

    group.patch(diskSize=30)
    assert f"{app.namespace}/app: its PodDisruptionBudget" in group.wait_reason("WouldNotFinish")
    held = group.wait("to rest", lambda item: len(item["status"]["plan"]["steps"]) == 1)
    assert checks(held["status"]["plan"]["findings"]) == {("Blocks", "Budget", "app")}
    since = time.time()
    holds_for("nothing is written", lambda: scene.writes(since) + scene.kube_writes(since) == [], resyncs=2)
    assert (group.condition("Ready")["status"], group.instance_ids()) == ("True", before)
    assert "BLOCKS" in drover("status", group.name, "-n", scene.namespace).stdout

    app.set_budget(1)
    assert "plan" not in group.wait_ready()
    assert group.instance_ids().isdisjoint(before)


def test_a_tenant_s_status_only_counts_the_findings_and_a_deletion_has_them_too(scene):
    grant = {"namespaces": [scene.namespace], "fields": ["labels"]}
    cluster = scene.borrow_cluster(access="Granted", grants=[grant])
    group = scene.group(SELF_MANAGED, scaling=size(1))
    group.wait_ready()
    scene.workload(group, 1, name="secret").set_budget(1, is_firm=True)

    group.annotate("drover.dev/roll", "1")
    group.wait_reason("WouldNotFinish")
    assert group.status["plan"]["findingCounts"] == {"blocks": 1, "warnings": 1}
    assert "secret" not in json.dumps([group.status, group.events()])

    cluster.patch(access="Open", grants=None, disruption={"approval": "Manual"})
    group.delete(wait=False)
    group.wait_reason("AwaitingApproval")
    assert {("Blocks", "Budget", "secret"), ("Blocks", "Fit", "secret")} <= checks(group.status["plan"]["findings"])


@pytest.mark.slow
def test_doctor_lists_what_stands_before_an_upgrade_in_the_order_to_work_in(scene):
    cluster = scene.new_cluster({"version": "1.32"}, defaults={"nodeGroup": {"kubernetesVersion": "1.32"}})
    groups = {
        "old": scene.group(SELF_MANAGED, "old", scaling=size(1), kubernetesVersion="1.29"),
        "al2": scene.group(MANAGED, "al2", scaling=size(1), amiType="AL2_x86_64"),
        "auto": scene.group(SELF_MANAGED, "auto", scaling=size(0, least=0), autoUpdate="AMIAndVersion"),
        "own": scene.group(MANAGED, "own", scaling=size(0, least=0), kubernetesVersion="1.32"),
        "jobs": scene.group("FargateProfile", "jobs"),
    }
    for group in groups.values():
        group.wait_ready()
    app = scene.workload(groups["jobs"], 1, 0)

    def doctor(version, code):
        arguments = ("doctor", "--upgrade-to", version, "--cluster", cluster.name, "-o", "json")
        return json.loads(drover(*arguments, code=code).stdout)

    def said(lines, subject):
        return {each["check"]: (each["outcome"], each["message"]) for each in lines if each["subject"] == repr(subject)}

    lines = doctor("1.33", code=1)
    assert said(lines, groups["old"])["Skew"][0] == said(lines, groups["al2"])["OperatingSystem"][0] == "Failed"
    assert "TargetCluster's defaults holds" in said(lines, groups["al2"])["Pin"][1]
    assert "defaults do not reach it" in said(lines, groups["own"])["Pin"][1]
    assert {outcome for outcome, _ in said(lines, groups["auto"]).values()} == {"Passed"}
    order = "\n".join(each["message"] for each in lines if each["check"] == "Order")
    wanted = [groups["al2"].name, groups["old"].name, "control plane to 1.33", groups["auto"].name, "Fargate"]
    assert sorted(wanted, key=order.index) == wanted

    assert f"{app.namespace}/app runs on Fargate at 1.32" in said(doctor("1.36", code=1), cluster)["Skew"][1]
    assert said(doctor("1.31", code=1), cluster)["Version"][0] == "Failed"
    assert "is not a Kubernetes version" in drover("doctor", "--upgrade-to", "latest", code=1).stderr
