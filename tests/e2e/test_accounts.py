"""The guide to many accounts, with no right but those that it gives."""

import json
import os
import random
import re
import subprocess
import time

import pytest
import yaml

from harness import GROUP_KINDS, REPOSITORY, SEED, aws, drover, operator, sandbox, size
from harness.control import environment_of
from harness.identity import trust
from harness.outsider import Outsider

MANAGED, SELF_MANAGED, FARGATE = GROUP_KINDS
PLACES = {"700000000001": "us-east-1", "700000000002": "eu-west-1", "700000000003": "eu-west-1"}
PODS = {"Service": "pods.eks.amazonaws.com"}
STEPS = dict(re.findall(r"^### (\d)\..*?```sh\n(.*?)```", (REPOSITORY / "docs/accounts.md").read_text(), re.M | re.S))
AWS_CLI = f'aws() {{ python -P "{REPOSITORY}/tests/e2e/harness/aws_cli.py" "$@"; }}'


class Guide:
    """A checkout with the folder `capacity`, and the two roles of the home account."""

    def __init__(self, scene, folder):
        self.scene, self.folder = scene, folder
        (folder / "deploy").symlink_to(REPOSITORY / "deploy")
        self.operator, self.planner = (self._home_role(stem) for stem in ("home-operator", "home-plan"))
        self.management = self._kubeconfig_for_the_namespace()

    def _home_role(self, stem):
        document = trust(PODS, Action=["sts:AssumeRole", "sts:TagSession"])
        return aws("iam").create_role(RoleName=self.scene.name(stem), AssumeRolePolicyDocument=document)["Role"]["Arn"]

    def _kubeconfig_for_the_namespace(self):
        with open(os.environ["KUBECONFIG"]) as file:
            config = json.load(file)
        config["contexts"][0]["context"]["namespace"] = self.scene.namespace
        (self.folder / "management").write_text(json.dumps(config))
        return str(self.folder / "management")

    def follow(self, cluster, steps, as_home=False):
        target = self.folder / "target"
        target.write_text(json.dumps(sandbox("GET", f"{cluster.route}/kubeconfig")))
        env = os.environ | ({} if as_home else cluster.as_administrator())
        env |= {"AWS_REGION": cluster.region, "AWS_DEFAULT_REGION": cluster.region, "TARGET": str(target)}
        env |= {"CLUSTER": cluster.name, "ACCOUNT": cluster.account, "MANAGEMENT": self.management}
        env |= {"OPERATOR": self.operator, "PLANNER": self.planner}
        script = "\n".join([AWS_CLI, *(STEPS[step] for step in steps)])
        done = subprocess.run(
            ["bash", "-eu", "-c", script],
            cwd=self.folder,
            env=env,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, f"{done.stdout}{done.stderr}{cluster.explain()}"

    def commit(self, manifest):
        (self.folder / f"capacity/{manifest['metadata']['name']}.yaml").write_text(yaml.safe_dump(manifest))
        return manifest

    def as_pod(self, user, role):
        return environment_of(sandbox("POST", "/principals", name=user, podIdentity=role))


def closed_cluster(scene, account, region, options):
    """One that lets the operator in only once the guide has."""
    cluster = scene.new_cluster({"account": account, "region": region, **options})
    sandbox("DELETE", f"{cluster.route}/operator-access")
    cluster.kube.delete("ClusterRoleBinding", "drover-target")
    cluster.kube.delete("RoleBinding", "drover-aws-auth", "kube-system")
    cluster.kube.delete("RoleBinding", "drover-lease", "drover-lease")
    cluster.delete()
    return cluster


def policy_of(iam, role_arn):
    return iam.get_role_policy(RoleName=role_arn.rpartition("/")[2], PolicyName="drover")["PolicyDocument"]


def put_policy(iam, role_arn, policy):
    iam.put_role_policy(RoleName=role_arn.rpartition("/")[2], PolicyName="drover", PolicyDocument=json.dumps(policy))


def groups_for(scene, cluster, number):
    """Each account has other kinds, so each gets another policy."""
    scene.cluster = cluster
    manifests = [scene.manifest(SELF_MANAGED, f"plain{number}", scaling=size(1), tags={"team": "a"})]
    if number == 0:
        iam = {"additionalPolicies": ["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"]}
        iam["inlinePolicy"] = {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}],
        }
        manifests.append(scene.manifest(FARGATE, "profile", selectors=[{"namespace": scene.namespace}], iam=iam))
    outsider = Outsider(scene)
    name = outsider.managed(f"old{number}") if number else outsider.self_managed(f"old{number}")
    outsider.wait(name)
    flags = ("--cluster", cluster.eks_name, "--region", cluster.region, "-n", scene.namespace)
    found = yaml.safe_load_all(drover("import", "aws", *flags, env=cluster.as_administrator()).stdout)
    [adopted] = [each for each in found if each["kind"] != "TargetCluster"]
    adopted["spec"] |= {"deletionPolicy": "Delete"} | ({"tags": {"team": "a"}} if number == 1 else {})
    return [*manifests, adopted]


