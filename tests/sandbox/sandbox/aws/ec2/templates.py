"""Launch templates (LT-7, LT-16 to LT-21). What a version holds is only fully checked when it launches."""

import base64
import copy
import re

from sandbox.aws.basics import AwsError, Json, tag_list
from sandbox.aws.call import Call, handles
from sandbox.aws.ec2.filters import select
from sandbox.aws.ec2.images import IMAGE_ID
from sandbox.aws.ec2.launching import MAX_USER_DATA, find_template
from sandbox.aws.ec2.model import Template, Version
from sandbox.aws.ec2.tags import check_tags

MAX_VERSIONS_A_CALL = 200
_TAGGED_AT_LAUNCH = {"instance", "volume", "network-interface", "spot-instances-request", "elastic-gpu"}


def _template(call: Call) -> Template:
    return find_template(call.region, call.params.get("LaunchTemplateId"), call.params.get("LaunchTemplateName"))


def _describe(template: Template) -> Json:
    return {
        "LaunchTemplateId": template.id,
        "LaunchTemplateName": template.name,
        "CreateTime": template.created,
        "CreatedBy": template.created_by,
        "DefaultVersionNumber": template.default,
        "LatestVersionNumber": max(template.versions),
        "Tags": tag_list(template.tags) or None,
    }


def _describe_version(template: Template, version: Version) -> Json:
    return {
        "LaunchTemplateId": template.id,
        "LaunchTemplateName": template.name,
        "VersionNumber": version.number,
        "VersionDescription": version.description,
        "CreateTime": version.created,
        "CreatedBy": version.created_by,
        "DefaultVersion": version.number == template.default,
        "LaunchTemplateData": version.data,
    }


def _checked_data(call: Call) -> Json:
    data: Json = copy.deepcopy(call.params["LaunchTemplateData"])
    if len(call.params.get("ClientToken", "")) > 128:
        raise AwsError("InvalidParameterValue", "The client token may have at most 128 characters.")
    try:
        user_data = base64.b64decode(data.get("UserData", ""), validate=True)
    except ValueError as error:
        raise AwsError("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.") from error
    if len(user_data) > MAX_USER_DATA:
        raise AwsError("InvalidUserData.Malformed", f"User data is limited to {MAX_USER_DATA} bytes")
    image = data.get("ImageId")
    if image is not None and not IMAGE_ID.fullmatch(image) and not image.startswith("resolve:ssm:"):
        raise AwsError("InvalidAMIID.Malformed", f"The image ID '{image}' is not valid.")
    if not 1 <= data.get("MetadataOptions", {}).get("HttpPutResponseHopLimit", 1) <= 64:
        raise AwsError("InvalidParameterValue", "HttpPutResponseHopLimit must be between 1 and 64.")
    kinds = [specification.get("ResourceType") for specification in data.get("TagSpecifications", [])]
    if len(set(kinds)) < len(kinds) or not set(kinds) <= _TAGGED_AT_LAUNCH:
        raise AwsError("InvalidParameterValue", f"The tag specifications' resource types are not valid: {kinds}")
    for specification in data.get("TagSpecifications", []):
        if not check_tags(specification.get("Tags", [])):
            raise AwsError("InvalidParameterValue", "Tag specification must have at least one tag")
    return data


