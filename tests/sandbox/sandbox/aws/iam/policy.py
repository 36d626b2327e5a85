"""IAM's policy language: an explicit Deny beats an Allow, and nothing else is allowed."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sandbox.aws.basics import Json, Tags, like, unsupported

Context = Mapping[str, str | Sequence[str]]
_Values = dict[str, list[str]]


def _arn_like(pattern: str, arn: str) -> bool:
    wanted, parts = pattern.split(":", 5), arn.split(":", 5)
    if len(wanted) < len(parts):
        return like(pattern, arn)
    return len(wanted) == len(parts) and all(map(like, wanted, parts))


_COMPARISONS: dict[str, Callable[[str, str], bool]] = {
    "StringEquals": lambda wanted, value: wanted == value,
    "StringEqualsIgnoreCase": lambda wanted, value: wanted.lower() == value.lower(),
    "StringLike": like,
    "ArnEquals": _arn_like,
    "ArnLike": _arn_like,
    "Bool": lambda wanted, value: wanted.lower() == value.lower(),
    "NumericEquals": lambda wanted, value: float(value) == float(wanted),
    "NumericLessThan": lambda wanted, value: float(value) < float(wanted),
    "NumericLessThanEquals": lambda wanted, value: float(value) <= float(wanted),
    "NumericGreaterThan": lambda wanted, value: float(value) > float(wanted),
    "NumericGreaterThanEquals": lambda wanted, value: float(value) >= float(wanted),
}


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def statements_of(document: Json) -> list[Json]:
    return listed(document.get("Statement", []))


def request_tags(tags: Tags) -> dict[str, str | Sequence[str]]:
    if not tags:
        return {}
    return {"aws:TagKeys": list(tags), **{f"aws:RequestTag/{key}": value for key, value in tags.items()}}


def resource_tags(service: str, tags: Tags) -> dict[str, str | Sequence[str]]:
    prefixes = ("aws",) if service == "eks" else ("aws", service)
    return {f"{prefix}:ResourceTag/{key}": value for prefix in prefixes for key, value in tags.items()}


def allows(statements: Iterable[Json], action: str, resource: str, context: Context) -> bool:
    return effects(statements, action, resource, context) == {"Allow"}


def effects(statements: Iterable[Json], action: str, resource: str, context: Context) -> set[str]:
    """Those of the statements that apply."""
    values = _values(context)

    def covers(statement: Json) -> bool:
        negated = "NotResource" in statement
        patterns = listed(statement.get("NotResource" if negated else "Resource", []))
        return any(_arn_like(_expand(pattern, values), resource) for pattern in patterns) != negated

    return _effects(statements, action, values, covers)


def trusts(document: Json, kind: str, names: Sequence[str], context: Context, action: str = "sts:AssumeRole") -> bool:
    """Whether a trust policy lets a principal of this kind (`AWS` or `Service`), known by these names, assume it."""

    def covers(statement: Json) -> bool:
        principal = statement.get("Principal", {})
        return principal == "*" or any(name == "*" or name in names for name in listed(principal.get(kind, [])))

    return _effects(statements_of(document), action, _values(context), covers) == {"Allow"}


def _values(context: Context) -> _Values:
    return {key.lower(): listed(value) for key, value in context.items()}


def _effects(statements: Iterable[Json], action: str, values: _Values, covers: Callable[[Json], bool]) -> set[str]:
    return {
        statement.get("Effect", "")
        for statement in statements
        if _is_about(statement, action)
        and covers(statement)
        and all(
            _holds(operator, listed(wanted), values.get(key.lower()), values)
            for operator, tests in statement.get("Condition", {}).items()
            for key, wanted in tests.items()
        )
    }


def _is_about(statement: Json, action: str) -> bool:
    negated = "NotAction" in statement
    patterns = statement.get("NotAction" if negated else "Action", ())
    return _names_action((patterns,) if isinstance(patterns, str) else tuple(patterns), action) != negated


@functools.cache
def _names_action(patterns: tuple[str, ...], action: str) -> bool:
    return any(like(pattern.lower(), action.lower()) for pattern in patterns)


def _expand(text: str, values: _Values) -> str:
    if "${" not in text:
        return text
    return re.sub(r"\$\{([^}]+)\}", lambda match: values.get(match[1].lower(), [match[0]])[0], text)


def _holds(operator: str, wanted: list[Any], actual: list[str] | None, values: _Values) -> bool:
    if operator == "Null":
        return (str(wanted[0]).lower() == "true") == (not actual)
    quantifier, _, name = operator.rpartition(":")
    negated = "Not" in name
    compare = _COMPARISONS.get(name.removesuffix("IfExists").replace("Not", ""))
    if compare is None:
        raise unsupported(f"the condition operator {operator}")
    if not actual:
        return name.endswith("IfExists") or quantifier == "ForAllValues" or (negated and not quantifier)
    results = [any(compare(_expand(str(item), values), value) for item in wanted) != negated for value in actual]
    return all(results) if quantifier == "ForAllValues" or (negated and not quantifier) else any(results)
