"""A cluster with all that goes around it: a VPC, a key pair and a node role."""

import json
from dataclasses import dataclass

from sandbox.aws.basics import Json, Tags, tag_list
from sandbox.aws.clock import Task, until
from sandbox.aws.eks.model import Cluster
from sandbox.aws.world import Region
from sandbox.ports import AuthMode, IpFamily

VPC_CIDR = "10.0.0.0/16"
SERVICE_CIDRS = {"ipv4": "172.20.0.0/16", "ipv6": "fd12:3456:789a::/108"}
ZONES = 3
LAYOUTS = ("plain", "terraform")
DNS_PORT = 53
_NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy")


@dataclass(frozen=True)
class Seeded:
    cluster: Cluster
    private_subnets: list[str]
    public_subnets: list[str]
    node_role: str
    node_security_group: str | None


def seed_cluster(
    region: Region, name: str, version: str, auth_mode: AuthMode, ip_family: IpFamily, layout: str = "plain"
) -> Seeded:
    ec2, world = region.network.moto, region.world
    vpc = ec2("CreateVpc", CidrBlock=VPC_CIDR, TagSpecifications=_tagged("vpc", {"Name": name}))["Vpc"]["VpcId"]
    gateway = ec2("CreateInternetGateway")["InternetGateway"]["InternetGatewayId"]
    ec2("AttachInternetGateway", InternetGatewayId=gateway, VpcId=vpc)
    public = _subnets(region, vpc, f"{name}-public", "elb", {"GatewayId": gateway})
    nat = ec2("CreateNatGateway", SubnetId=public[0], AllocationId=ec2("AllocateAddress")["AllocationId"])["NatGateway"]
    private = _subnets(region, vpc, f"{name}-private", "internal-elb", {"NatGatewayId": nat["NatGatewayId"]})
    if not region.network.has_key_pair(name):
        ec2("CreateKeyPair", KeyName=name, KeyType="ed25519")
    cluster = region.clusters[name] = Cluster(
        name=name,
        arn=region.arn("eks", f"cluster/{name}"),
        version=version,
        auth_mode=auth_mode,
        ip_family=ip_family,
        service_cidr=SERVICE_CIDRS[ip_family],
        vpc_id=vpc,
        vpc_cidr=VPC_CIDR,
        subnet_ids=private + public,
        security_group=_cluster_security_group(region, vpc, name),
    )
    node_group = _as_terraform_builds_it(region, cluster) if layout == "terraform" else None
    cluster.endpoint = world.kubernetes.start_cluster(cluster.for_kubernetes())
    world.clock.spawn(_activation(region, cluster))
    if ip_family == "ipv6":
        _cni_policy(region)
    return Seeded(cluster, private, public, _node_role(region, f"{name}-node"), node_group)


def _activation(region: Region, cluster: Cluster) -> Task:
    yield from until(lambda: region.world.kubernetes.cluster_is_up(cluster.arn))
    cluster.status = "ACTIVE"


def _tagged(resource_type: str, tags: Tags) -> list[Json]:
    return [{"ResourceType": resource_type, "Tags": tag_list(tags)}]


def _subnets(region: Region, vpc: str, stem: str, balancer_role: str, way_out: Json) -> list[str]:
    ec2, is_public, subnets = region.network.moto, "GatewayId" in way_out, []
    table = ec2("CreateRouteTable", VpcId=vpc)["RouteTable"]["RouteTableId"]
    ec2("CreateRoute", RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **way_out)
    for number, zone in enumerate(sorted(region.network.zones())[:ZONES], ZONES if is_public else 0):
        tags = _tagged("subnet", {"Name": f"{stem}-{zone[-1]}", f"kubernetes.io/role/{balancer_role}": "1"})
        block = f"10.0.{number * 32}.0/19"
        created = ec2("CreateSubnet", VpcId=vpc, CidrBlock=block, AvailabilityZone=zone, TagSpecifications=tags)
        subnets.append(created["Subnet"]["SubnetId"])
        ec2("AssociateRouteTable", RouteTableId=table, SubnetId=subnets[-1])
        if is_public:
            ec2("ModifySubnetAttribute", SubnetId=subnets[-1], MapPublicIpOnLaunch={"Value": True})
    return subnets


