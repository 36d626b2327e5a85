"""EKS bearer tokens: presigned STS requests, checked as the authenticator checks them (AUTH-15, AUTH-16)."""

import base64
import datetime
import re
from urllib.parse import parse_qsl, urlsplit

from sandbox.ports import Cloud, Principal, TokenError

PREFIX = "k8s-aws-v1."
MAX_LENGTH = 4096
LIFETIME = datetime.timedelta(minutes=15)
CLOCK_SKEW = datetime.timedelta(minutes=5)
CLUSTER_HEADER = "x-k8s-aws-id"
STS_HOST = re.compile(r"sts(-fips)?(\.[a-z0-9-]+)?\.(amazonaws\.com(\.cn)?|api\.aws)")
PARAMETERS = {
    "action",
    "version",
    *(f"x-amz-{name}" for name in ("algorithm", "credential", "date", "expires", "security-token")),
    *(f"x-amz-{name}" for name in ("signature", "signedheaders", "user-agent")),
}


def verify(token: str, cluster_name: str, cloud: Cloud, sandbox_url: str) -> Principal:
    """The URL is never fetched. It may name the sandbox, since that is where the SDKs are told that STS is."""
    url = _decode(token)
    parts = urlsplit(url)
    at_sts = parts.scheme == "https" and STS_HOST.fullmatch(parts.netloc)
    if not (at_sts or f"{parts.scheme}://{parts.netloc}" == sandbox_url) or parts.path != "/":
        raise TokenError("the token's URL is not that of STS")
    pairs = [(name.lower(), value) for name, value in parse_qsl(parts.query, keep_blank_values=True)]
    query = dict(pairs)
    if len(query) != len(pairs) or not query.keys() <= PARAMETERS:
        raise TokenError("the token has a repeated or unknown parameter")
    if query.get("action") != "GetCallerIdentity":
        raise TokenError("the token's action is not GetCallerIdentity")
    if CLUSTER_HEADER not in query.get("x-amz-signedheaders", "").lower().split(";"):
        raise TokenError(f"the token does not sign {CLUSTER_HEADER}")
    _check_age(query.get("x-amz-date", ""), query.get("x-amz-expires", ""))
    return cloud.caller_of(url, {"host": parts.netloc, CLUSTER_HEADER: cluster_name})


def _decode(token: str) -> str:
    encoded = token.removeprefix(PREFIX)
    if len(token) > MAX_LENGTH or encoded == token or not re.fullmatch(r"[A-Za-z0-9_-]+", encoded):
        raise TokenError(f"the token is not {PREFIX} and at most {MAX_LENGTH} bytes of unpadded base64url")
    try:
        url = base64.urlsafe_b64decode(encoded + "==").decode()
        urlsplit(url)
    except ValueError as error:
        raise TokenError("the token does not hold a URL") from error
    return url


def _check_age(date: str, expires: str) -> None:
    try:
        signed = datetime.datetime.strptime(date, "%Y%m%dT%H%M%SZ").replace(tzinfo=datetime.UTC)
        seconds = int(expires)
    except ValueError as error:
        raise TokenError("the token lacks a valid X-Amz-Date or X-Amz-Expires") from error
    if not 0 <= seconds <= LIFETIME.total_seconds():
        raise TokenError("the token's X-Amz-Expires is not between 0 and 900")
    if not -CLOCK_SKEW <= datetime.datetime.now(datetime.UTC) - signed <= LIFETIME:
        raise TokenError("the token has expired, or is not valid yet")
