"""What a trial is, and the empty groups, templates and roles that it can make for itself."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from botocore.exceptions import ClientError

from conformance import roles
from conformance.account import Account
from conformance.aws import DENIED, Aws, Json, once_propagated, refusal
from conformance.names import TAG
from conformance.results import Reading
from conformance.waiting import OPERATION, Failure, check_interrupt, wait_for

INSTANCE_TYPE = "t3.medium"
AMI_TYPE = "AL2023_x86_64_STANDARD"
REFUSED = ("InvalidParameterException", "InvalidRequestException", "ResourceInUseException")


class CannotTry(Exception):
    """The account or the cluster gives no chance to try the rule."""


@dataclass(frozen=True)
class Seen:
    reading: Reading
    evidence: object = ""


@dataclass(frozen=True)
class Rule:
    id: str
    claim: str
    trial: Callable[["Trial"], Seen] | str
    """Or why there is none."""
    expected: Reading = True
    """What the sandbox does, until a test switches it."""
    switch: str = ""


class Trial:
    def __init__(self, account: Account, part: str) -> None:
        self.account, self.name = account, account.run.named(part)
        self.eks, self.ec2, self.scaling = account.aws["eks"], account.aws["ec2"], account.aws["autoscaling"]
        self.version: str = account.cluster["version"]
        self.group = {"clusterName": account.cluster_name, "nodegroupName": self.name}
        """The arguments that name its managed group."""
        self.has_nodegroup = False

    @functools.cached_property
    def node_role(self) -> str:
        return roles.for_nodes(self.account, self.name)

    @functools.cached_property
    def subnet(self) -> str:
        """A private one, or else one that gives public addresses (EKS-35)."""
        aws, network = self.account.aws, self.account.cluster["resourcesVpcConfig"]
        in_vpc = [{"Name": "vpc-id", "Values": [network["vpcId"]]}]
        is_public = {
            association.get("SubnetId", "main"): any(r.get("GatewayId", "").startswith("igw-") for r in table["Routes"])
            for table in aws.every("ec2", "describe_route_tables", "RouteTables[]", Filters=in_vpc)
            for association in table["Associations"]
        }
        ids = self.account.chosen_subnets or network["subnetIds"]
        subnets = aws.every("ec2", "describe_subnets", "Subnets[]", SubnetIds=ids)
        usable = [each for each in subnets if not is_public.get(each["SubnetId"], is_public.get("main"))]
        usable += [each for each in subnets if each["MapPublicIpOnLaunch"]]
        if not usable:
            raise CannotTry("no subnet of the cluster can take a node: give SUBNETS")
        return str(usable[0]["SubnetId"])

    def parameter(self, name: str) -> str:
        found = self.account.aws["ssm"].get_parameters(Names=[f"/aws/service/{name}"])["Parameters"]
        if not found:
            raise CannotTry("AWS publishes no image for the Kubernetes version that the trial needs")
        return str(found[0]["Value"])

    def image(self, leaf: str, version: str | None = None) -> str:
        """AMI-1, AMI-5."""
        folder = f"eks/optimized-ami/{version or self.version}/amazon-linux-2023/x86_64/standard"
        return self.parameter(f"{folder}/recommended/{leaf}")

    def create_template(self, **data: object) -> str:
        created = self.ec2.create_launch_template(
            LaunchTemplateName=self.name,
            LaunchTemplateData={"MetadataOptions": {"HttpTokens": "required", "InstanceMetadataTags": "disabled"}}
            | data,
            TagSpecifications=[{"ResourceType": "launch-template", "Tags": self.account.run.tag_list}],
        )
        return str(created["LaunchTemplate"]["LaunchTemplateId"])

    def create_launchable_template(self, **data: object) -> str:
        group = self.account.cluster["resourcesVpcConfig"]["clusterSecurityGroupId"]
        image = self.image("image_id")
        return self.create_template(ImageId=image, InstanceType=INSTANCE_TYPE, SecurityGroupIds=[group], **data)

    def create_scaling_group(self, template: str, version: str = "1", caller: Aws | None = None) -> None:
        (caller or self.account.aws)["autoscaling"].create_auto_scaling_group(
            AutoScalingGroupName=self.name,
            LaunchTemplate={"LaunchTemplateId": template, "Version": version},
            MinSize=0,
            MaxSize=0,
            VPCZoneIdentifier=self.subnet,
            Tags=self.account.run.tag_list,
        )

    def scaling_group(self, name: str) -> Json | None:
        groups = self.scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]
        return dict(groups[0]) if groups else None

    def request_nodegroup(self, **settings: object) -> None:
        request = {
            **self.group,
            "nodeRole": self.node_role,
            "subnets": [self.subnet],
            "amiType": AMI_TYPE,
            "instanceTypes": [INSTANCE_TYPE],
            "scalingConfig": {"minSize": 0, "maxSize": 2, "desiredSize": 0},
            "taints": [{"key": TAG, "value": self.name, "effect": "NO_SCHEDULE"}],
            "tags": self.account.run.tags,
            **settings,
        }
        once_propagated(
            "EKS to see a new role",
            lambda: self.eks.create_nodegroup(**request),
            "InvalidParameterException",
            about="role",
        )
        self.has_nodegroup = True

    def create_nodegroup(self, **settings: object) -> Json:
        self.request_nodegroup(**settings)
        return self.active_nodegroup()

    def nodegroup(self) -> Json:
        return dict(self.eks.describe_nodegroup(**self.group)["nodegroup"])

    def idle_nodegroup(self) -> Json:
        def if_idle() -> Json | None:
            return None if (group := self.nodegroup())["status"] in ("CREATING", "UPDATING") else group

        return wait_for("EKS to finish with an empty group", if_idle, OPERATION)

    def active_nodegroup(self) -> Json:
        if (group := self.idle_nodegroup())["status"] != "ACTIVE":
            raise Failure(f"an empty group is {group['status']}: {group['health']['issues']}")
        return group

    def backing_group(self, nodegroup: Json) -> Json:
        """EKS-28."""
        name = nodegroup["resources"]["autoScalingGroups"][0]["name"]
        if found := self.scaling_group(name):
            return found
        raise Failure("the Auto Scaling group that EKS names is not there")

    def finish(self, started: Json) -> Json:
        """Waits for an update to succeed (EKS-5), and returns the group."""

        def if_ended() -> Json | None:
            update = self.eks.describe_update(
                name=self.account.cluster_name, nodegroupName=self.name, updateId=started["update"]["id"]
            )["update"]
            return None if update["status"] == "InProgress" else dict(update)

        if (update := wait_for("an update of an empty group", if_ended, OPERATION))["status"] != "Successful":
            raise Failure(f"EKS accepted the update, which ended {update['status']}: {update.get('errors')}")
        return self.idle_nodegroup()

    def refusal_of_update(self, start: Callable[[], Json], about: str) -> ClientError | None:
        """None if the update is accepted and succeeds."""
        return refusal(lambda: self.finish(start()), *REFUSED, about=about)

    def delete_nodegroup(self) -> Json | None:
        """Returns the group if its deletion fails."""
        self.eks.delete_nodegroup(**self.group)
        self.has_nodegroup = False
        seen: list[Json] = []

        def has_ended() -> bool:
            seen.clear()
            gone = refusal(lambda: seen.append(self.nodegroup()), "ResourceNotFoundException")
            return gone is not None or seen[0]["status"] == "DELETE_FAILED"

        wait_for("an empty group to be deleted", has_ended, OPERATION)
        return seen[0] if seen else None

    def caller(self, suffix: str, service: str, *statements: Json) -> Aws:
        """A session under these statements. One harmless read shows when the service has learnt of them (IAM-7)."""
        check_interrupt()
        reads = {"Effect": "Allow", "Action": ["autoscaling:Describe*", "ec2:Describe*", "eks:Describe*"]}
        policy = roles.policy_of(reads | {"Resource": "*"}, *statements)
        role = roles.for_caller(self.account, f"{self.name}-{suffix}", policy)
        aws = Aws(self.account.aws.region, roles.assume(self.account, role))
        read = {
            "autoscaling": lambda: aws[service].describe_auto_scaling_groups(AutoScalingGroupNames=[self.name]),
            "eks": lambda: aws[service].describe_cluster(name=self.account.cluster_name),
        }[service]
        once_propagated("a new policy to work", read, *DENIED)
        return aws