@pytest.mark.slow
@pytest.mark.exclusive
@pytest.mark.waive("permitted", "leaks")
def test_three_accounts_need_every_statement_that_iam_policy_prints_and_no_other(scene, tmp_path):
    guide = Guide(scene, tmp_path)
    operator.kill()
    families = ({}, {"ipFamily": "ipv6"}, {})
    clusters = [closed_cluster(scene, *place, family) for place, family in zip(PLACES.items(), families, strict=True)]
    manifests = []
    for number, cluster in enumerate(clusters):
        guide.follow(cluster, "1")
        manifests += map(guide.commit, groups_for(scene, cluster, number))
        guide.follow(cluster, "234")
    guide.follow(clusters[0], "5", as_home=True)
    began = time.time()
    operator.start(env=guide.as_pod("operator", guide.operator))
    for cluster in clusters:
        guide.follow(cluster, "6")
    manifests += [scene.manifest(MANAGED, f"{each.name}-first", cluster=each.name) for each in clusters]
    groups = [scene.apply(manifest) for manifest in manifests]
    for group in groups:
        group.wait_ready()

    reader = guide.as_pod(scene.name("ci"), guide.planner)
    plan = ("plan", "-f", tmp_path / "capacity", "-n", scene.namespace, "--detailed-exitcode")
    drover(*plan, env=reader)
    rolled = [group for group in groups if group.kind != FARGATE and "adopt" not in group.get()["spec"]]
    before = [group.instance_ids() for group in rolled]
    drover("roll", *(f"{group.kind}/{group.name}" for group in rolled), "-n", scene.namespace)
    for group, old in zip(rolled, before, strict=True):
        group.until("new nodes", lambda group=group, old=old: group.instance_ids().isdisjoint(old))
    # A shrink takes the calls that a managed group's own update does not.
    for group in (each for each in rolled if each.kind == MANAGED):
        group.patch(scaling={"min": 0, "desired": 0})
    for group in groups:
        group.wait_ready()
    for group in groups:
        group.delete(wait=False)
    for group in groups:
        group.wait_gone()

    calls = sandbox("GET", "/calls", since=began) + sandbox("GET", "/calls", principal=scene.name("ci"))
    ours = (call for call in calls if call["account"] in PLACES or call["action"] == "AssumeRole")
    assert [call["message"] for call in ours if "not authorized" in str(call["message"])] == []
    roles = [(aws("iam"), guide.operator), (aws("iam"), guide.planner)]
    for cluster in clusters:
        roles += [
            (cluster.aws("iam"), f"arn:aws:iam::{cluster.account}:role/capacity-{job}")
            for job in ("reader", "operator")
        ]
    for iam, role in roles:
        printed = sorted(statement["Sid"] for statement in policy_of(iam, role)["Statement"])
        assert sandbox("GET", "/needed-statements", principal=role) == printed, role

    # The sandbox has told which statements were needed. One is taken away, to see that for real.
    iam, role = roles[-1]
    whole = policy_of(iam, role)
    for_any_group = (
        "Read",
        "ReadClusters",
        "CreateWithAnOwner",
        "Launch",
        "CreateNodeEntries",
        "ManageDroverRoles",
        "PassRoles",
    )
    missing = random.Random(SEED).choice(for_any_group)
    put_policy(iam, role, whole | {"Statement": [each for each in whole["Statement"] if each["Sid"] != missing]})
    group = scene.group(SELF_MANAGED, "last", cluster=clusters[-1].name)
    assert "drover iam-policy" in group.wait_stalled("AccessDenied")
    put_policy(iam, role, whole)
    group.wait_ready()
    group.delete()
    for cluster in clusters:
        cluster.delete()
