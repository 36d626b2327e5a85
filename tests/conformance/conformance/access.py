"""Steps 2 and 3 of the install guide, under names that no installed drover has."""

from conformance import aws_auth, roles
from conformance.account import Account
from conformance.aws import DENIED, Aws, once_propagated
from conformance.kube import RBAC, Kube
from conformance.waiting import PROPAGATION, wait_for
from sandbox.kube import manifests
from sandbox.kube.client import tolerating
from sandbox.toolchain import REPOSITORY

POLICY = REPOSITORY / "deploy/iam/operator-policy.json"
TARGET_RBAC = REPOSITORY / "deploy/target/rbac.yaml"
PART = "operator"


def grant(account: Account) -> str:
    """Returns the ARN of the operator's role, once that works in AWS and in the cluster."""
    name = account.run.named(PART)
    role = roles.for_caller(account, name, POLICY.read_text())
    _create_rbac(account, group=name)
    _map(account, role, group=name)
    operator = Aws(account.aws.region, roles.assume(account, role))
    once_propagated("the policy to work", lambda: operator["eks"].describe_cluster(name=account.cluster_name), *DENIED)
    kube = Kube(operator, account.cluster)
    wait_for("the cluster to admit the operator's role", lambda: kube.may("list", "", "nodes"), PROPAGATION)
    return role


def _create_rbac(account: Account, group: str) -> None:
    for item in manifests.load(TARGET_RBAC):
        metadata = item["metadata"]
        if item["kind"] == "Namespace":
            # drover knows it by this name, so an installed one may share it.
            with tolerating(409):
                account.kube.call("POST", "/api/v1/namespaces", item)
            continue
        metadata |= {"name": f"{group}-{metadata['name']}", "labels": account.run.tags}
        if "roleRef" in item:
            item["roleRef"]["name"] = f"{group}-{item['roleRef']['name']}"
            item["subjects"] = [subject | {"name": group} for subject in item["subjects"]]
        namespace = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
        account.kube.call("POST", f"{RBAC}{namespace}/{manifests.plural_of(item['kind'])}", item)


def _map(account: Account, role: str, group: str) -> None:
    if account.auth_mode == "CONFIG_MAP":
        wait_for("a turn to write aws-auth", lambda: aws_auth.add(account.kube, role, group), PROPAGATION)
        return
    entry = {"principalArn": role, "kubernetesGroups": [group], "tags": account.run.tags}
    once_propagated(
        "EKS to see the operator's role",
        lambda: account.aws["eks"].create_access_entry(clusterName=account.cluster_name, **entry),
        "InvalidParameterException",
        about="principal",
    )
