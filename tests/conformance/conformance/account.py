"""The account and the cluster of a run, and the checks that come before anything is created."""

from dataclasses import dataclass

from conformance.aws import Aws, Json
from conformance.kube import Kube
from conformance.names import Run
from conformance.waiting import Failure


@dataclass(frozen=True)
class Account:
    id: str
    caller: str
    """The ARN of the user's own credentials."""
    cluster: Json
    aws: Aws
    kube: Kube
    run: Run
    chosen_subnets: list[str]

    @property
    def cluster_name(self) -> str:
        return str(self.cluster["name"])

    @property
    def partition(self) -> str:
        return self.caller.split(":")[1]

    @property
    def auth_mode(self) -> str:
        return str(self.cluster.get("accessConfig", {}).get("authenticationMode", "CONFIG_MAP"))

    @property
    def details(self) -> list[str]:
        """What a report must not hold, and no pattern would find."""
        caller_names = self.caller.split("/")[1:]
        return [self.id, self.cluster_name, self.cluster["endpoint"].partition("//")[2], self.aws.region, *caller_names]


def connect(account_id: str, cluster_name: str, region: str | None, subnets: list[str], run: Run) -> Account:
    aws = Aws(region)
    if not aws.region:
        raise Failure("no region is set: give REGION, or set AWS_DEFAULT_REGION")
    identity = aws["sts"].get_caller_identity()
    if identity["Account"] != account_id:
        raise Failure(f"the credentials are of the account {identity['Account']}, and not of {account_id}")
    if not identity["Arn"].split(":")[5].startswith(("user/", "assumed-role/")):
        raise Failure("the credentials cannot assume a role: use those of an IAM user or role")
    cluster = aws["eks"].describe_cluster(name=cluster_name)["cluster"]
    if cluster["status"] not in ("ACTIVE", "UPDATING"):
        raise Failure(f"the cluster is {cluster['status']}: wait until it is ACTIVE")
    kube = Kube(aws, cluster)
    if not kube.may("*", "*", "*"):
        raise Failure(f"{identity['Arn']} is not an administrator of the cluster: give it AmazonEKSClusterAdminPolicy")
    if subnets:
        found = aws.every("ec2", "describe_subnets", "Subnets[]", SubnetIds=subnets)
        if any(subnet["VpcId"] != cluster["resourcesVpcConfig"]["vpcId"] for subnet in found):
            raise Failure("SUBNETS must all be in the cluster's VPC")
    return Account(account_id, identity["Arn"], cluster, aws, kube, run, subnets)
