"""The IAM calls where moto is more lenient than AWS. It answers the others alone."""

import json
from urllib.parse import quote

from sandbox.aws.basics import AwsError, Json, is_reserved, tag_list, tag_map, too_many
from sandbox.aws.call import Call, handles
from sandbox.aws.iam.directory import Profile, Role
from sandbox.aws.iam.policy import statements_of

MAX_ATTACHED_POLICIES = 10
MAX_TRUST_POLICY = 2048


def _forward(call: Call) -> Json:
    return call.region.iam.moto(call.action, **call.params)


def _role(call: Call) -> Role:
    name = call.params["RoleName"]
    if role := call.region.iam.role(name):
        return role
    raise AwsError("NoSuchEntity", f"The role with name {name} cannot be found.")


def _profile(call: Call) -> Profile:
    name = call.params["InstanceProfileName"]
    if profile := call.region.iam.profile(name):
        return profile
    raise AwsError("NoSuchEntity", f"Instance Profile {name} cannot be found.")


def _propagate(call: Call, arn: str) -> None:
    if not call.identity.is_admin:
        call.region.iam.hide(arn, call.world.timings.iam_propagation)


def _change_role(call: Call) -> Json:
    before, result = _role(call), _forward(call)
    if not call.identity.is_admin:
        call.region.iam.keep_showing(before, call.world.timings.iam_propagation)
    return result


def _check_trust(text: str) -> None:
    try:
        statements = statements_of(json.loads(text))
        sound = bool(statements) and all(
            item.get("Effect") in ("Allow", "Deny")
            and "Principal" in item
            and "Action" in item
            and "Resource" not in item
            for item in statements
        )
    except (ValueError, AttributeError):
        sound = False
    if not sound:
        raise AwsError("MalformedPolicyDocument", "The trust policy is not valid.")
    if len("".join(text.split())) > MAX_TRUST_POLICY:
        raise AwsError("LimitExceeded", f"Cannot exceed quota for ACLSizePerRole: {MAX_TRUST_POLICY}")


def _check_tags(call: Call, present: dict[str, str]) -> None:
    tags = tag_map(call.params.get("Tags"))
    if any(map(is_reserved, tags)):
        raise AwsError("InvalidInput", "Tag keys beginning with aws: are reserved for system use.")
    if too_many(present | tags):
        raise AwsError("LimitExceeded", "The number of tags has reached the maximum limit.")


def _check_role_keys(call: Call) -> None:
    """IAM-15: the tag keys of a role ignore case."""
    keys = [tag["Key"].lower() for tag in call.params.get("Tags", [])]
    if len(set(keys)) < len(keys):
        raise AwsError("InvalidInput", "Duplicate tag keys found. Please note that Tag keys are case insensitive.")


def _spelled_as_on(role: Role, keys: list[str]) -> list[str]:
    return [key for key in role.tags if key.lower() in map(str.lower, keys)]


def _check_boundary(call: Call) -> None:
    boundary = call.params.get("PermissionsBoundary")
    if boundary and not call.region.iam.has_policy(boundary):
        raise AwsError("NoSuchEntity", f"Scope ARN: {boundary} does not exist or is not attachable.")


def _encoded(role: Json) -> Json:
    """IAM-9: a policy comes back URL-encoded."""
    document = role.get("AssumeRolePolicyDocument", "")
    return {**role, "AssumeRolePolicyDocument": _encoded_document(document)}


def _encoded_document(document: str) -> str:
    return quote(document, safe="") if document.lstrip().startswith("{") else document


@handles("iam", "CreateRole")
def create_role(call: Call) -> Json:
    iam, name = call.region.iam, call.params["RoleName"]
    _check_trust(call.params["AssumeRolePolicyDocument"])
    _check_role_keys(call)
    _check_tags(call, {})
    _check_boundary(call)
    if iam.role(name):
        raise AwsError("EntityAlreadyExists", f"Role with name {name} already exists.")
    if iam.role_count() >= (quota := call.region.quota("roles")):
        raise AwsError("LimitExceeded", f"Cannot exceed quota for RolesPerAccount: {quota}")
    role = _forward(call)["Role"]
    _propagate(call, role["Arn"])
    return {"Role": _encoded(role)}


