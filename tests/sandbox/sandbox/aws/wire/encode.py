"""Replies and errors as each protocol writes them. What the output shape lacks is left out."""

import json
import uuid
from datetime import UTC, datetime
from typing import Any
from xml.sax.saxutils import escape

from sandbox.aws.basics import AwsError, Json
from sandbox.aws.wire.models import PROTOCOLS, Operation, Shape, model_of, status_of
from sandbox.server import Response

_CONTENT_TYPES = {"rest-json": "application/json", "json": "application/x-amz-json-1.1"}


def encode(service: str, operation: Operation, result: Json) -> Response:
    protocol, shape, request_id = PROTOCOLS[service], operation.output_shape, str(uuid.uuid4())
    if "json" in protocol:
        return _response(protocol, 200, json.dumps(_json(shape, result) if shape else {}), request_id)
    inner = _xml(shape, result) if shape else ""
    if protocol == "ec2":
        inner = f"<requestId>{request_id}</requestId>{inner if shape else '<return>true</return>'}"
    else:
        inner = f"<{operation.name}Result>{inner}</{operation.name}Result>" if shape else ""
        inner += f"<ResponseMetadata><RequestId>{request_id}</RequestId></ResponseMetadata>"
    root, namespace = f"{operation.name}Response", model_of(service).metadata["xmlNamespace"]
    return _response(protocol, 200, f'<{root} xmlns="{namespace}">{inner}</{root}>', request_id)


def encode_error(service: str, error: AwsError) -> Response:
    protocol, request_id = PROTOCOLS[service], str(uuid.uuid4())
    status = error.status or status_of(service, error.code)
    detail = f"<Code>{escape(error.code)}</Code><Message>{escape(error.message)}</Message>"
    if protocol == "ec2":
        body = f"<Response><Errors><Error>{detail}</Error></Errors><RequestID>{request_id}</RequestID></Response>"
    elif protocol == "query":
        detail = f"<Type>{'Sender' if status < 500 else 'Receiver'}</Type>{detail}"
        body = f"<ErrorResponse><Error>{detail}</Error><RequestId>{request_id}</RequestId></ErrorResponse>"
    elif protocol == "json":
        body = json.dumps({"__type": error.code, "message": error.message})
    else:
        body = json.dumps({"message": error.message})
    response = _response(protocol, status, body, request_id)
    if protocol == "rest-json":
        response.headers["x-amzn-ErrorType"] = error.code
    return response


def _response(protocol: str, status: int, body: str, request_id: str) -> Response:
    headers = {"Content-Type": _CONTENT_TYPES.get(protocol, "text/xml"), "x-amzn-RequestId": request_id}
    return Response(status, body.encode(), headers)


def _json(shape: Shape, value: Any) -> Any:
    match shape.type_name:
        case "structure":
            members = shape.members
            return {name: _json(members[name], v) for name, v in value.items() if v is not None and name in members}
        case "list":
            return [_json(shape.member, item) for item in value]
        case "timestamp":
            return round(value.timestamp(), 3)
        case _:
            return value


def _xml(shape: Shape, value: Any) -> str:
    match shape.type_name:
        case "structure":
            members, parts = shape.members, []
            for name, item in value.items():
                if item is not None and name in members:
                    tag = members[name].serialization.get("name", name)
                    parts.append(f"<{tag}>{_xml(members[name], item)}</{tag}>")
            return "".join(parts)
        case "list":
            tag = shape.member.serialization.get("name", "member")
            return "".join(f"<{tag}>{_xml(shape.member, item)}</{tag}>" for item in value)
        case "map":
            return "".join(
                f"<entry><key>{escape(key)}</key><value>{_xml(shape.value, item)}</value></entry>"
                for key, item in value.items()
            )
        case "boolean":
            return "true" if value else "false"
        case "timestamp":
            return timestamp(value)
        case _:
            return escape(str(value))


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
