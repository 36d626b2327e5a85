"""IAM-10: EKS and Auto Scaling try a launch as their caller before they accept a launch template."""

from collections.abc import Iterator

from sandbox.aws.basics import Json
from sandbox.aws.call import Call
from sandbox.aws.ec2.launching import security_groups_of, tags_for
from sandbox.aws.ec2.model import Template
from sandbox.aws.iam.policy import Context, request_tags, resource_tags
from sandbox.aws.world import Region

_Need = tuple[str, str, Context]
_FROM_PARAMETER = "resolve:ssm:"


def may_launch(call: Call, template: Template, data: Json, subnets: list[Json]) -> bool:
    return all(call.may(*need) for need in _needs(call, template, data, subnets))


def _needs(call: Call, template: Template, data: Json, subnets: list[Json]) -> Iterator[_Need]:
    region = call.region
    template_arn = region.arn("ec2", f"launch-template/{template.id}")
    origin: Context = {}
    if call.world.behaviour["trialLaunchNamesTemplate"]:
        origin = {"ec2:LaunchTemplate": template_arn, "ec2:IsLaunchTemplateResource": "true"}
    yield "ec2:RunInstances", template_arn, {**origin, **resource_tags("ec2", template.tags)}
    yield from (("ec2:RunInstances", arn, origin) for arn in _used(region, data, subnets))
    yield from (("ec2:RunInstances", arn, {}) for arn in _used_without_origin(data))

    is_spot = data.get("InstanceMarketOptions", {}).get("MarketType") == "spot"
    for kind in ("instance", "volume", "network-interface", *(["spot-instances-request"] if is_spot else [])):
        arn, tags = region.arn("ec2", f"{kind}/*"), request_tags(tags_for(data, kind))
        yield "ec2:RunInstances", arn, tags if kind == "spot-instances-request" else {**origin, **tags}
        if tags or kind == "instance":
            yield "ec2:CreateTags", arn, {**tags, "ec2:CreateAction": "RunInstances"}

    if (image := data.get("ImageId", "")).startswith(_FROM_PARAMETER):
        yield "ssm:GetParameters", parameter_arn(region, image.removeprefix(_FROM_PARAMETER)), {}
    for name in data.get("IamInstanceProfile", {}).values():
        if (profile := region.iam.profile(name)) and profile.role:
            yield "iam:PassRole", profile.role.arn, {"iam:PassedToService": "ec2.amazonaws.com"}


def parameter_arn(region: Region, name: str) -> str:
    account = "" if name.startswith("/aws/") else region.account
    return f"arn:{region.partition}:ssm:{region.name}:{account}:parameter/{name.lstrip('/')}"


def _used(region: Region, data: Json, subnets: list[Json]) -> Iterator[str]:
    placement = data.get("Placement", {})
    named = {
        "subnet": [subnet["SubnetId"] for subnet in subnets],
        "security-group": security_groups_of(data) or ["*"],
        "key-pair": [data.get("KeyName")],
        "placement-group": [placement.get("GroupName") or placement.get("GroupId")],
        "capacity-reservation": [_reservation(data).get("CapacityReservationId")],
    }
    yield from (region.arn("ec2", f"{kind}/{name}") for kind, names in named.items() for name in names if name)
    # The ARNs of images and snapshots have no account.
    shared = f"arn:{region.partition}:ec2:{region.name}:"
    yield f"{shared}:image/{data.get('ImageId', '*')}"
    snapshots = (mapping.get("Ebs", {}).get("SnapshotId") for mapping in data.get("BlockDeviceMappings", []))
    yield from (f"{shared}:snapshot/{snapshot}" for snapshot in snapshots if snapshot)


def _used_without_origin(data: Json) -> Iterator[str]:
    """IAM-15: licences and resource groups never carry `ec2:LaunchTemplate`."""
    yield from (each["LicenseConfigurationArn"] for each in data.get("LicenseSpecifications", []))
    groups = (
        data.get("Placement", {}).get("HostResourceGroupArn"),
        _reservation(data).get("CapacityReservationResourceGroupArn"),
    )
    yield from filter(None, groups)


def _reservation(data: Json) -> Json:
    target: Json = data.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget", {})
    return target
