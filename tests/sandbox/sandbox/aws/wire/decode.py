"""From an HTTP request to an operation and its parameters, named as boto3 names them."""

import functools
import json
import re
from datetime import datetime
from typing import Any
from urllib.parse import parse_qs, parse_qsl, unquote

from sandbox.aws.basics import AwsError, Json
from sandbox.aws.wire.models import PROTOCOLS, Operation, Shape, model_of, operation_of
from sandbox.server import Request


def decode(service: str, request: Request) -> tuple[Operation, Json]:
    protocol = PROTOCOLS[service]
    try:
        if protocol == "rest-json":
            return _rest(service, request)
        if protocol == "json":
            action = request.headers.get("x-amz-target", "").rpartition(".")[2]
            return operation_of(service, action), _json_body(request)
        return _form(service, request)
    except (ValueError, AttributeError, TypeError) as error:
        code = "SerializationException" if "json" in protocol else "MalformedQueryString"
        raise AwsError(code, f"The request cannot be read: {error}") from error


def _json_body(request: Request) -> Json:
    return {name: value for name, value in json.loads(request.body or b"{}").items() if value is not None}


@functools.cache
def _routes(service: str) -> list[tuple[str, re.Pattern[str], str]]:
    routes = []
    for name in model_of(service).operation_names:
        http = operation_of(service, name).http
        path = re.sub(r"\{(\w+)\+?\}", r"(?P<\1>[^/]+)", http["requestUri"].partition("?")[0])
        routes.append((http["method"], re.compile(path), name))
    return routes


def _rest(service: str, request: Request) -> tuple[Operation, Json]:
    for method, pattern, name in _routes(service):
        if method == request.method and (match := pattern.fullmatch(request.path)):
            operation = operation_of(service, name)
            params = _json_body(request)
            query = parse_qs(request.raw_query, keep_blank_values=True)
            for member, shape in operation.input_shape.members.items():
                location, wire_name = shape.serialization.get("location"), shape.serialization.get("name", member)
                if location == "uri":
                    params[member] = unquote(match[wire_name])
                elif location == "querystring" and wire_name in query:
                    values = query[wire_name]
                    params[member] = values if shape.type_name == "list" else _scalar(shape, values[0])
            return operation, params
    raise AwsError("UnknownOperationException", f"No operation is at {request.method} {request.path}.", 404)


def _form(service: str, request: Request) -> tuple[Operation, Json]:
    fields = dict(parse_qsl(request.body.decode() or request.raw_query, keep_blank_values=True))
    operation = operation_of(service, fields.pop("Action", ""))
    tree: Json = {}
    for key, value in fields.items():
        if key == "Version" or key.startswith("X-Amz-"):
            continue
        *parents, leaf = key.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return operation, _value(operation.input_shape, tree, service == "ec2") if operation.input_shape else {}


@functools.cache
def _members(shape: Shape, ec2: bool) -> dict[str, tuple[str, Shape]]:
    members = {}
    for name, member in shape.members.items():
        wire_name = member.serialization.get("name", name)
        if ec2:
            wire_name = member.serialization.get("queryName", wire_name[0].upper() + wire_name[1:])
        members[wire_name] = (name, member)
    return members


def _value(shape: Shape, node: Any, ec2: bool) -> Any:
    if shape.type_name == "structure":
        members, result = _members(shape, ec2), {}
        for wire_name, child in (node or {}).items():
            if wire_name not in members:
                raise AwsError("UnknownParameter", f"The parameter {wire_name} is not recognized")
            name, member = members[wire_name]
            result[name] = _value(member, child, ec2)
        return result
    if shape.type_name == "list":
        items = node if ec2 or not node else node.get(shape.member.serialization.get("name", "member"))
        return [_value(shape.member, items[index], ec2) for index in sorted(items or {}, key=int)]
    return _scalar(shape, node)


def _scalar(shape: Shape, text: str) -> Any:
    match shape.type_name:
        case "integer" | "long":
            return int(text)
        case "float" | "double":
            return float(text)
        case "boolean":
            return text.lower() == "true"
        case "timestamp":
            return datetime.fromisoformat(text)
        case _:
            return text
