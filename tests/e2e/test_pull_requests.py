"""The plan of a commit, with no management cluster and no right to write."""

import json
import os
import re
import subprocess
import time

import pytest
import yaml

from harness import REPOSITORY, drover, sandbox, size
from harness.control import environment_of
from harness.identity import trust
from harness.plans import in_git, plans, run_plan

AWAY = "444455557777"
READ_ONLY = json.loads((REPOSITORY / "deploy/iam/read-only-policy.json").read_text())


def save(path, *manifests):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(manifests))
    return path


def test_the_base_shows_what_a_commit_deletes_and_what_it_releases(scene, tmp_path):
    cluster = scene.borrow_cluster()
    doomed = scene.group("SelfManagedNodeGroup", "doomed", scaling=size(1))
    kept = scene.group("NodeGroup", "kept", scaling=size(0, least=0), deletionPolicy="Retain")
    for group in (doomed, kept):
        group.wait_ready()
    base = save(tmp_path / "base.yaml", *map(in_git, (cluster, doomed, kept)))

    for kubeconfig in (False, True):
        found = plans([], "--base", base, "--detailed-exitcode", code=2, kubeconfig=kubeconfig)
        assert (found[doomed.name]["disruption"], found[doomed.name]["nodes"]) == ("Delete", 1)
        assert (found[kept.name]["disruption"], found[kept.name]["steps"][0]["action"]) == ("None", "Retain")
    assert f"{kept}: released" in run_plan([in_git(cluster), in_git(doomed)], "--base", base).stdout
    assert f"{kept}: released" in run_plan([in_git(cluster), in_git(doomed)], "--prune", kubeconfig=True).stdout
    assert "under Retain it would be released" in run_plan([in_git(cluster)], "--prune", "-o", "markdown").stdout


def test_the_example_workflow_plans_what_kustomize_builds(scene, tmp_path):
    cluster = scene.borrow_cluster()
    patched, removed = (scene.group("SelfManagedNodeGroup", name, scaling=size(1)) for name in ("patched", "removed"))
    for group in (patched, removed):
        group.wait_ready()
    edit = json.dumps([{"op": "add", "path": "/spec/diskSize", "value": 40}])
    commits = {
        "base": {"resources": ["cluster.yaml", "patched.yaml", "removed.yaml"]},
        "head": {
            "resources": ["cluster.yaml", "patched.yaml"],
            "patches": [{"target": {"name": patched.name}, "patch": edit}],
        },
    }
    for commit, kustomization in commits.items():
        save(tmp_path / commit / "capacity/kustomization.yaml", kustomization)
        for name, resource in (("cluster", cluster), ("patched", patched), ("removed", removed)):
            save(tmp_path / commit / f"capacity/{name}.yaml", in_git(resource))
    assert "kubectl kustomize" in drover("plan", "-f", tmp_path / "head/capacity", code=1).stderr

    job = yaml.safe_load((REPOSITORY / "examples/gitops/github/plan.yaml").read_text())["jobs"]["plan"]
    steps = {step.get("name"): step.get("run") for step in job["steps"]}
    without_docker = re.sub(r'docker run .*?"\$DROVER_IMAGE"', "drover", steps["Plan"], flags=re.DOTALL)
    env = {name: value for name, value in os.environ.items() if name != "KUBECONFIG"}
    env |= {"FOLDERS": job["env"]["FOLDERS"], "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    for script in (steps["Build the manifests"], without_docker):
        subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=env, check=True)

    page = (tmp_path / "plan.md").read_text()
    assert f"`{patched}`: Roll" in page
    assert f"`{removed}`: Delete" in page


