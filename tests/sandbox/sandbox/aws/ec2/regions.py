"""The regions that an account has enabled."""

from sandbox.aws.basics import Json
from sandbox.aws.call import Call, handles

_ENABLED_BY_DEFAULT = {
    "aws": (
        *("ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-south-1", "ap-southeast-1", "ap-southeast-2"),
        *("ca-central-1", "eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3", "sa-east-1"),
        *("us-east-1", "us-east-2", "us-west-1", "us-west-2"),
    ),
    "aws-cn": ("cn-north-1", "cn-northwest-1"),
    "aws-us-gov": ("us-gov-east-1", "us-gov-west-1"),
}


@handles("ec2", "DescribeRegions")
def describe_regions(call: Call) -> Json:
    """Any other region counts as enabled once the account has made a call there."""
    used = (each.name for each in call.world.regions.values() if each.iam is call.region.iam)
    return {"Regions": [{"RegionName": name} for name in sorted({*_ENABLED_BY_DEFAULT[call.region.partition], *used})]}
