"""Trials of what IAM is asked. Each makes the same call under policies that differ in one condition."""

from collections.abc import Callable
from functools import partial

from conformance.aws import DENIED, Json, once_propagated, refusal
from conformance.rules.trial import CannotTry, Seen, Trial
from conformance.waiting import PROPAGATION, poll

STEADY = 20.0
"""A denial counts once it has lasted this many seconds, since a new policy does not reach every server at once."""
_VERSION_KEY = "autoscaling:LaunchTemplateVersionSpecified"


def _allow(action: str | list[str], resource: str = "*", **condition: Json) -> Json:
    return {"Effect": "Allow", "Action": action, "Resource": resource} | ({"Condition": condition} if condition else {})


def _is_denied(call: Callable[[], object]) -> bool:
    return not poll(lambda: refusal(call, *DENIED) is None, STEADY)


def _on_own_group(trial: Trial, action: str) -> list[Json]:
    """All that the action needs, but for the trial launch."""
    group = f"arn:{trial.account.partition}:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/{trial.name}"
    return [
        _allow([action, "autoscaling:CreateOrUpdateTags"], group),
        _allow("ec2:CreateTags", StringEquals={"ec2:CreateAction": "RunInstances"}),
        _allow("iam:CreateServiceLinkedRole", StringEquals={"iam:AWSServiceName": "autoscaling.amazonaws.com"}),
    ]


def trial_launch_names_template(trial: Trial) -> Seen:
    template = trial.create_launchable_template()
    basics = _on_own_group(trial, "autoscaling:CreateAutoScalingGroup")
    arn = f"arn:{trial.account.partition}:ec2:*:*:launch-template/{template}"
    launches = {
        "none": [],
        "template": [_allow("ec2:RunInstances", ArnLike={"ec2:LaunchTemplate": arn})],
        "any": [_allow("ec2:RunInstances")],
    }

    def creation(name: str) -> Callable[[], None]:
        caller = trial.caller(name, "autoscaling", *basics, *launches[name])
        return partial(trial.create_scaling_group, template, caller=caller)

    if not _is_denied(creation("none")):
        return Seen("no launch is tried")
    if not _is_denied(creation("template")):
        return Seen(True)
    once_propagated("a creation with every launch allowed", creation("any"), *DENIED)
    return Seen(False)


def update_names_template_version(trial: Trial) -> Seen:
    template = trial.create_launchable_template()
    trial.create_scaling_group(template, "$Latest")
    action = "autoscaling:UpdateAutoScalingGroup"
    numbered_only = _allow(action, Bool={_VERSION_KEY: "false"}) | {"Effect": "Deny"}
    statements = [*_on_own_group(trial, action), _allow("ec2:RunInstances"), numbered_only]
    scaling = trial.caller("caller", "autoscaling", *statements)["autoscaling"]
    update = partial(scaling.update_auto_scaling_group, AutoScalingGroupName=trial.name)

    def naming(version: str) -> Callable[[], object]:
        return partial(update, LaunchTemplate={"LaunchTemplateId": template, "Version": version})

    if not _is_denied(naming("$Latest")):
        raise CannotTry(f"a policy that denies on {_VERSION_KEY} did not stop an update that names $Latest")
    is_denied = _is_denied(partial(update, MaxSize=0))
    once_propagated("an update that names a numbered version", naming("1"), *DENIED)
    return Seen(is_denied)


def access_entry_passes_role_to(trial: Trial) -> Seen:
    if trial.account.auth_mode == "CONFIG_MAP":
        raise CannotTry("the cluster has no access entries")
    role, key = trial.node_role, "iam:PassedToService"
    passes = {
        "no iam:PassRole is needed": [],
        "eks.amazonaws.com": [_allow("iam:PassRole", role, StringEquals={key: "eks.amazonaws.com"})],
        "ec2.amazonaws.com": [_allow("iam:PassRole", role, StringEquals={key: "ec2.amazonaws.com"})],
        "none": [_allow("iam:PassRole", role, Null={key: "true"})],
    }
    basics = [
        _allow("eks:CreateAccessEntry", trial.account.cluster["arn"], StringEquals={"eks:principalArn": role}),
        _allow("iam:GetRole", role),
    ]
    callers = {
        reading: trial.caller(str(number), "eks", *basics, *statements)["eks"]
        for number, (reading, statements) in enumerate(passes.items())
    }
    entry = {"clusterName": trial.account.cluster_name, "principalArn": role, "type": "EC2_LINUX"}
    errors = []

    def first_allowed() -> str | None:
        for reading, eks in callers.items():
            error = refusal(partial(eks.create_access_entry, **entry), *DENIED, "InvalidParameterException")
            if error is None:
                return reading
            errors.append(error)
        return None

    if reading := poll(first_allowed, PROPAGATION):
        return Seen(reading)
    raise errors[-1]


def role_tag_keys_ignore_case(trial: Trial) -> Seen:
    tags = [{"Key": "case", "Value": "lower"}, {"Key": "CASE", "Value": "upper"}]
    name, iam = trial.node_role.rpartition("/")[2], trial.account.aws["iam"]
    if error := refusal(lambda: iam.tag_role(RoleName=name, Tags=tags), "InvalidInput", about="duplicate"):
        return Seen(True, error)
    keys = [tag["Key"].lower() for tag in iam.get_role(RoleName=name)["Role"]["Tags"]]
    return Seen(keys.count("case") == 1)
