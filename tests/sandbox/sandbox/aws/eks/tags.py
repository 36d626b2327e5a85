"""Tags on EKS's resources. They reach nothing else (EKS-34)."""

from sandbox.aws.basics import MAX_TAGS, AwsError, Json, Tags, too_many
from sandbox.aws.call import Call, handles
from sandbox.aws.eks.model import AccessEntry, Cluster, FargateProfile, Nodegroup
from sandbox.aws.eks.requests import checked_tags
from sandbox.aws.world import Region

Tagged = Cluster | Nodegroup | FargateProfile | AccessEntry


def find_tagged(region: Region, arn: str) -> Tagged | None:
    for cluster in region.clusters.values():
        held: list[Tagged] = [
            cluster,
            *cluster.nodegroups.values(),
            *cluster.profiles.values(),
            *cluster.entries.values(),
        ]
        for resource in held:
            if resource.arn == arn:
                return resource
    return None


def _tags(call: Call) -> Tags:
    arn = call.params["resourceArn"]
    if resource := find_tagged(call.region, arn):
        return resource.tags
    raise AwsError("NotFoundException" if arn.startswith("arn:") else "BadRequestException", f"No resource {arn}")


@handles("eks", "TagResource")
def tag_resource(call: Call) -> None:
    tags, added = _tags(call), checked_tags(call, "BadRequestException")
    if too_many(tags | added):
        raise AwsError("BadRequestException", f"A resource may have at most {MAX_TAGS} tags.")
    tags.update(added)


@handles("eks", "UntagResource")
def untag_resource(call: Call) -> None:
    tags = _tags(call)
    for key in call.params["tagKeys"]:
        tags.pop(key, None)


@handles("eks", "ListTagsForResource")
def list_tags_for_resource(call: Call) -> Json:
    return {"tags": _tags(call)}
