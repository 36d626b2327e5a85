"""A group's tags (ASG-15)."""

from sandbox.aws.asg.model import Group
from sandbox.aws.asg.settings import group_named, invalid
from sandbox.aws.basics import MAX_TAGS, AwsError, Json, is_reserved, tag_map, too_many
from sandbox.aws.call import Call, handles

MAX_TAGS_A_CALL = 25
MAX_KEY, MAX_VALUE = 128, 256
_FILTERS = {
    "auto-scaling-group": "ResourceId",
    "key": "Key",
    "value": "Value",
    "propagate-at-launch": "PropagateAtLaunch",
}


def describe(group: Group) -> list[Json]:
    return [
        {
            "ResourceId": group.name,
            "ResourceType": "auto-scaling-group",
            "Key": key,
            "Value": value,
            "PropagateAtLaunch": key not in group.unpropagated,
        }
        for key, value in sorted(group.tags.items())
    ]


def put(group: Group, tags: list[Json]) -> None:
    added = tag_map(tags)
    if any(map(is_reserved, added)):
        raise invalid("Tag keys starting with 'aws:' are reserved for internal use")
    if any(len(key) > MAX_KEY or len(value) > MAX_VALUE for key, value in added.items()):
        raise invalid(f"A tag has a key of at most {MAX_KEY} characters, and a value of at most {MAX_VALUE}")
    if too_many(group.tags | added):
        raise AwsError("LimitExceeded", f"You may not have more than {MAX_TAGS} tags on an Auto Scaling group")
    group.tags |= added
    group.unpropagated -= added.keys()
    group.unpropagated |= {tag["Key"] for tag in tags if not tag.get("PropagateAtLaunch", True)}


def _by_group(call: Call) -> dict[Group, list[Json]]:
    if not 1 <= len(call.params["Tags"]) <= MAX_TAGS_A_CALL:
        raise invalid(f"A call takes between 1 and {MAX_TAGS_A_CALL} tags")
    grouped: dict[Group, list[Json]] = {}
    for tag in call.params["Tags"]:
        if tag.get("ResourceType") != "auto-scaling-group" or "ResourceId" not in tag:
            raise invalid("Each tag needs a ResourceId, and the ResourceType auto-scaling-group")
        grouped.setdefault(group_named(call.region, tag["ResourceId"]), []).append(tag)
    return grouped


@handles("autoscaling", "CreateOrUpdateTags")
def create_or_update_tags(call: Call) -> None:
    if any("PropagateAtLaunch" not in tag for tag in call.params["Tags"]):
        raise invalid("Incomplete tags information: each tag needs PropagateAtLaunch")
    for group, tags in _by_group(call).items():
        put(group, tags)


@handles("autoscaling", "DeleteTags")
def delete_tags(call: Call) -> None:
    for group, tags in _by_group(call).items():
        for tag in tags:
            group.tags.pop(tag["Key"], None)


@handles("autoscaling", "DescribeTags")
def describe_tags(call: Call) -> Json:
    tags = [tag for group in call.region.groups.values() for tag in describe(group)]
    for wanted in call.params.get("Filters", []):
        if (field := _FILTERS.get(wanted.get("Name", ""))) is None:
            raise invalid(
                f"Filter type {wanted.get('Name')} is not correct. Allowed Filter types are: {list(_FILTERS)}"
            )
        values = [v.lower() == "true" if field == "PropagateAtLaunch" else v for v in wanted.get("Values", [])]
        tags = [tag for tag in tags if tag[field] in values]
    return {"Tags": tags}
