"""EC2's `Filters`: names are ANDed, a name's values are ORed, and values may hold wildcards."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from sandbox.aws.basics import AwsError, Json, Tags, like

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
        matches = _matcher(wanted.get("Values", []))
        chosen = [item for item in chosen if matches(read(item))]
    return chosen


def select_by(name: str, values: Iterable[str], params: Json) -> list[str]:
    """Applies one filter early, so that a large list is not built only to be thrown away."""
    filters = [wanted for wanted in params.get("Filters", []) if wanted.get("Name") == name]
    return select(values, {"Filters": filters}, {name: lambda value: value})


def _matcher(patterns: list[str]) -> Callable[[object], bool]:
    exact, wild = set(patterns), [pattern for pattern in patterns if "*" in pattern or "?" in pattern]

    def matches(value: object) -> bool:
        if isinstance(value, str):
            return value in exact or (bool(wild) and any(like(pattern, value) for pattern in wild))
        if isinstance(value, list):
            return any(map(matches, value))
        return value is not None and matches(str(value).lower())

    return matches


def _reader(
    name: str, fields: Mapping[str, Callable[[Item], object]], tags_of: Callable[[Item], Tags] | None
) -> Callable[[Item], object]:
    if name in fields:
        return fields[name]
    if tags_of and name.startswith("tag:"):
        key = name.removeprefix("tag:")
        return lambda item: tags_of(item).get(key)
    if tags_of and name == "tag-key":
        return lambda item: list(tags_of(item))
    if tags_of and name == "tag-value":
        return lambda item: list(tags_of(item).values())
    raise AwsError("InvalidParameterValue", f"The filter '{name}' is invalid")


def by_ids(known: Mapping[str, Item], ids: list[str] | None, code: str, noun: str) -> list[Item]:
    """Everything, or what is named, in which case one unknown id fails the whole call."""
    if not ids:
        return list(known.values())
    if missing := [item for item in ids if item not in known]:
        raise AwsError(code, f"The {noun} '{', '.join(missing)}' does not exist")
    return [known[item] for item in dict.fromkeys(ids)]
