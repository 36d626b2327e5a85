"""Reaching clusters: other accounts and partitions, kubeconfigs, and a cluster that does not answer."""

import json
import socket
import time

import pytest

from harness import GROUP_KINDS, REPOSITORY, ApiError, management, operator, sandbox, size
from harness.identity import trust

HOME, AWAY = "123456789012", "444455556666"


def role_for_the_operator(scene, partition):
    """In the cluster's account, with the shipped policy, for whoever at home knows the external id."""
    iam, name = scene.cluster.aws("iam"), scene.name("capacity-operator")
    condition = {"StringEquals": {"sts:ExternalId": "fleet-1"}}
    document = trust({"AWS": f"arn:{partition}:iam::{HOME}:root"}, Condition=condition)
    arn = iam.create_role(RoleName=name, AssumeRolePolicyDocument=document)["Role"]["Arn"]
    policy = (REPOSITORY / "deploy/iam/operator-policy.json").read_text().replace("arn:aws:", f"arn:{partition}:")
    iam.put_role_policy(RoleName=name, PolicyName="drover", PolicyDocument=json.dumps(json.loads(policy)))
    statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Resource": arn}
    widening = sandbox("POST", "/operator/policy", statements=[statement])["id"]
    scene.defer(lambda: sandbox("DELETE", "/operator/policy", id=widening))
    return arn


@pytest.mark.waive("permitted")
@pytest.mark.parametrize(
    ("region", "partition"),
    [
        ("eu-west-1", "aws"),
        pytest.param("cn-north-1", "aws-cn", marks=[pytest.mark.slow, pytest.mark.exclusive]),
        pytest.param("us-gov-west-1", "aws-us-gov", marks=[pytest.mark.slow, pytest.mark.exclusive]),
    ],
)
def test_another_account_is_reached_only_through_its_role_and_external_id(scene, region, partition):
    operator.move_to(region)
    began = time.time()
    cluster = scene.new_cluster({"account": AWAY, "region": region}, accountID=AWAY)
    role = role_for_the_operator(scene, partition)
    groups = [scene.group(kind, kind.lower()) for kind in GROUP_KINDS]
    for each in (cluster, *groups):
        message = each.wait_reason("ClusterMismatch")
        assert HOME in message
        assert AWAY in message

    cluster.patch(assumeRole={"arn": role, "externalID": "fleet-2"})
    assert "sts:AssumeRole" in cluster.wait_reason("AccessDenied")
    assert [call for call in scene.writes() if call["action"] != "AssumeRole"] == []

    cluster.patch(assumeRole={"externalID": "fleet-1"})
    for group in groups:
        assert group.wait_ready()["roleARN"].startswith(f"arn:{partition}:iam::{AWAY}:role/drover-")
    assert {row["account"] for rows in scene.inventory().values() for row in rows} == {AWAY}

    for group in groups:
        group.delete(wait=False)
    for group in groups:
        group.wait_gone()
    calls = [
        call for call in sandbox("GET", "/calls", since=began) if call["region"] == region or scene.id in str(call)
    ]
    denied = [call for call in calls if str(call["error"]).startswith(("AccessDenied", "Unauthorized"))]
    assert {call["params"].get("ExternalId") for call in denied} == {"fleet-2"}


@pytest.mark.waive("permitted")
def test_the_keys_and_roles_of_one_partition_reach_no_other(scene):
    cluster = scene.new_cluster({"region": "cn-north-1"})
    assert "security token" in cluster.wait_stalled("AccessDenied")

    cluster.patch(assumeRole={"arn": f"arn:aws:iam::{HOME}:role/capacity-operator"})
    assert "an install of drover in each partition" in cluster.wait_stalled("InvalidSpec")


def test_the_pinned_region_can_be_added_and_no_other(scene):
    cluster = scene.borrow_cluster()
    cluster.wait_ready()
    with pytest.raises(ApiError, match="region cannot change"):
        cluster.patch(region="eu-west-1")

    cluster.patch(region="us-east-1", accountID=HOME)
    cluster.wait_ready()
    with pytest.raises(ApiError, match="region cannot change"):
        cluster.patch(region="eu-west-1")


def test_only_a_static_kubeconfig_is_used_and_a_silent_cluster_holds_up_no_other(scene, tmp_path):
    elsewhere, secret = scene.cluster, {"namespace": "drover-system", "name": scene.name("kubeconfig")}
    cluster = scene.borrow_cluster(kubeconfigSecretRef=secret)
    sandbox("DELETE", f"{cluster.route}/operator-access")
    scene.defer(lambda: sandbox("POST", f"{cluster.route}/operator-access"))
    assert "there is no Secret" in cluster.wait_reason("TargetUnreachable")

    static = sandbox("GET", f"{cluster.route}/kubeconfig")
    [server], [user] = static["clusters"], static["users"]
    ran, token = tmp_path / "ran", tmp_path / "token"
    token.write_text(user["user"]["token"])
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [str(ran)]}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"https://127.0.0.1:{silent.getsockname()[1]}"
        variants = {
            "exec": {**static, "users": [{**user, "user": {"exec": plugin}}]},
            "tokenFile": {**static, "users": [{**user, "user": {"tokenFile": str(token)}}]},
            "silent": {**static, "clusters": [{**server, "cluster": {**server["cluster"], "server": address}}]},
            "elsewhere": sandbox("GET", f"{elsewhere.route}/kubeconfig"),
            "static": static,
        }
        data = {key: json.dumps(value) for key, value in variants.items()}
        management().apply({"kind": "Secret", "metadata": secret, "stringData": data})
        for field in ("exec", "tokenFile"):
            cluster.patch(kubeconfigSecretRef={"key": field})
            assert f"has `{field}`" in cluster.wait_reason("TargetUnreachable")
        assert not ran.exists()
        cluster.patch(kubeconfigSecretRef={"key": "elsewhere"})
        assert "leads to another cluster" in cluster.wait_reason("TargetUnreachable")

        cluster.patch(kubeconfigSecretRef={"key": "silent"})
        waiting = scene.group("SelfManagedNodeGroup", "waiting", scaling=size(1))
        scene.group("SelfManagedNodeGroup", "unhindered", cluster=elsewhere.name, scaling=size(1)).wait_ready()
        for each in (cluster, waiting):
            each.wait_reason("TargetUnreachable")
        assert waiting.instances(ended=True) == []

    cluster.patch(kubeconfigSecretRef={"key": "static"})
    assert len(cluster.role_entries(waiting.wait_ready()["roleARN"])) == 1
    assert user["user"]["token"] not in json.dumps([cluster.history(), cluster.events(), waiting.history()])
