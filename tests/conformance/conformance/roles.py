"""The IAM roles that a run makes for itself."""

import json

from conformance.account import Account
from conformance.aws import DENIED, Json, once_propagated

_NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy")


def policy_of(*statements: Json) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def _create(account: Account, name: str, trust: Json) -> str:
    document = policy_of({"Effect": "Allow", **trust})
    created = account.aws["iam"].create_role(
        RoleName=name, AssumeRolePolicyDocument=document, Tags=account.run.tag_list
    )
    return str(created["Role"]["Arn"])


def for_nodes(account: Account, name: str) -> str:
    """IAM-1, IAM-2."""
    arn = _create(account, name, {"Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"})
    for policy in _NODE_POLICIES:
        policy_arn = f"arn:{account.partition}:iam::aws:policy/{policy}"
        account.aws["iam"].attach_role_policy(RoleName=name, PolicyArn=policy_arn)
    return arn


def for_caller(account: Account, name: str, policy: str) -> str:
    """A role that only the user's own principal can assume."""
    iam, principals = f"arn:{account.partition}:iam::{account.id}", [account.caller]
    if ":assumed-role/" in account.caller:
        # A session's ARN leaves out the path of its role.
        role = account.caller.split("/")[1]
        principals = [f"{iam}:role/{role}", f"{iam}:role/*/{role}"]
    trust = {
        "Principal": {"AWS": f"{iam}:root"},
        "Action": ["sts:AssumeRole", "sts:SetSourceIdentity", "sts:TagSession"],
        "Condition": {"ArnLike": {"aws:PrincipalArn": principals}},
    }
    arn = _create(account, name, trust)
    account.aws["iam"].put_role_policy(RoleName=name, PolicyName="conformance", PolicyDocument=policy)
    return arn


def assume(account: Account, arn: str) -> Json:
    """Keys that last an hour."""
    sts = account.aws["sts"]
    reply = once_propagated(
        "a new role to be assumed", lambda: sts.assume_role(RoleArn=arn, RoleSessionName="conformance"), *DENIED
    )
    return dict(reply["Credentials"])
