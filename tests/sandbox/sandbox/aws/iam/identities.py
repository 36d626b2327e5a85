"""The dummy credentials that the sandbox knows, and the policies behind them."""

import itertools
import json
import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from sandbox.aws.basics import DEFAULT_ACCOUNT, AwsError, Json, now, partition_of
from sandbox.aws.iam.directory import Role
from sandbox.aws.iam.policy import statements_of
from sandbox.aws.wire.sigv4 import Signature, is_signed_with
from sandbox.ports import Keys
from sandbox.server import Request

ADMIN = "admin"
OPERATOR = "operator"
_SKEW = timedelta(minutes=15)

# By protocol: the codes for an unknown key, a wrong signature and an expired session.
_JSON_CODES = ("UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException")
_CODES = {"eks": _JSON_CODES, "ssm": _JSON_CODES, "ec2": ("AuthFailure", "AuthFailure", "RequestExpired")}
_QUERY_CODES = ("InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredToken")


def new_keys(prefix: str = "AKIA") -> Keys:
    return Keys(f"{prefix}SANDBOX{secrets.token_hex(5)[:9].upper()}", f"sandbox{secrets.token_hex(16)}")


@dataclass(frozen=True)
class Session:
    role: Role
    name: str
    token: str
    expires: datetime
    has_transitive_tags: bool = False
    """IAM-13: such tags pass to every role that the session assumes."""


@dataclass(frozen=True)
class Identity:
    user: str
    """The user who holds the keys, or who began the chain of assumed roles."""
    account: str
    keys: Keys = field(default_factory=new_keys)
    is_admin: bool = False
    statements: tuple[Json, ...] = ()
    session: Session | None = None
    partition: str = "aws"
    """The keys are unknown in any other."""

    @property
    def unique_id(self) -> str:
        return self.session.role.id if self.session else "AIDA" + self.keys.access_key_id[4:]

    def principal_arn(self, partition: str) -> str:
        return self.session.role.arn if self.session else f"arn:{partition}:iam::{self.account}:user/{self.user}"

    def caller_arn(self, partition: str) -> str:
        if not self.session:
            return self.principal_arn(partition)
        return f"arn:{partition}:sts::{self.account}:assumed-role/{self.session.role.name}/{self.session.name}"


class Identities:
    def __init__(self, policy_file: Path) -> None:
        self._by_key: dict[str, Identity] = {}
        self._policy_file = policy_file
        self._shipped: dict[str, list[Json]] = {}
        self._ids = itertools.count(1)
        self._node_roles: list[str] = []
        self.widenings: dict[str, list[Json]] = {}
        self.admin = self.admin_of(DEFAULT_ACCOUNT)
        self.operator = self.operator_in("aws")
        self._policy_text = policy_file.read_text() if policy_file.exists() else None
        adoption = self.shipped_beside("adoption.json")
        self._adoption = statements_of(json.loads(adoption)) if adoption else []

    def shipped_beside(self, name: str) -> str | None:
        """Another policy of the folder that holds the operator's."""
        file = self._policy_file.with_name(name)
        return file.read_text() if file.exists() else None

    def add(self, identity: Identity) -> Identity:
        self._by_key[identity.keys.access_key_id] = identity
        return identity

    def users(self) -> list[Identity]:
        return [identity for identity in self._by_key.values() if not identity.session]

    def admin_of(self, account: str, partition: str = "aws") -> Identity:
        return self._user(Identity(ADMIN, account, is_admin=True, partition=partition))

    def operator_in(self, partition: str) -> Identity:
        return self._user(Identity(OPERATOR, DEFAULT_ACCOUNT, partition=partition))

    def _user(self, new: Identity) -> Identity:
        """The known user of that name, account and partition, or else the new one."""
        wanted = (new.user, new.account, new.partition)
        known = (user for user in self.users() if (user.user, user.account, user.partition) == wanted)
        return next(known, None) or self.add(new)

    def widen(self, statements: list[Json]) -> str:
        widening = str(next(self._ids))
        self.widenings[widening] = statements
        return widening

    def let_operator_use(self, node_role: str) -> None:
        self._node_roles += [f"arn:*:iam::*:role/{node_role}", f"arn:*:iam::*:instance-profile/{node_role}"]

    def operator_statements(self, partition: str) -> list[Json]:
        if self._policy_text is None:
            raise AwsError("SandboxMisconfigured", f"The operator's IAM policy is missing: {self._policy_file}")
        if partition not in self._shipped:
            text = self._policy_text.replace("arn:aws:", f"arn:{partition}:")
            self._shipped[partition] = statements_of(json.loads(text)) + self._adoption
        use_of_node_roles = {
            "Effect": "Allow",
            "Action": ["iam:PassRole", "iam:GetRole", "iam:ListAttachedRolePolicies", "iam:GetInstanceProfile"],
            "Resource": self._node_roles,
        }
        return [*self._shipped[partition], use_of_node_roles, *itertools.chain(*self.widenings.values())]

    def authenticate(self, request: Request, signature: Signature, check_age: bool = True) -> Identity:
        unknown, mismatch, expired = _CODES.get(signature.service, _QUERY_CODES)
        identity = self._by_key.get(signature.access_key_id)
        if (
            identity is None
            or identity.partition != partition_of(signature.region)
            or signature.token != (identity.session.token if identity.session else None)
        ):
            raise AwsError(unknown, "The security token included in the request is invalid.")
        if not is_signed_with(request, signature, identity.keys.secret_access_key):
            raise AwsError(mismatch, "The request signature we calculated does not match the signature you provided.")
        if check_age and abs(now() - signature.signed_at) > _SKEW:
            raise AwsError(mismatch, f"Signature expired: {signature.date} is more than 15 minutes from now.")
        if identity.session and identity.session.expires < now():
            raise AwsError(expired, "The security token included in the request is expired")
        return identity
