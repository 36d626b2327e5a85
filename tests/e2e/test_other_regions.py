"""IAM is global, so a role or an instance profile may be in use in any region."""

import json

import pytest

from harness import NODE_KINDS, drover, sandbox, size

MANAGED, SELF_MANAGED = NODE_KINDS
pytestmark = pytest.mark.waive("leaks")


def policies_of(cluster, role_arn):
    attached = cluster.aws("iam").list_attached_role_policies(RoleName=role_arn.rpartition("/")[2])
    return sorted(each["PolicyName"] for each in attached["AttachedPolicies"])


def orphans(scene, *flags, code=0):
    return drover("orphans", "-n", scene.namespace, "--cluster", "default", *flags, code=code)


def test_a_role_and_a_profile_that_another_region_runs_on_stay_whole_and_are_listed(scene):
    home = scene.cluster
    lenders = [scene.group(kind, f"east-{kind.lower()}", scaling=size(0, least=0)) for kind in NODE_KINDS]
    roles = [lender.wait_ready()["roleARN"] for lender in lenders]
    before = [policies_of(home, role) for role in roles]
    [profile] = lenders[1].resources()["instanceProfiles"]
    scene.new_cluster({"region": "eu-west-1"})
    borrowers = [
        scene.group(MANAGED, "west-managed", scaling=size(1), iam={"roleARN": roles[0]}),
        scene.group(SELF_MANAGED, "west-plain", scaling=size(0, least=0), iam={"instanceProfileARN": profile["id"]}),
    ]
    for group in borrowers:
        group.wait_ready()

    for lender in lenders:
        lender.delete()
    assert [policies_of(home, role) for role in roles] == before
    borrowers[1].autoscale(1)
    borrowers[1].wait_nodes(1)
    names = sorted({each["name"] for each in json.loads(orphans(scene, "-o", "json").stdout)})
    assert names == sorted(role.rpartition("/")[2] for role in roles)
    for name in names:
        assert "runs as the role" in orphans(scene, "--delete", name, code=1).stderr

    for group in borrowers:
        group.delete()
    borrowers[0].until("the orphans to go", lambda: orphans(scene, "--delete", *names, code=None).returncode == 0)


@pytest.mark.slow
@pytest.mark.exclusive
@pytest.mark.waive("permitted")
def test_a_profile_stays_if_a_region_cannot_be_read(scene):
    group = scene.group(SELF_MANAGED, scaling=size(0, least=0))
    group.wait_ready()
    closed = {"StringEquals": {"aws:RequestedRegion": "sa-east-1"}}
    sandbox(
        "POST", "/operator/policy", statements=[{"Effect": "Deny", "Action": "*", "Resource": "*", "Condition": closed}]
    )

    group.delete()
    assert {each["kind"] for each in json.loads(orphans(scene, "-o", "json").stdout)} == {"InstanceProfile", "Role"}
