"""EC2's `Filters`: names are ANDed, a name's values are ORed, and values may hold wildcards."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from sandbox.aws.basics import AwsError, Json, Tags, like
from sandbox.aws.iam.policy import listed

Item = TypeVar("Item")
MAX_FILTER_VALUES = 200


def select(
    items: Iterable[Item],
    params: Json,
    fields: Mapping[str, Callable[[Item], object]],
    tags_of: Callable[[Item], Tags] | None = None,
) -> list[Item]:
    filters = params.get("Filters", [])
    if sum(len(item.get("Values", [])) for item in filters) > MAX_FILTER_VALUES:
        raise AwsError("FilterLimitExceeded", f"The maximum number of filter values is {MAX_FILTER_VALUES}.")
    chosen = list(items)
    for wanted in filters:
        read = _reader(wanted.get("Name", ""), fields, tags_of)
        patterns = wanted.get("Values", [])
        chosen = [
            item
            for item in chosen
            if any(like(p, _text(value)) for value in listed(read(item)) if value is not None for p in patterns)
        ]
    return chosen


def _reader(
    name: str, fields: Mapping[str, Callable[[Item], object]], tags_of: Callable[[Item], Tags] | None
) -> Callable[[Item], object]:
    if name in fields:
        return fields[name]
    if tags_of and name.startswith("tag:"):
        return lambda item: tags_of(item).get(name.removeprefix("tag:"))
    if tags_of and name == "tag-key":
        return lambda item: list(tags_of(item))
    if tags_of and name == "tag-value":
        return lambda item: list(tags_of(item).values())
    raise AwsError("InvalidParameterValue", f"The filter '{name}' is invalid")


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def by_ids(known: Mapping[str, Item], ids: list[str] | None, code: str, noun: str) -> list[Item]:
    """Everything, or what is named, in which case one unknown id fails the whole call."""
    if not ids:
        return list(known.values())
    if missing := [item for item in ids if item not in known]:
        raise AwsError(code, f"The {noun} '{', '.join(missing)}' does not exist")
    return [known[item] for item in dict.fromkeys(ids)]
