"""Takes the details of an account out of a message. It would rather take too much than too little."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable

_REST = r"""[^\s"'`,;()\[\]<>]*[^\s"'`,;()\[\]<>.:]"""
_PATTERNS = (
    ("arn", rf"\barn(:|%3A){_REST}"),
    ("url", rf"\b[a-z][a-z0-9+]*://{_REST}"),
    ("email", r"[\w.+=-]+@[\w.-]*\w"),
    ("name", r"[\w.-]*conformance-[0-9a-f]{10}[\w-]*"),
    ("host", r"[\w.-]*\bip(-\d{1,3}){4}([\w.-]*\w)?|\b[\w-]+(\.[\w-]+)+\.[a-z]{2,}\b|\b[\w-]+\.(internal|local)\b"),
    ("address", r"\b\d{1,3}(\.\d{1,3}){3}(/\d+|:\d+)?"),
    ("id", r"[\w-]*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    ("id", r"\b[a-z]+(-[a-z]+)*-([0-9a-f]{17}|[0-9a-f]{8})\b"),
    ("id", r"(?-i:\bA[A-Z]{3}[A-Z0-9]{16,}\b)"),
    # Tokens, and the encoded part of EC2's refusals.
    ("secret", r"(?=([a-z_+/=-]*\d){3})[\w+/=-]{32,}|[\w+/=-]{64,}"),
    ("account", r"(?<!\d)(\d{12}|\d{4}-\d{4}-\d{4})(?!\d)"),
    # Paths, and objects of the cluster as `namespace/name`.
    ("name", r"[\w.-]*(/[\w.-]*\w)+"),
)
_MAYBE_IPV6 = re.compile(r"(?<![\w:])[0-9a-f]*(:[0-9a-f]*){2,8}(/\d+)?", re.IGNORECASE)


def redact(text: str, known: Iterable[str]) -> str:
    """`known` are the names that only their owner could recognise, such as the cluster's."""
    text = _MAYBE_IPV6.sub(_without_ipv6, text)
    for label, pattern in _PATTERNS:
        text = re.sub(pattern, f"<{label}>", text, flags=re.IGNORECASE)
    for name in sorted(filter(None, known), key=len, reverse=True):
        # A short name would otherwise be found inside plain words.
        pattern = re.escape(name) if len(name) > 5 else rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])"
        text = re.sub(pattern, "<name>", text, flags=re.IGNORECASE)
    return text


def _without_ipv6(found: re.Match[str]) -> str:
    # A last colon may belong to the sentence.
    for address in (found[0], found[0].removesuffix(":")):
        with contextlib.suppress(ValueError):
            ipaddress.IPv6Network(address, strict=False)
            return "<address>" + found[0].removeprefix(address)
    return found[0]