@pytest.mark.waive("permitted")
def test_each_cluster_has_a_result_for_a_reader_and_for_its_own_administrator(scene, tmp_path):
    home, near = scene.borrow_cluster(), scene.group("SelfManagedNodeGroup", "near", scaling=size(0, least=0))
    near.wait_ready()
    writer = {"arn": f"arn:aws:iam::{AWAY}:role/{scene.name('capacity-operator')}"}
    away = scene.new_cluster({"account": AWAY}, assumeRole=writer)
    far = scene.manifest("NodeGroup", "far")
    iam, name = away.aws("iam"), scene.name("capacity-reader")
    document = trust({"AWS": "arn:aws:iam::123456789012:root"}, Condition={"StringEquals": {"sts:ExternalId": "ci"}})
    reader = iam.create_role(RoleName=name, AssumeRolePolicyDocument=document)["Role"]["Arn"]
    iam.put_role_policy(RoleName=name, PolicyName="drover", PolicyDocument=json.dumps(READ_ONLY))
    statements = [*READ_ONLY["Statement"], {"Effect": "Allow", "Action": "sts:AssumeRole", "Resource": reader}]
    ci = environment_of(sandbox("POST", "/principals", name=scene.name("ci"), policy={"Statement": statements}))

    def plan(env, *flags, code=0):
        files = save(tmp_path / "all.yaml", *map(in_git, (home, away, near)), far)
        return drover("plan", "-f", files, *flags, env=env, code=code)

    def by_name(env, code=0):
        return {each["name"]: each for each in json.loads(plan(env, "-o", "json", code=code).stdout)}

    found = by_name(ci, code=1)
    assert (found[near.name]["failed"], found[near.name]["disruption"]) == (False, "None")
    assert [(found[name]["failed"], found[name]["disruption"]) for name in (away.name, scene.name("far"))] == [
        (True, None)
    ] * 2
    assert "drover iam-policy" in found[away.name]["message"]
    assert not plan(ci, code=1).stdout.splitlines()[-1].startswith("No changes")
    unread = drover("orphans", "--cluster", away.name, env=ci, code=1).stderr
    assert "No orphans" not in unread

    administrator = away.as_administrator()
    assert by_name(administrator, code=1)[scene.name("far")]["steps"][0]["action"] == "Create"
    assert "No orphans" in drover("orphans", "--cluster", away.name, env=administrator).stderr

    away.patch(readRole={"arn": reader, "externalID": "ci"})
    since = time.time()
    assert by_name(ci)[scene.name("far")]["steps"][0]["action"] == "Create"
    assert "No orphans" in drover("orphans", "--cluster", away.name, env=ci).stderr
    findings = json.loads(drover("doctor", "-A", "-o", "json", env=ci, code=None).stdout)
    checks = {each["check"]: each["outcome"] for each in findings if each["subject"] == repr(away)}
    assert (checks["Credentials"], checks["Permissions"]) == ("Passed", "Passed")
    calls = sandbox("GET", "/calls", principal=scene.name("ci"), since=since)
    assert {call["action"] for call in calls if call["write"]} <= {"AssumeRole"}


def test_a_base_with_mistakes_hides_no_deletion_and_shows_no_false_one(scene, tmp_path):
    cluster, group = scene.borrow_cluster(), scene.group("SelfManagedNodeGroup", scaling=size(1))
    group.wait_ready()
    whole = [in_git(cluster), in_git(group)]

    misspelt = save(tmp_path / "misspelt.yaml", in_git(cluster), in_git(group, diskSzie=40))
    assert plans(whole[:1], "--base", misspelt, kubeconfig=True)[group.name]["disruption"] == "Delete"
    page = run_plan(whole[:1], "--base", misspelt, "-o", "markdown", code=1).stdout
    assert "diskSzie" in page
    assert "No changes" not in page

    twice = save(tmp_path / "twice.yaml", *whole, in_git(group))
    elsewhere = save(tmp_path / "elsewhere.yaml", in_git(cluster), in_git(group, cluster="typo"))
    for base in (twice, elsewhere):
        run_plan(whole, "--base", base, "--detailed-exitcode")


def test_what_the_plan_cannot_show_is_on_its_page(scene, tmp_path):
    cluster, group = scene.borrow_cluster(), scene.group("SelfManagedNodeGroup", scaling=size(1))
    group.wait_ready()
    base = save(tmp_path / "base.yaml", in_git(cluster))
    edited = in_git(cluster, defaults={"selfManagedNodeGroup": {"diskSize": 40}})

    assert "its defaults change, and 1 group(s)" in run_plan([edited], "--base", base, "-o", "markdown").stdout
    assert "will hold that back" in run_plan([], "--base", base, "-o", "markdown", kubeconfig=True).stdout

    drover("abandon", group.name, "-n", scene.namespace)
    assert f"{group}: released" in run_plan([in_git(cluster)], "--prune", kubeconfig=True).stdout
    group.annotate("drover.dev/abandon", None)
