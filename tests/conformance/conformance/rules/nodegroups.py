"""Trials of EKS, each on an empty managed group of its own."""

import base64
import secrets
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from functools import partial

from conformance.aws import Json, refusal
from conformance.names import TAG
from conformance.rules.trial import REFUSED, CannotTry, Seen, Trial
from conformance.waiting import MINUTE, PROPAGATION, Failure, poll

MAX_USER_DATA = 16384
HEALTH_CHECK = 20 * MINUTE
"""How long EKS gets to notice a health issue."""
RACES = 6


def _previous_version(trial: Trial) -> str:
    major, minor = trial.version.split(".")
    return f"{major}.{int(minor) - 1}"


def _accepted(error: Exception | None) -> Seen:
    return Seen(error is None, error or "")


def creates_older_version(trial: Trial) -> Seen:
    older = _previous_version(trial)
    release = trial.image("release_version", older)
    create = partial(trial.create_nodegroup, version=older, releaseVersion=release)
    return _accepted(refusal(create, *REFUSED, about="version"))


def update_goes_back(trial: Trial) -> Seen:
    older = _previous_version(trial)
    release = trial.image("release_version", older)
    trial.create_nodegroup()
    update = partial(trial.eks.update_nodegroup_version, **trial.group, version=older, releaseVersion=release)
    return _accepted(trial.refusal_of_update(update, about="version"))


def maximum_bounds_unavailable(trial: Trial) -> Seen:
    trial.create_nodegroup(updateConfig={"maxUnavailable": 2})
    update = partial(trial.eks.update_nodegroup_config, **trial.group, scalingConfig={"maxSize": 1})
    error = trial.refusal_of_update(update, about="unavailable")
    return Seen(error is not None, error or "")


def _degrade(trial: Trial) -> None:
    """Moves the Auto Scaling group to a version of EKS's template that EKS did not make (LT-6)."""
    backing = trial.backing_group(trial.create_nodegroup())
    mixed = backing.get("MixedInstancesPolicy")
    present = mixed["LaunchTemplate"]["LaunchTemplateSpecification"] if mixed else backing["LaunchTemplate"]
    template = {"LaunchTemplateId": present["LaunchTemplateId"]}
    created = trial.ec2.create_launch_template_version(
        **template, SourceVersion=present["Version"], LaunchTemplateData={"Monitoring": {"Enabled": False}}
    )
    moved = template | {"Version": str(created["LaunchTemplateVersion"]["VersionNumber"])}
    change: Json = {"LaunchTemplate": moved}
    if mixed:
        inner = mixed["LaunchTemplate"] | {"LaunchTemplateSpecification": moved}
        change = {"MixedInstancesPolicy": {"LaunchTemplate": inner}}
    trial.scaling.update_auto_scaling_group(AutoScalingGroupName=backing["AutoScalingGroupName"], **change)
    if not poll(lambda: trial.nodegroup()["status"] == "DEGRADED", HEALTH_CHECK):
        raise CannotTry("EKS did not report a group on another template version as DEGRADED")


def degraded_takes_config(trial: Trial) -> Seen:
    _degrade(trial)
    update = partial(trial.eks.update_nodegroup_config, **trial.group, scalingConfig={"maxSize": 3})
    return _accepted(trial.refusal_of_update(update, about="health|degraded|active"))


def degraded_is_deleted(trial: Trial) -> Seen:
    _degrade(trial)
    failed = trial.delete_nodegroup()
    return Seen(failed is None, failed["health"]["issues"] if failed else "")


