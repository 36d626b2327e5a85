"""The parts of Amazon Linux user data, and the scripts that cloud-init makes of them."""

import email
import gzip
import re
import shlex
import zlib
from dataclasses import dataclass

import yaml

from sandbox.kube.userdata.join import BootError

SCRIPT = "text/x-shellscript"
BOOT_HOOK = "text/cloud-boothook"
CLOUD_CONFIG = "text/cloud-config"
UNKNOWN = "text/plain"
TYPES_BY_START = {
    b"#!": SCRIPT,
    b"#cloud-boothook": BOOT_HOOK,
    b"#cloud-config-archive": "text/cloud-config-archive",
    b"#cloud-config": CLOUD_CONFIG,
    b"#include": "text/x-include-url",
    b"## template: jinja": "text/jinja2",
}


@dataclass(frozen=True)
class Part:
    content_type: str
    filename: str
    body: bytes


def parts(user_data: bytes) -> list[Part]:
    """Data that is not MIME is one part."""
    data = _unzipped(user_data)
    message = email.message_from_bytes(data)
    if message.get_content_maintype() != "multipart":
        return [Part(_sniff(data), "part-001", data)]
    if "MIME-Version" not in message:
        raise BootError("the user data has no MIME-Version header")
    found: list[Part] = []
    for part in message.walk():
        if part.defects:
            raise BootError(f"the user data is not valid MIME: {type(part.defects[0]).__name__}")
        body = part.get_payload(decode=True)
        if isinstance(body, bytes):
            body = _unzipped(body)
            content_type = _sniff(body) if part.get_content_type() == UNKNOWN else part.get_content_type()
            found.append(Part(content_type, part.get_filename() or f"part-{len(found) + 1:03}", body))
    return found


def scripts(found: list[Part]) -> list[bytes]:
    """In the order in which they run: early hooks, then scripts by file name."""
    early: list[bytes] = []
    late: dict[str, bytes] = {}
    for part in found:
        body = part.body.replace(b"\r\n", b"\n") if re.match(rb"[^\n]*\r\n", part.body) else part.body
        if part.content_type == SCRIPT:
            late[part.filename] = body
        elif part.content_type == BOOT_HOOK:
            early.append(body.removeprefix(b"#cloud-boothook").lstrip())
        elif part.content_type == CLOUD_CONFIG:
            early += _commands(body, "bootcmd")
            late["runcmd"] = b"".join(_commands(body, "runcmd")) or late.get("runcmd", b"")
    return [*early, *(late[name] for name in sorted(late))]


def _commands(cloud_config: bytes, key: str) -> list[bytes]:
    try:
        config = yaml.safe_load(cloud_config)
    except (yaml.YAMLError, ValueError) as error:
        raise BootError("a cloud-config part is not YAML") from error
    commands = config.get(key) if isinstance(config, dict) else None
    if not isinstance(commands, list):
        return []
    lines = [shlex.join(map(str, command)) if isinstance(command, list) else str(command) for command in commands]
    return ["\n".join(["#!/bin/sh", *lines, ""]).encode()]


def _sniff(body: bytes) -> str:
    return next((kind for start, kind in TYPES_BY_START.items() if body.startswith(start)), UNKNOWN)


def _unzipped(data: bytes) -> bytes:
    try:
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise BootError("the user data is not valid gzip") from error
