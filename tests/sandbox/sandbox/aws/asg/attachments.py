"""What is set on a group by calls of its own: hooks, processes, metrics and load balancers."""

from sandbox.aws.asg import engine
from sandbox.aws.asg.model import LAUNCHING, TERMINATING, Group
from sandbox.aws.asg.settings import group_of, invalid
from sandbox.aws.basics import AwsError, Json
from sandbox.aws.call import Call, handles

MAX_HOOKS = 50
MAX_SOURCES_A_CALL = 10
PROCESSES = {
    "Launch",
    "Terminate",
    "AZRebalance",
    "HealthCheck",
    "ReplaceUnhealthy",
    "InstanceRefresh",
    "AlarmNotification",
    "ScheduledActions",
    "AddToLoadBalancer",
}
METRICS = {
    *(f"Group{size}" for size in ("MinSize", "MaxSize", "DesiredCapacity")),
    *(
        f"Group{state}{unit}"
        for state in ("InService", "Pending", "Standby", "Terminating", "Total")
        for unit in ("Instances", "Capacity")
    ),
    *(f"WarmPool{state}Capacity" for state in ("Desired", "Warmed", "Pending", "Terminating", "Total")),
    "GroupAndWarmPoolDesiredCapacity",
    "GroupAndWarmPoolTotalCapacity",
}


def put_hook(call: Call, group: Group, sent: Json) -> None:
    name = sent["LifecycleHookName"]
    hook = group.hooks.get(name, {"HeartbeatTimeout": 3600, "DefaultResult": "ABANDON"}) | sent
    if hook.get("LifecycleTransition") not in (LAUNCHING, TERMINATING):
        raise invalid(f"LifecycleTransition must be {LAUNCHING} or {TERMINATING}")
    if not 30 <= hook["HeartbeatTimeout"] <= 7200 or hook["DefaultResult"] not in ("CONTINUE", "ABANDON"):
        raise invalid("HeartbeatTimeout must be between 30 and 7200, and DefaultResult CONTINUE or ABANDON")
    is_lambda = ":lambda:" in hook.get("NotificationTargetARN", "")
    if is_lambda and "RoleARN" in sent:
        raise invalid("'RoleARN' parameter should not be specified when the notification target is a Lambda function.")
    if hook.get("NotificationTargetARN") and "RoleARN" not in hook and not is_lambda:
        raise invalid("'RoleARN' parameter required when 'NotificationTargetARN' parameter is specified.")
    if "RoleARN" in sent:
        call.require_pass_role(sent["RoleARN"], "autoscaling.amazonaws.com")
    if len({*group.hooks, name}) > MAX_HOOKS:
        raise AwsError("LimitExceeded", f"You may not have more than {MAX_HOOKS} lifecycle hooks on a group")
    longest = min(48 * 3600, 100 * hook["HeartbeatTimeout"])
    group.hooks[name] = hook | {"AutoScalingGroupName": group.name, "GlobalTimeout": longest}


@handles("autoscaling", "PutLifecycleHook")
def put_lifecycle_hook(call: Call) -> None:
    put_hook(call, group_of(call), call.params)


@handles("autoscaling", "DeleteLifecycleHook")
def delete_lifecycle_hook(call: Call) -> None:
    group, name = group_of(call), call.params["LifecycleHookName"]
    if group.hooks.pop(name, None) is None:
        raise invalid(f"No Lifecycle Hook found with name '{name}' for group '{group.name}'")


@handles("autoscaling", "DescribeLifecycleHooks")
def describe_lifecycle_hooks(call: Call) -> Json:
    names = call.params.get("LifecycleHookNames")
    return {"LifecycleHooks": [hook for name, hook in group_of(call).hooks.items() if not names or name in names]}


def _chosen(call: Call, field: str, known: set[str]) -> set[str]:
    """No list means all of them."""
    chosen = set(call.params.get(field) or known)
    if unknown := chosen - known:
        raise invalid(f"{field} has values that are not valid: {sorted(unknown)}")
    return chosen


