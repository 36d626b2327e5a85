"""What today's code changes in place when it takes a group over. CHANGELOG.md lists each of these."""

import re
from typing import Any

from harness import Object
from harness.changes import DRAIN_HOOK

NEW_TAGS = ("k8s.io/cluster-autoscaler/node-template/resources/ephemeral-storage", "drover.dev/tag-keys")
"""A hint for the autoscaler, and the list of keys that takes it in."""
OPTION_KEYS = "drover.dev/option-keys"
GROUP_LABEL, OBJECT_ANNOTATION = "drover.dev/group", "drover.dev/object"
"""With these a self-managed Node names its object."""

_TEMPLATE_CALLS = ("CreateLaunchTemplateVersion", "ModifyLaunchTemplate", "DeleteLaunchTemplateVersions")
_LAUNCH_SETTINGS = {"LaunchTemplate", "MixedInstancesPolicy"}
_VERSION_NUMBERS = re.compile(
    r"( versions| tag aws:ec2launchtemplate:version|/sourceLaunchTemplateVersion|^status launchTemplate)$"
)


def is_fix(call: Object, gets_template: bool) -> bool:
    """A self-managed group, or one that is rolling, gets a template version with no tags in instance metadata."""
    action, params = call["action"], call["params"]
    if action in ("PutLifecycleHook", "CompleteLifecycleAction"):
        return bool(params["LifecycleHookName"] == DRAIN_HOOK)
    if action == "CreateOrUpdateTags":
        return all(tag["Key"] in (*NEW_TAGS, OPTION_KEYS) for tag in params["Tags"])
    moves_template = action == "UpdateAutoScalingGroup" and not _LAUNCH_SETTINGS.isdisjoint(params)
    return gets_template and (moves_template or action in _TEMPLATE_CALLS)


def new_tags(kind: str, tags: Object) -> tuple[str, ...]:
    """An adopted Auto Scaling group also records which labels and taints of its user data the spec names."""
    return (*NEW_TAGS, OPTION_KEYS) if kind == "SelfManagedNodeGroup" and "drover.dev/adopted" in tags else NEW_TAGS


def may_differ(fact: str) -> bool:
    """Whether a fix alters this fact of an end state."""
    is_new_tag = fact.startswith("autoScalingGroups ") and fact.endswith(NEW_TAGS)
    return is_new_tag or fact == f"node label {GROUP_LABEL}" or _VERSION_NUMBERS.search(fact) is not None


def without_additions(fact: str, value: Any) -> Any:
    """A fact of an end state, less what a fix adds to it."""
    if fact.endswith(" hooks"):
        return [name for name in value if name != DRAIN_HOOK]
    return [pair for pair in value if pair[0] != OBJECT_ANNOTATION] if fact == "node annotations" else value
