"""The security group with which EKS lets SSH in, for a group that has `remoteAccess` (EKS-41)."""

from sandbox.aws.basics import Json
from sandbox.aws.eks.model import Cluster, Nodegroup
from sandbox.aws.world import Region

SSH_PORT = 22


def open_port(region: Region, cluster: Cluster, nodegroup: Nodegroup) -> None:
    if nodegroup.remote_access is None:
        return
    ec2, name = region.network.moto, f"eks-remoteAccess-{nodegroup.own_name.removeprefix('eks-')}"
    group = ec2("CreateSecurityGroup", GroupName=name, Description=name, VpcId=cluster.vpc_id)["GroupId"]
    rule: Json = {"IpProtocol": "tcp", "FromPort": SSH_PORT, "ToPort": SSH_PORT}
    if sources := nodegroup.remote_access.get("sourceSecurityGroups"):
        rule["UserIdGroupPairs"] = [{"GroupId": source} for source in sources]
    else:
        rule["IpRanges"] = [{"CidrIp": "0.0.0.0/0"}]
    ec2("AuthorizeSecurityGroupIngress", GroupId=group, IpPermissions=[rule])
    nodegroup.remote_access_group = group


def close_port(region: Region, nodegroup: Nodegroup) -> None:
    if nodegroup.remote_access_group:
        region.network.moto("DeleteSecurityGroup", GroupId=nodegroup.remote_access_group)
        nodegroup.remote_access_group = None