@handles("autoscaling", "SuspendProcesses")
def suspend_processes(call: Call) -> None:
    group_of(call).suspended |= _chosen(call, "ScalingProcesses", PROCESSES)


@handles("autoscaling", "ResumeProcesses")
def resume_processes(call: Call) -> None:
    group = group_of(call)
    group.suspended -= _chosen(call, "ScalingProcesses", PROCESSES)
    group.failing_since = None
    engine.wake(call.region, group)


@handles("autoscaling", "EnableMetricsCollection")
def enable_metrics_collection(call: Call) -> None:
    if call.params["Granularity"] != "1Minute":
        raise invalid("The only valid granularity is 1Minute")
    group_of(call).metrics |= _chosen(call, "Metrics", METRICS)


@handles("autoscaling", "DisableMetricsCollection")
def disable_metrics_collection(call: Call) -> None:
    group_of(call).metrics -= _chosen(call, "Metrics", METRICS)


def sources_of(group: Group, kind: str) -> list[str]:
    return [name for name, its_kind in group.traffic_sources.items() if its_kind == kind]


def _kind_of(identifier: str) -> str:
    if not identifier.startswith("arn:"):
        return "elb"
    if ":targetgroup/" not in identifier:
        raise invalid(f"Provided Target Groups may not be valid: {identifier}")
    return "vpc-lattice" if ":vpc-lattice:" in identifier else "elbv2"


def _sources(params: Json) -> dict[str, str]:
    named = [(name, "elb") for name in params.get("LoadBalancerNames", [])]
    named += [(arn, "elbv2") for arn in params.get("TargetGroupARNs", [])]
    named += [(source["Identifier"], source.get("Type")) for source in params.get("TrafficSources", [])]
    for identifier, kind in named:
        if kind not in (None, _kind_of(identifier)):
            raise invalid(f"The traffic source {identifier} is not of type {kind}")
    return {identifier: _kind_of(identifier) for identifier, _ in named}


def attach(group: Group, params: Json) -> None:
    group.traffic_sources |= _sources(params)


@handles("autoscaling", "AttachTrafficSources", "AttachLoadBalancers", "AttachLoadBalancerTargetGroups")
@handles("autoscaling", "DetachTrafficSources", "DetachLoadBalancers", "DetachLoadBalancerTargetGroups")
def change_traffic_sources(call: Call) -> None:
    group, sources = group_of(call), _sources(call.params)
    if not 1 <= len(sources) <= MAX_SOURCES_A_CALL:
        raise invalid(f"A call takes between 1 and {MAX_SOURCES_A_CALL} traffic sources")
    if call.action.startswith("Attach"):
        group.traffic_sources |= sources
    elif unknown := sources.keys() - group.traffic_sources.keys():
        raise invalid(f"Trying to remove traffic sources that are not part of the group: {sorted(unknown)}")
    else:
        group.traffic_sources = {name: kind for name, kind in group.traffic_sources.items() if name not in sources}


@handles("autoscaling", "DescribeTrafficSources", "DescribeLoadBalancers", "DescribeLoadBalancerTargetGroups")
def describe_traffic_sources(call: Call) -> Json:
    group, wanted = group_of(call), call.params.get("TrafficSourceType")
    return {
        "TrafficSources": [
            {"Identifier": name, "TrafficSource": name, "Type": kind, "State": "InService"}
            for name, kind in group.traffic_sources.items()
            if wanted in (None, kind)
        ],
        "LoadBalancers": [{"LoadBalancerName": name, "State": "InService"} for name in sources_of(group, "elb")],
        "LoadBalancerTargetGroups": [
            {"LoadBalancerTargetGroupARN": arn, "State": "InService"} for arn in sources_of(group, "elbv2")
        ],
    }
