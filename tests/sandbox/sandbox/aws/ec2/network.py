"""What launching an instance needs to know of the VPCs, which moto keeps."""

import ipaddress
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from sandbox.aws.basics import Json
from sandbox.aws.moto_bridge import Moto

_RESERVED_ADDRESSES = 4
_API_PORT = 443
_NODE_SERVICES = ("ec2", "ecr.api", "ecr.dkr", "s3")
"""What a node with no route out needs an endpoint for."""


class Network:
    def __init__(self, account: str, region: str) -> None:
        self.moto = Moto("ec2", account, region)
        self._addresses: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)

    def zones(self) -> dict[str, str]:
        """Ids by name."""
        return {
            zone["ZoneName"]: zone["ZoneId"] for zone in self.moto("DescribeAvailabilityZones")["AvailabilityZones"]
        }

    def subnet(self, subnet_id: str) -> Json | None:
        return next((s for s in self.moto("DescribeSubnets")["Subnets"] if s["SubnetId"] == subnet_id), None)

    def security_groups(self) -> dict[str, Json]:
        return {group["GroupId"]: group for group in self.moto("DescribeSecurityGroups")["SecurityGroups"]}

    def default_group(self, vpc_id: str) -> str:
        groups = self.security_groups().items()
        return next(key for key, group in groups if group.get("VpcId") == vpc_id and group["GroupName"] == "default")

    def has_key_pair(self, name: str) -> bool:
        return any(pair["KeyName"] == name for pair in self.moto("DescribeKeyPairs")["KeyPairs"])

    def way_out(self, subnet: Json) -> Literal["internet", "nat", "endpoints"] | None:
        vpc = subnet["VpcId"]
        tables = [t for t in self.moto("DescribeRouteTables")["RouteTables"] if t["VpcId"] == vpc]
        own = [t for t in tables if any(a.get("SubnetId") == subnet["SubnetId"] for a in t.get("Associations", []))]
        main = [t for t in tables if any(a.get("Main") for a in t.get("Associations", []))]
        for route in (route for table in (own or main) for route in table.get("Routes", [])):
            if route.get("DestinationCidrBlock") == "0.0.0.0/0":
                return "internet" if route.get("GatewayId", "").startswith("igw-") else "nat"
        endpoints = [each for each in self.moto("DescribeVpcEndpoints")["VpcEndpoints"] if each["VpcId"] == vpc]
        has_all = all(any(each["ServiceName"].endswith(f".{name}") for each in endpoints) for name in _NODE_SERVICES)
        return "endpoints" if has_all else None

    def admits(self, guards: Iterable[str], groups: Iterable[str], address: str, port: int = _API_PORT) -> bool:
        """Whether an instance in `groups` may reach a port behind the security groups `guards`."""
        known, mine = self.security_groups(), set(groups)
        return any(
            any(pair.get("GroupId") in mine for pair in rule.get("UserIdGroupPairs", []))
            or any(
                ipaddress.ip_address(address) in ipaddress.ip_network(block["CidrIp"], strict=False)
                for block in rule.get("IpRanges", [])
            )
            for guard in guards
            for rule in known.get(guard, {}).get("IpPermissions", [])
            if rule["IpProtocol"] == "-1" or rule.get("FromPort", 0) <= port <= rule.get("ToPort", 0)
        )

    def next_address(self, subnet: Json) -> str:
        block = ipaddress.ip_network(subnet["CidrBlock"])
        usable = block.num_addresses - _RESERVED_ADDRESSES - 1
        return str(block[_RESERVED_ADDRESSES + next(self._addresses[subnet["SubnetId"]]) % usable])