@handles("ec2", "CreateLaunchTemplate")
def create_launch_template(call: Call) -> Json:
    def create() -> Json:
        region, name, data = call.region, call.params["LaunchTemplateName"], _checked_data(call)
        if not re.fullmatch(r"[a-zA-Z0-9().\-/_]{3,128}", name):
            raise AwsError(
                "InvalidLaunchTemplateName.MalformedException",
                "A launch template name must be between 3 and 128 characters, and may contain letters, numbers, "
                "and the following characters: - ( ) . / _.",
            )
        specifications = call.params.get("TagSpecifications", [])
        if any(specification.get("ResourceType") != "launch-template" for specification in specifications):
            raise AwsError(
                "InvalidParameterValue", "Only 'launch-template' is a valid resource type for this operation."
            )
        tags = check_tags([tag for specification in specifications for tag in specification.get("Tags", [])])
        if any(template.name == name for template in region.templates.values()):
            raise AwsError("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
        if len(region.templates) >= region.quota("launchTemplates"):
            raise AwsError("LaunchTemplateLimitExceeded", "You have reached the limit of launch templates.")
        template = Template(name, call.identity.caller_arn(region.partition), tags)
        template.add(data, call.params.get("VersionDescription"), template.created_by)
        region.templates[template.id] = template
        return {"LaunchTemplate": _describe(template)}

    return call.once(call.params.get("ClientToken"), "IdempotentParameterMismatch", create)


@handles("ec2", "CreateLaunchTemplateVersion")
def create_launch_template_version(call: Call) -> Json:
    def create() -> Json:
        template, data = _template(call), _checked_data(call)
        if "SourceVersion" in call.params:
            data = template.version(call.params["SourceVersion"]).data | data
        if len(template.versions) >= call.region.quota("launchTemplateVersions"):
            raise AwsError("VersionLimitExceeded", "You have reached the limit of versions of this launch template.")
        caller = call.identity.caller_arn(call.region.partition)
        version = template.add(data, call.params.get("VersionDescription"), caller)
        return {"LaunchTemplateVersion": _describe_version(template, version)}

    return call.once(call.params.get("ClientToken"), "IdempotentParameterMismatch", create)


@handles("ec2", "ModifyLaunchTemplate")
def modify_launch_template(call: Call) -> Json:
    template = _template(call)
    template.default = template.version(call.params.get("DefaultVersion")).number
    return {"LaunchTemplate": _describe(template)}


@handles("ec2", "DeleteLaunchTemplate")
def delete_launch_template(call: Call) -> Json:
    return {"LaunchTemplate": _describe(call.region.templates.pop(_template(call).id))}


@handles("ec2", "DeleteLaunchTemplateVersions")
def delete_launch_template_versions(call: Call) -> Json:
    template, names = _template(call), call.params["Versions"]
    if len(names) > MAX_VERSIONS_A_CALL or not all(name.isdecimal() for name in names):
        raise AwsError("InvalidParameterValue", f"Versions must be at most {MAX_VERSIONS_A_CALL} version numbers.")
    deleted, failed = [], []
    for number in map(int, names):
        item: Json = {"LaunchTemplateId": template.id, "LaunchTemplateName": template.name, "VersionNumber": number}
        if number == template.default:
            error = {"Code": "unexpectedError", "Message": "The default version cannot be deleted."}
        elif template.versions.pop(number, None) is None:
            error = {"Code": "launchTemplateVersionDoesNotExist", "Message": "The version does not exist."}
        else:
            deleted.append(item)
            continue
        failed.append(item | {"ResponseError": error})
    return {"SuccessfullyDeletedLaunchTemplateVersions": deleted, "UnsuccessfullyDeletedLaunchTemplateVersions": failed}


@handles("ec2", "DescribeLaunchTemplates")
def describe_launch_templates(call: Call) -> Json:
    region, params = call.region, call.params
    named = [find_template(region, item, None) for item in params.get("LaunchTemplateIds", [])]
    named += [find_template(region, None, name) for name in params.get("LaunchTemplateNames", [])]
    templates = select(
        named or region.templates.values(), params, {"launch-template-name": lambda t: t.name}, lambda t: t.tags
    )
    return {"LaunchTemplates": [_describe(template) for template in templates]}


@handles("ec2", "DescribeLaunchTemplateVersions")
def describe_launch_template_versions(call: Call) -> Json:
    params, names = call.params, call.params.get("Versions", [])
    if not 1 <= params.get("MaxResults", 1) <= MAX_VERSIONS_A_CALL:
        raise AwsError("InvalidParameterValue", f"MaxResults must be between 1 and {MAX_VERSIONS_A_CALL}.")
    of_all = not {"LaunchTemplateId", "LaunchTemplateName"} & params.keys() and names
    templates = (
        call.region.templates.values() if of_all and set(names) <= {"$Latest", "$Default"} else [_template(call)]
    )
    low, high = int(params.get("MinVersion", 0)), float(params.get("MaxVersion", "inf"))
    versions = [
        _describe_version(template, template.versions[number])
        for template in templates
        for number in sorted({template.version(name).number for name in names} or template.versions, reverse=True)
        if low <= number <= high
    ]
    chosen = select(
        versions,
        params,
        {
            "is-default-version": lambda version: version["DefaultVersion"],
            "image-id": lambda version: version["LaunchTemplateData"].get("ImageId"),
            "instance-type": lambda version: version["LaunchTemplateData"].get("InstanceType"),
            "iam-instance-profile": lambda v: v["LaunchTemplateData"].get("IamInstanceProfile", {}).get("Arn"),
        },
    )
    return {"LaunchTemplateVersions": chosen}
