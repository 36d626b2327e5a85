"""A request's parameters against the constraints in the model, most of which SDKs leave to the server."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from sandbox.aws.basics import AwsError, Json
from sandbox.aws.wire.models import Operation, Shape

_TYPES: dict[str, type] = {
    "structure": dict,
    "map": dict,
    "list": list,
    "string": str,
    "integer": int,
    "long": int,
    "boolean": bool,
}
_CODES = {"eks": "InvalidParameterException", "ec2": "InvalidParameterValue", "ssm": "ValidationException"}
_JAVA_TO_PYTHON = {
    r"\uD800\uDC00-\uDBFF\uDFFF": r"\U00010000-\U0010FFFF",
    r"\p{L}": r"\w",
    r"\p{N}": r"\d",
    r"\p{Z}": r" \u00a0",
}


def check(service: str, operation: Operation, params: Json) -> None:
    if operation.input_shape is None:
        return
    for path, constraint in _violations(operation.input_shape, params, ""):
        code = _CODES.get(service, "ValidationError")
        if service == "eks" and "resourceArn" in params:
            code = "BadRequestException"
        elif service == "ec2" and constraint == "not be null":
            code = "MissingParameter"
        raise AwsError(
            code,
            f"Value at '{path[1:]}' failed to satisfy constraint: Member must {constraint}",
        )


def _violations(shape: Shape, value: Any, path: str) -> Iterator[tuple[str, str]]:
    kind = shape.type_name
    if not issubclass(type(value), _TYPES.get(kind, object)):
        yield path, f"be of type {kind}"
        return
    for constraint in _broken_constraints(shape, value):
        yield path, constraint
    if kind == "structure":
        yield from ((f"{path}.{name}", "not be null") for name in shape.required_members if name not in value)
        for name, item in value.items():
            if name in shape.members:
                yield from _violations(shape.members[name], item, f"{path}.{name}")
    elif kind == "list":
        for number, item in enumerate(value, 1):
            yield from _violations(shape.member, item, f"{path}.{number}")
    elif kind == "map":
        for key, item in value.items():
            yield from _violations(shape.key, key, f"{path}.{key}")
            yield from _violations(shape.value, item, f"{path}.{key}")


def _broken_constraints(shape: Shape, value: Any) -> Iterator[str]:
    limits = shape.metadata
    if "min" in limits or "max" in limits:
        measure, size = ("value", value) if isinstance(value, int | float) else ("length", len(value))
        if size < limits.get("min", size):
            yield f"have {measure} greater than or equal to {limits['min']}"
        if size > limits.get("max", size):
            yield f"have {measure} less than or equal to {limits['max']}"
    # EC2 has errors of its own for an instance type that does not exist.
    if "enum" in limits and shape.name != "InstanceType" and value not in limits["enum"]:
        yield f"satisfy enum value set: [{', '.join(limits['enum'])}]"
    if "pattern" in limits and isinstance(value, str) and not _pattern(limits["pattern"]).fullmatch(value):
        yield f"satisfy regular expression pattern: {limits['pattern']}"


@functools.cache
def _pattern(java: str) -> re.Pattern[str]:
    flags = re.NOFLAG if r"\p{" in java else re.ASCII
    for theirs, ours in _JAVA_TO_PYTHON.items():
        java = java.replace(theirs, ours)
    return re.compile(java, flags)