def _cluster_security_group(region: Region, vpc: str, cluster: str) -> str:
    ec2, name = region.network.moto, f"eks-cluster-sg-{cluster}"
    tags = _tagged("security-group", {"Name": name, f"kubernetes.io/cluster/{cluster}": "owned"})
    group: str = ec2("CreateSecurityGroup", GroupName=name, Description=name, VpcId=vpc, TagSpecifications=tags)[
        "GroupId"
    ]
    from_itself = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group}]}
    ec2("AuthorizeSecurityGroupIngress", GroupId=group, IpPermissions=[from_itself])
    return group


def _as_terraform_builds_it(region: Region, cluster: Cluster) -> str:
    """EKS-43, LT-13: isolates the control plane's subnets, and returns a tagged security group for nodes."""
    ec2, name, vpc = region.network.moto, cluster.name, cluster.vpc_id
    table = ec2("CreateRouteTable", VpcId=vpc)["RouteTable"]["RouteTableId"]
    cluster.subnet_ids = []
    for number, zone in enumerate(sorted(region.network.zones())[:ZONES]):
        tags, block = _tagged("subnet", {"Name": f"{name}-intra-{zone[-1]}"}), f"10.0.{192 + number}.0/24"
        created = ec2("CreateSubnet", VpcId=vpc, CidrBlock=block, AvailabilityZone=zone, TagSpecifications=tags)
        cluster.subnet_ids.append(created["Subnet"]["SubnetId"])
        ec2("AssociateRouteTable", RouteTableId=table, SubnetId=cluster.subnet_ids[-1])

    def group(stem: str, tags: Tags) -> str:
        names = {"GroupName": f"{name}-{stem}", "Description": stem}
        tagged = _tagged("security-group", {"Name": names["GroupName"], **tags})
        return str(ec2("CreateSecurityGroup", VpcId=vpc, TagSpecifications=tagged, **names)["GroupId"])

    def admit(guard: str, source: str, protocol: str, first: int, last: int) -> None:
        rule = {"IpProtocol": protocol, "FromPort": first, "ToPort": last, "UserIdGroupPairs": [{"GroupId": source}]}
        ec2("AuthorizeSecurityGroupIngress", GroupId=guard, IpPermissions=[rule])

    control_plane, nodes = group("cluster", {}), group("node", {f"kubernetes.io/cluster/{name}": "owned"})
    admit(control_plane, nodes, "tcp", 443, 443)
    admit(nodes, control_plane, "tcp", 10250, 10250)
    admit(nodes, nodes, "tcp", 1025, 65535)
    for protocol in ("tcp", "udp"):
        admit(nodes, nodes, protocol, DNS_PORT, DNS_PORT)
    cluster.other_security_groups = [control_plane]
    return nodes


def _node_role(region: Region, name: str) -> str:
    iam = region.iam
    if iam.role(name) is None:
        statement = {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}
        trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        iam.moto("CreateRole", RoleName=name, AssumeRolePolicyDocument=trust)
        for policy in _NODE_POLICIES:
            iam.moto("AttachRolePolicy", RoleName=name, PolicyArn=f"arn:{iam.partition}:iam::aws:policy/{policy}")
        iam.moto("CreateInstanceProfile", InstanceProfileName=name)
        iam.moto("AddRoleToInstanceProfile", InstanceProfileName=name, RoleName=name)
        region.world.identities.let_operator_use(name)
    return iam.arn(f"role/{name}")


def _cni_policy(region: Region) -> None:
    """The install guide has an administrator make it for IPv6."""
    iam, document = region.iam, region.world.identities.shipped_beside("cni-ipv6.json")
    if document and not iam.has_policy(iam.arn("policy/drover-cni-ipv6")):
        iam.moto("CreatePolicy", PolicyName="drover-cni-ipv6", PolicyDocument=document)
