"""The resources and condition keys on which each call is authorised, after AWS's Service Authorization Reference.

Handlers ask for the permissions that depend on what a request refers to, such as the role in a launch template.
"""

from sandbox.aws.basics import Json, Tags, tag_map
from sandbox.aws.call import Call
from sandbox.aws.ec2.tags import resource_type_of, tags_of
from sandbox.aws.eks.model import AccessEntry
from sandbox.aws.eks.tags import find_tagged
from sandbox.aws.iam.policy import Context, request_tags, resource_tags
from sandbox.aws.iam.trial_launch import parameter_arn


def authorize(call: Call) -> None:
    {"eks": _eks, "autoscaling": _autoscaling, "ec2": _ec2, "iam": _iam, "ssm": _ssm, "sts": _sts}[call.service](call)


def _require(call: Call, resource: str, tags: Tags | None = None, context: Context | None = None) -> None:
    call.require(
        f"{call.service}:{call.action}", resource, {**resource_tags(call.service, tags or {}), **(context or {})}
    )


def _eks(call: Call) -> None:
    params, region = call.params, call.region
    context = request_tags(params.get("tags", {}))
    if "tagKeys" in params:
        context["aws:TagKeys"] = params["tagKeys"]
    if arn := params.get("resourceArn"):
        tagged = find_tagged(region, arn)
        if isinstance(tagged, AccessEntry):
            context["eks:accessEntryType"] = tagged.type
        return _require(call, arn, tagged.tags if tagged else None, context)
    name = params.get("clusterName") or params.get("name")
    if name is None:
        return _require(call, "*")
    cluster = region.clusters.get(name)
    arn, tags = region.arn("eks", f"cluster/{name}"), cluster.tags if cluster else {}
    if principal := params.get("principalArn"):
        context |= {"eks:principalArn": principal, "eks:clusterName": name}
    if call.action.startswith("Create"):
        if call.action == "CreateAccessEntry":
            context["eks:accessEntryType"] = params.get("type", "STANDARD")
        if params.get("tags"):
            call.require("eks:TagResource", arn, {**resource_tags("eks", tags), **context})
    elif child := params.get("nodegroupName"):
        group = cluster.nodegroups.get(child) if cluster else None
        arn, tags = (group.arn, group.tags) if group else (region.arn("eks", f"nodegroup/{name}/{child}/*"), {})
    elif child := params.get("fargateProfileName"):
        found = cluster.profiles.get(child) if cluster else None
        arn, tags = (found.arn, found.tags) if found else (region.arn("eks", f"fargateprofile/{name}/{child}/*"), {})
    elif principal and cluster and (entry := cluster.entries.get(principal)):
        arn, tags, context["eks:accessEntryType"] = entry.arn, entry.tags, entry.type
    elif principal:
        role = principal.rpartition("/")[2]
        arn, tags = region.arn("eks", f"access-entry/{name}/role/{region.account}/{role}/*"), {}
    return _require(call, arn, tags, context)


def _autoscaling(call: Call) -> None:
    params, region = call.params, call.region
    if call.action.startswith("Describe"):
        return _require(call, "*")
    tags = params.get("Tags", [])
    names = (
        {params["AutoScalingGroupName"]} if "AutoScalingGroupName" in params else {t.get("ResourceId") for t in tags}
    )
    if not names and (instance := region.instances.get(params.get("InstanceId", ""))):
        names = {instance.group_name}
    for name in names or {"*"}:
        group = region.groups.get(name)
        arn = group.arn if group else region.arn("autoscaling", f"autoScalingGroup:*:autoScalingGroupName/{name}")
        # A group that is being created counts as having the tags of the request.
        present = group.tags if group else tag_map(tags) if call.action == "CreateAutoScalingGroup" else {}
        launch = _launch_keys(call, group.template if group else {})
        _require(call, arn, present, {**request_tags(tag_map(tags)), **launch})
    return None


def _launch_keys(call: Call, present: Json) -> Context:
    """IAM-14: whether a group is given a numbered version of its template, and not `$Latest` or `$Default`."""
    if call.action not in ("CreateAutoScalingGroup", "UpdateAutoScalingGroup"):
        return {}
    if name := call.params.get("LaunchConfigurationName"):
        return {"autoscaling:LaunchConfigurationName": name}
    mixed = call.params.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    named = call.params.get("LaunchTemplate") or mixed.get("LaunchTemplateSpecification")
    if not named and call.world.behaviour["updateNamesTemplateVersion"]:
        named = present
    if not named:
        return {}
    return {"autoscaling:LaunchTemplateVersionSpecified": str(named.get("Version", "").isdecimal()).lower()}


def _ec2(call: Call) -> None:
    params, region = call.params, call.region
    if call.action.startswith("Describe"):
        return _require(call, "*")
    if call.action == "CreateLaunchTemplate":
        arn = region.arn("ec2", "launch-template/*")
        context = request_tags(tag_map([tag for s in params.get("TagSpecifications", []) for tag in s.get("Tags", [])]))
        if context:
            call.require("ec2:CreateTags", arn, {**context, "ec2:CreateAction": call.action})
        return _require(call, arn, None, context)
    ids = params.get("Resources") or params.get("InstanceIds") or []
    if "LaunchTemplate" in call.action:
        named = (t.id for t in region.templates.values() if t.name == params.get("LaunchTemplateName"))
        ids = [params.get("LaunchTemplateId") or next(named, "lt-*")]
    for resource in ids:
        arn = region.arn("ec2", f"{resource_type_of(resource)}/{resource}")
        _require(call, arn, tags_of(region, resource), request_tags(tag_map(params.get("Tags"))))
    return None if ids else _require(call, "*")


def _iam(call: Call) -> None:
    params, iam = call.params, call.region.iam
    context = request_tags(tag_map(params.get("Tags")))
    if "TagKeys" in params:
        context["aws:TagKeys"] = params["TagKeys"]
    if "PolicyArn" in params:
        context["iam:PolicyARN"] = params["PolicyArn"]
    # Without its path, what does not exist is looked for at the root.
    path, tags, kind = params.get("Path", "/"), None, ""
    if name := params.get("InstanceProfileName"):
        profile, kind = iam.profile(name), "InstanceProfile"
        arn, tags = (profile.arn, profile.tags) if profile else (iam.arn(f"instance-profile{path}{name}"), None)
    elif name := params.get("RoleName"):
        role, kind = iam.role(name), "Role"
        arn, tags = (role.arn, role.tags) if role else (iam.arn(f"role{path}{name}"), None)
        if boundary := params.get("PermissionsBoundary") or (role and role.boundary):
            context["iam:PermissionsBoundary"] = boundary
    elif name := params.get("PolicyName"):
        arn, kind = iam.arn(f"policy{path}{name}"), "Policy"
    elif service := params.get("AWSServiceName"):
        arn, context["iam:AWSServiceName"] = iam.arn(f"role/aws-service-role/{service}/*"), service
    else:
        arn = params.get("PolicyArn") or params.get("PolicySourceArn", "*")
        tags = iam.policy_tags(arn)
    if call.action.startswith("Create") and params.get("Tags"):
        call.require(f"iam:Tag{kind}", arn, {**resource_tags("iam", tags or {}), **context})
    _require(call, arn, tags, context)


def _ssm(call: Call) -> None:
    for name in call.params.get("Names") or [call.params.get("Name") or call.params.get("Path", "*")]:
        _require(call, parameter_arn(call.region, name))


def _sts(call: Call) -> None:
    if call.action != "GetCallerIdentity":
        _require(call, call.params.get("RoleArn", "*"))