@handles("iam", "GetRole")
def get_role(call: Call) -> Json:
    return {"Role": _encoded(call.region.iam.moto("GetRole", RoleName=_role(call).name)["Role"])}


@handles("iam", "ListRoles")
def list_roles(call: Call) -> Json:
    left_out = {"Tags": None, "PermissionsBoundary": None, "RoleLastUsed": None}
    return {"Roles": [_encoded(role) | left_out for role in _forward(call)["Roles"]]}


@handles("iam", "GetRolePolicy")
def get_role_policy(call: Call) -> Json:
    result = _forward(call)
    return {**result, "PolicyDocument": _encoded_document(result["PolicyDocument"])}


@handles("iam", "UpdateAssumeRolePolicy")
def update_assume_role_policy(call: Call) -> Json:
    _check_trust(call.params["PolicyDocument"])
    return _change_role(call)


@handles("iam", "PutRolePolicy")
def put_role_policy(call: Call) -> Json:
    return _change_role(call)


@handles("iam", "PutRolePermissionsBoundary")
def put_role_permissions_boundary(call: Call) -> Json:
    _check_boundary(call)
    return _forward(call)


@handles("iam", "TagRole")
def tag_role(call: Call) -> Json:
    _check_role_keys(call)
    role, keys = _role(call), list(tag_map(call.params["Tags"]))
    replaced = _spelled_as_on(role, keys)
    _check_tags(call, {key: value for key, value in role.tags.items() if key not in replaced})
    result = _forward(call)
    if respelled := [key for key in replaced if key not in keys]:
        call.region.iam.moto("UntagRole", RoleName=role.name, TagKeys=respelled)
    return result


@handles("iam", "UntagRole")
def untag_role(call: Call) -> Json:
    role, keys = _role(call), call.params["TagKeys"]
    return call.region.iam.moto("UntagRole", RoleName=role.name, TagKeys=_spelled_as_on(role, keys) or keys)


@handles("iam", "AttachRolePolicy")
def attach_role_policy(call: Call) -> Json:
    if len({*_role(call).attached, call.params["PolicyArn"]}) > MAX_ATTACHED_POLICIES:
        raise AwsError("LimitExceeded", f"Cannot exceed quota for PoliciesPerRole: {MAX_ATTACHED_POLICIES}")
    if not call.region.iam.has_policy(arn := call.params["PolicyArn"]):
        raise AwsError("NoSuchEntity", f"Policy {arn} does not exist or is not attachable.")
    return _change_role(call)


@handles("iam", "CreateInstanceProfile")
def create_instance_profile(call: Call) -> Json:
    name = call.params["InstanceProfileName"]
    _check_tags(call, {})
    if call.region.iam.profile(name):
        raise AwsError("EntityAlreadyExists", f"Instance Profile {name} already exists.")
    result = _forward(call)
    _propagate(call, result["InstanceProfile"]["Arn"])
    return result


@handles("iam", "AddRoleToInstanceProfile")
def add_role_to_instance_profile(call: Call) -> Json:
    profile = _profile(call)
    call.require_pass_role(_role(call).arn, "ec2.amazonaws.com")
    result = _forward(call)
    _propagate(call, profile.arn)
    return result


@handles("iam", "RemoveRoleFromInstanceProfile")
def remove_role_from_instance_profile(call: Call) -> Json:
    profile, role = _profile(call), _role(call)
    if profile.role is None or profile.role.id != role.id:
        raise AwsError("NoSuchEntity", f"The role {role.name} is not in the instance profile {profile.name}.")
    return _forward(call)


@handles("iam", "TagInstanceProfile")
def tag_instance_profile(call: Call) -> Json:
    _check_tags(call, _profile(call).tags)
    return _forward(call)


@handles("iam", "ListInstanceProfileTags")
def list_instance_profile_tags(call: Call) -> Json:
    return {"Tags": tag_list(_profile(call).tags)}
