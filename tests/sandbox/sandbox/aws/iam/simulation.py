"""IAM's policy simulator, which decides as the sandbox itself would."""

import dataclasses

from sandbox.aws.basics import AwsError, Json, now
from sandbox.aws.call import Call, handles
from sandbox.aws.iam.identities import Identity, Session


def _principal(call: Call, arn: str) -> Identity:
    role = call.region.iam.role(arn) if ":role/" in arn else None
    if role and role.arn == arn:
        return Identity(role.name, call.identity.account, session=Session(role, "simulation", "", now()))
    for user in call.world.identities.users():
        if user.principal_arn(call.region.partition) == arn and user.account == call.identity.account:
            return user
    raise AwsError("NoSuchEntity", f"The entity {arn} cannot be found.")


@handles("iam", "SimulatePrincipalPolicy")
def simulate_principal_policy(call: Call) -> Json:
    params = call.params
    simulated = dataclasses.replace(call, identity=_principal(call, params["PolicySourceArn"]))
    context = {entry["ContextKeyName"]: entry["ContextKeyValues"] for entry in params.get("ContextEntries", [])}
    results = [
        {
            "EvalActionName": action,
            "EvalResourceName": resource,
            "EvalDecision": "allowed" if simulated.may(action, resource, context) else "implicitDeny",
        }
        for action in params["ActionNames"]
        for resource in params.get("ResourceArns") or ["*"]
    ]
    return {"EvaluationResults": results, "IsTruncated": False}
