"""STS."""

import secrets
from datetime import timedelta

from sandbox.aws.basics import AwsError, Json, now, unsupported
from sandbox.aws.call import Call, handles
from sandbox.aws.iam.identities import Identity, Session, new_keys
from sandbox.aws.iam.policy import trusts

HOUR = 3600


def _user_id(identity: Identity) -> str:
    return f"{identity.unique_id}:{identity.session.name}" if identity.session else identity.unique_id


@handles("sts", "GetCallerIdentity")
def get_caller_identity(call: Call) -> Json:
    identity = call.identity
    return {
        "Account": identity.account,
        "Arn": identity.caller_arn(call.region.partition),
        "UserId": _user_id(identity),
    }


@handles("sts", "AssumeRole")
def assume_role(call: Call) -> Json:
    params, caller, partition = call.params, call.identity, call.region.partition
    if "Policy" in params or params.get("PolicyArns"):
        raise unsupported("session policies")
    arn = params["RoleArn"]
    account = [*arn.split(":")[4:5], ""][0]
    directory = call.world.directories.get((account, partition))
    role = directory.visible_role(arn) if directory else None
    names = [caller.account, f"arn:{partition}:iam::{caller.account}:root", caller.principal_arn(partition)]
    context = {"aws:PrincipalArn": names[-1], "sts:RoleSessionName": params["RoleSessionName"]}
    if "ExternalId" in params:
        context["sts:ExternalId"] = params["ExternalId"]
    if directory is None or role is None or not trusts(role.trust, "AWS", names, context):
        raise AwsError(
            "AccessDenied",
            f"User: {caller.caller_arn(partition)} is not authorized to perform: sts:AssumeRole on resource: {arn}",
        )
    seconds = params.get("DurationSeconds", HOUR)
    longest = directory.moto("GetRole", RoleName=role.name)["Role"].get("MaxSessionDuration", HOUR)
    if seconds > (HOUR if caller.session else longest):
        raise AwsError(
            "ValidationError", "The requested DurationSeconds exceeds the MaxSessionDuration set for this role."
        )
    session = Session(role, params["RoleSessionName"], secrets.token_urlsafe(48), now() + timedelta(seconds=seconds))
    identity = call.world.identities.add(Identity(caller.user, account, new_keys("ASIA"), caller.is_admin, (), session))
    return {
        "Credentials": {
            "AccessKeyId": identity.keys.access_key_id,
            "SecretAccessKey": identity.keys.secret_access_key,
            "SessionToken": session.token,
            "Expiration": session.expires,
        },
        "AssumedRoleUser": {"AssumedRoleId": _user_id(identity), "Arn": identity.caller_arn(partition)},
    }
