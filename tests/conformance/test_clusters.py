"""Clusters and callers unlike the sandbox's first."""

import json

import pytest

from conformance.aws import Aws
from conformance.kube import Kube
from harness import sandbox
from harness.aws import aws
from harness.waiting import wait_for

pytestmark = pytest.mark.slow

MAP_ROLES = """\
  # Kept by hand.
  - rolearn: arn:aws:iam::123456789012:role/admins
    groups: [system:masters]  # for emergencies
"""


@pytest.fixture
def cluster(in_sandbox):
    made = []

    def make(name, **settings):
        made.append(name)
        return sandbox("POST", "/clusters", name=name, **settings)

    yield make
    for name in made:
        aws("eks").delete_cluster(name=name)
    wait_for("the cluster to go", lambda: set(made).isdisjoint(aws("eks").list_clusters()["clusters"]))


def test_a_cluster_with_only_aws_auth_gets_it_back_byte_for_byte(cluster, conformance, inventory, kubectl):
    cluster("mapped", authMode="CONFIG_MAP")
    kubectl("mapped", "create", "configmap", "aws-auth", "-n", "kube-system", f"--from-literal=mapRoles={MAP_ROLES}")
    before = inventory("mapped")
    run = conformance(keys={}, CLUSTER="mapped")
    assert run.succeeds()
    assert inventory("mapped") == before
    assert [row[2:] for row in run.rows("Rules") if row[0] == "AUTH-9"] == [
        ["not tried", "`the cluster has no access entries`"]
    ]


def test_a_role_with_a_path_runs_it_in_the_subnets_that_it_names(cluster, conformance, inventory):
    subnet = cluster("isolated", authMode="API", layout="terraform")["privateSubnetIds"][1]
    iam, eks = aws("iam"), aws("eks")
    trust = {"Effect": "Allow", "Principal": {"AWS": "123456789012"}, "Action": "sts:AssumeRole"}
    role = iam.create_role(RoleName="sso", Path="/people/", AssumeRolePolicyDocument=json.dumps({"Statement": [trust]}))
    everything = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
    iam.put_role_policy(RoleName="sso", PolicyName="all", PolicyDocument=json.dumps(everything))
    entry = {"clusterName": "isolated", "principalArn": role["Role"]["Arn"]}
    eks.create_access_entry(**entry)
    policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
    eks.associate_access_policy(**entry, policyArn=policy, accessScope={"type": "cluster"})
    session = aws("sts").assume_role(RoleArn=role["Role"]["Arn"], RoleSessionName="sam")["Credentials"]
    kube = Kube(Aws(None, session), eks.describe_cluster(name="isolated")["cluster"])
    wait_for("the access entry to work", lambda: kube.may("*", "*", "*"))

    before = inventory("isolated")
    keys = {
        "AWS_ACCESS_KEY_ID": session["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": session["SecretAccessKey"],
        "AWS_SESSION_TOKEN": session["SessionToken"],
    }
    run = conformance(keys=keys, CLUSTER="isolated", SUBNETS=subnet, ONLY="groups")
    assert run.succeeds()
    assert inventory("isolated") == before
    assert {each["subnet"] for each in sandbox("GET", "/instances", match=run.name, all=1)} == {subnet}
