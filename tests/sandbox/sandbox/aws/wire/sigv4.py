"""Signature Version 4, from the receiving end."""

import functools
import hashlib
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from sandbox.server import Request

_HEADER = re.compile(r"AWS4-HMAC-SHA256 Credential=([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)")


@dataclass(frozen=True)
class Signature:
    access_key_id: str
    scope: str
    region: str
    service: str
    date: str
    signed_at: datetime
    signed_headers: str
    value: str
    token: str | None


def signature_of(request: Request) -> Signature:
    """Raises `ValueError` if the request has no well-formed signature."""
    if match := _HEADER.fullmatch(request.headers.get("authorization", "")):
        credential, signed_headers, value = match.groups()
        date, token = request.headers.get("x-amz-date", ""), request.headers.get("x-amz-security-token")
    else:
        query = request.query
        if query.get("X-Amz-Algorithm") != "AWS4-HMAC-SHA256":
            raise ValueError("the request has no SigV4 signature")
        credential, signed_headers, value, date = (
            query.get(f"X-Amz-{name}", "") for name in ("Credential", "SignedHeaders", "Signature", "Date")
        )
        token = query.get("X-Amz-Security-Token")
    key, day, region, service, terminator = credential.split("/")
    if terminator != "aws4_request" or day != date[:8] or "host" not in signed_headers.split(";"):
        raise ValueError("the credential scope or the signed headers are not valid")
    signed_at = datetime.fromisoformat(date).astimezone(UTC)
    return Signature(key, credential.partition("/")[2], region, service, date, signed_at, signed_headers, value, token)


def is_signed_with(request: Request, signature: Signature, secret: str) -> bool:
    canonical = "\n".join(
        [
            request.method,
            quote(request.path or "/", safe="/~"),
            _canonical_query(request.raw_query),
            _canonical_headers(request.headers, signature.signed_headers),
            signature.signed_headers,
            hashlib.sha256(request.body).hexdigest(),
        ]
    )
    text = f"AWS4-HMAC-SHA256\n{signature.date}\n{signature.scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    expected = hmac.digest(_signing_key(secret, signature.scope), text.encode(), "sha256").hex()
    return hmac.compare_digest(expected.encode(), signature.value.encode())


def _canonical_query(raw: str) -> str:
    pairs = (part.partition("=") for part in raw.split("&") if part)
    encoded = sorted((quote(unquote(name), safe="~"), quote(unquote(value), safe="~")) for name, _, value in pairs)
    return "&".join(f"{name}={value}" for name, value in encoded if name != "X-Amz-Signature")


def _canonical_headers(headers: Mapping[str, str], names: str) -> str:
    return "".join(f"{name}:{' '.join(headers.get(name, '').split())}\n" for name in names.split(";"))


@functools.lru_cache(maxsize=256)
def _signing_key(secret: str, scope: str) -> bytes:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key
