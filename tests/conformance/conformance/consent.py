"""Says what a run will do, and asks."""

import sys

from conformance.account import Account
from conformance.terminal import say

FOR_RULES = """\
To try AWS's rules, launching no instance:
  - up to 12 managed node groups and 5 Auto Scaling groups, all empty, and their launch templates
  - about 25 IAM roles, which only EC2 or you can assume, and the mappings of some of them in the cluster"""
FOR_GROUPS = """\
To try drover, which runs on this machine:
  - an IAM role with deploy/iam/operator-policy.json, which only you can assume, and its mapping in the cluster
  - in the cluster, the RBAC of deploy/target/rbac.yaml under other names, and a namespace with three pods
  - a managed node group and an Auto Scaling group of one tainted t3.medium each, and more while they roll
  - a Fargate profile for that namespace, and its successor
  - the launch templates, roles, instance profiles and mappings of those groups
AWS bills the instances, their disks and traffic, and the Fargate pod."""


def to_create(account: Account, rules: bool, groups: bool) -> bool:
    say(f"{_place(account)} this will create the following. Each has {account.run.name} in its name or tags.")
    for text in (FOR_RULES * rules, FOR_GROUPS * groups):
        if text:
            say(text)
    say("It removes all that at the end. Service-linked roles, aws-auth and the namespace drover-lease stay once made.")
    return _is_yes()


def to_remove(account: Account) -> bool:
    say(f"{_place(account)} this will remove whatever the run {account.run.name} made.")
    return _is_yes()


def _place(account: Account) -> str:
    return f"In the account {account.id} and its cluster {account.cluster_name} ({account.aws.region}),"


def _is_yes() -> bool:
    say("Type yes to go on:")
    return sys.stdin is not None and sys.stdin.buffer.readline().strip() == b"yes"