def config_keeps_live_size(trial: Trial) -> Seen:
    """The update must come while EKS's copy of the size lags (EKS-16), which may take several attempts."""
    group = trial.create_nodegroup()
    backing = {"AutoScalingGroupName": trial.backing_group(group)["AutoScalingGroupName"]}
    trial.scaling.suspend_processes(**backing, ScalingProcesses=["Launch"])
    for attempt in range(RACES):
        copy = group["scalingConfig"]["desiredSize"]
        live = 0 if copy else 1
        trial.scaling.set_desired_capacity(**backing, DesiredCapacity=live)
        started = trial.eks.update_nodegroup_config(**trial.group, scalingConfig={"maxSize": 3 + attempt})
        lagged = trial.nodegroup()["scalingConfig"]["desiredSize"] == copy
        group = trial.finish(started)
        after = trial.backing_group(group)["DesiredCapacity"]
        if lagged or after != live:
            trial.scaling.set_desired_capacity(**backing, DesiredCapacity=0)
            return Seen(after == live, f"the live size was {live}, EKS's copy {copy}, and the update left {after}")
    raise CannotTry(f"in {RACES} attempts, EKS's copy of the size never lagged behind the live one")


def template_beside_release(trial: Trial) -> Seen:
    template = trial.create_template()
    trial.ec2.create_launch_template_version(
        LaunchTemplateId=template, SourceVersion="1", LaunchTemplateData={"Monitoring": {"Enabled": False}}
    )
    group = trial.create_nodegroup(launchTemplate={"id": template, "version": "1"})
    alone = partial(trial.eks.update_nodegroup_version, **trial.group, launchTemplate={"id": template, "version": "2"})
    together = partial(alone, version=group["version"], releaseVersion=group["releaseVersion"])
    if error := trial.refusal_of_update(together, about=""):
        # This shows that the template was not the cause.
        trial.finish(alone())
    return _accepted(error)


def entry_outlives_group(trial: Trial) -> Seen:
    if trial.account.auth_mode == "CONFIG_MAP":
        raise CannotTry("the cluster has no access entries")
    trial.create_nodegroup()
    entry = {"clusterName": trial.account.cluster_name, "principalArn": trial.node_role}

    def is_missing() -> bool:
        return refusal(lambda: trial.eks.describe_access_entry(**entry), "ResourceNotFoundException") is not None

    if not poll(lambda: not is_missing(), PROPAGATION):
        raise Failure("EKS made no access entry for the group's role")
    if failed := trial.delete_nodegroup():
        raise Failure(f"the group was not deleted: {failed['health']['issues']}")
    return Seen(not poll(is_missing, MINUTE))


def token_repeats_result(trial: Trial) -> Seen:
    trial.create_nodegroup()
    update = partial(
        trial.eks.update_nodegroup_config,
        **trial.group,
        labels={"addOrUpdateLabels": {TAG: trial.name}},
        clientRequestToken=secrets.token_hex(20),
    )
    first, again = update(), {}
    trial.finish(first)
    if error := refusal(lambda: again.update(update()), *REFUSED):
        return Seen(False, error)
    return Seen(again["update"]["id"] == first["update"]["id"])


def tags_name_the_group(trial: Trial) -> Seen:
    tags = {tag["Key"]: tag["Value"] for tag in trial.backing_group(trial.create_nodegroup())["Tags"]}
    wanted = {"eks:cluster-name": trial.account.cluster_name, "eks:nodegroup-name": trial.name}
    return Seen(wanted.items() <= tags.items())


def merged_user_data_counts(trial: Trial) -> Seen:
    def user_data(padding: int) -> bytes:
        script = MIMEText("#!/bin/sh\n" + "#\n" * (padding // 2), "x-shellscript")
        return MIMEMultipart(boundary="part", _subparts=[script]).as_bytes()

    template = trial.create_template(UserData=base64.b64encode(user_data(MAX_USER_DATA - len(user_data(0)))).decode())
    request = partial(trial.request_nodegroup, launchTemplate={"id": template, "version": "1"})
    if error := refusal(request, *REFUSED, about="user ?data"):
        return Seen(True, error)
    group = trial.idle_nodegroup()
    issues = str(group["health"]["issues"])
    if group["status"] != "ACTIVE" and "userdata" not in issues.lower().replace(" ", ""):
        raise Failure(f"the group is {group['status']} for another cause: {issues}")
    return Seen(group["status"] != "ACTIVE", issues)
