"""Roles that a user brings, and hand edits of aws-auth."""

import json

from harness.cluster import Cluster
from harness.group import Group
from harness.kube import Object
from harness.scene import Scene

NO_NODES = {"min": 0, "max": 1, "desired": 0}
_NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy")


def trust(principal: Object, **more: object) -> str:
    statement = {"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole", **more}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def node_role(scene: Scene, stem: str, path: str = "/", **also_trusts: str) -> str:
    """Makes a role under a name that the operator's policy lets it pass. Returns its ARN."""
    iam, name = scene.cluster.aws("iam"), scene.name(f"drover-given-{stem}")
    document = trust({"Service": "ec2.amazonaws.com", **also_trusts})
    arn: str = iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=document)["Role"]["Arn"]
    for policy in _NODE_POLICIES:
        iam.attach_role_policy(RoleName=name, PolicyArn=f"arn:aws:iam::aws:policy/{policy}")
    return arn


def node_entry(role_arn: str, *more_groups: str) -> Object:
    groups = ["system:bootstrappers", "system:nodes", *more_groups]
    return {"rolearn": role_arn, "username": "system:node:{{EC2PrivateDNSName}}", "groups": groups}


def set_map_roles(cluster: Cluster, text: str) -> Object:
    """Overwrites mapRoles, as a tool that applies its own copy does."""
    metadata = {"name": "aws-auth", "namespace": "kube-system"}
    return cluster.kube.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"mapRoles": text}})


def lost_mappings(*groups: Group) -> list[Object]:
    """Each time that a live node of theirs was unmapped, by whomever."""
    return [event for group in groups for event in group.node_events() if event["type"] == "unmapped"]
