"""What a group does by itself: launch, scale in, replace, rebalance. It runs only when something has changed."""

import time
from collections.abc import Callable

from sandbox.aws.asg import choices
from sandbox.aws.asg.model import LAUNCHING, STANDBY, TERMINATING, Group, Member, finish
from sandbox.aws.basics import AwsError, Json
from sandbox.aws.clock import Task, until
from sandbox.aws.ec2 import instances
from sandbox.aws.ec2.model import Instance
from sandbox.aws.world import Region

_REACTION = 0.05
_TO_MATCH_DESIRED = "an instance was {} in response to a difference between desired and actual capacity"


def wake(region: Region, group: Group) -> None:
    if not group.is_awake:
        group.is_awake = True
        region.world.clock.later(_REACTION, lambda: _settle(region, group))


def resize(region: Region, group: Group, low: int, high: int, desired: int, by: str | None = None) -> None:
    """Here and below, `by` is the user whose call asks for it. Without one, AWS acts by itself."""
    group.min, group.max, group.desired, group.resized_by = low, high, desired, by
    if group.on_resize:
        group.on_resize()
    wake(region, group)


def _record_ending(region: Region, instance: Instance, cause: str, by: str | None) -> None:
    """The first cause counts, since a later one finds the instance on its way out."""
    region.world.endings.setdefault(instance.id, {"by": by, "cause": cause, "time": time.time()})


def lose(region: Region, instance: Instance, by: str | None = None) -> None:
    """Ends an instance behind its group's back."""
    _record_ending(region, instance, "an instance was terminated through EC2", by)
    instances.terminate(region, instance)
    if group := region.groups.get(instance.group_name):
        region.world.clock.later(region.world.timings.health_check, lambda: wake(region, group))


def delete(region: Region, group: Group, by: str | None = None) -> None:
    """ASG-20: everything is terminated, and lifecycle actions are discarded."""

    def task() -> Task:
        yield from until(lambda: not group.members)
        yield region.world.timings.group_delete
        del region.groups[group.name]

    if not group.deleting:
        group.deleting, group.min, group.max, group.desired = True, 0, 0, 0
        for member in (*group.staying, *group.on_standby):
            remove(region, group, member, "an instance was taken out of service because its group was deleted", by)
        region.world.clock.spawn(task())


def remove(region: Region, group: Group, member: Member, cause: str, by: str | None = None) -> Json:
    _record_ending(region, member.instance, cause, by)
    member.state = "Terminating"
    activity = group.record(f"Terminating EC2 instance: {member.instance.id}", cause)
    region.world.clock.spawn(_leave(region, group, member, activity))
    wake(region, group)
    return activity


def _settle(region: Region, group: Group) -> None:
    group.is_awake = False
    if group.deleting:
        return
    _replace_unhealthy(region, group)
    while group.capacity < group.desired and _launch(region, group, group.zones):
        pass
    while not group.is_swapping and "Terminate" not in group.suspended:
        spare = [member for member in group.staying if member.weight <= group.capacity - group.desired]
        if (member := choices.victim(group, spare)) is None:
            break
        remove(region, group, member, _TO_MATCH_DESIRED.format("taken out of service"), group.resized_by)
    if _swap_wanted(group):
        region.world.clock.spawn(_swap(region, group), region.world.timings.rebalance)


def _replace_unhealthy(region: Region, group: Group) -> None:
    for member in group.staying:
        if not member.instance.is_alive and "HealthCheck" not in group.suspended:
            member.healthy = False
        if not member.healthy and not {"ReplaceUnhealthy", "Terminate"} & group.suspended:
            remove(region, group, member, "an instance was taken out of service in response to a health check")


def _launch(region: Region, group: Group, zones: list[str]) -> Member | None:
    if "Launch" in group.suspended or time.monotonic() < group.retry_at:
        return None
    cause = _TO_MATCH_DESIRED.format("started")
    try:
        instance, weight = _launch_anywhere(region, group, zones)
    except AwsError as error:
        group.launch_error = f"{error.message.rstrip('.')}. Launching EC2 instance failed."
        group.record(f"Launching a new EC2 instance.  Status Reason: {group.launch_error}", cause, group.launch_error)
        group.failing_since = group.failing_since or time.monotonic()
        if time.monotonic() - group.failing_since > region.world.timings.launch_suspension:
            group.suspended.add("Launch")  # ASG-14
        group.retry_at = time.monotonic() + region.world.timings.launch_retry
        region.world.clock.later(region.world.timings.launch_retry, lambda: wake(region, group))
        return None
    group.launch_error = group.failing_since = None
    member = group.members[instance.id] = Member(instance, weight, group.settings["NewInstancesProtectedFromScaleIn"])
    activity = group.record(f"Launching a new EC2 instance: {instance.id}", cause)
    region.world.clock.spawn(_enter(region, group, member, activity), region.world.timings.instance_boot)
    return member


def _launch_anywhere(region: Region, group: Group, zones: list[str]) -> tuple[Instance, int]:
    failure = AwsError("InsufficientInstanceCapacity", "No instance type meets the requirements.")
    offers = list(choices.offers(region, group))
    if not offers:
        raise failure
    market = choices.next_market(group, offers[0])
    tags = {key: value for key, value in group.tags.items() if key not in group.unpropagated}
    subnets = [subnet for subnet in group.subnets if subnet["AvailabilityZone"] in zones]
    ties = region.zone_ties.of(group.name)

    def preference(subnet: Json) -> tuple[int, float]:
        return choices.zone_size(group, subnet["AvailabilityZone"]), ties.rank(subnet["AvailabilityZone"])

    for known in sorted(subnets, key=preference):
        subnet = region.network.subnet(known["SubnetId"])
        if subnet is None:
            failure = AwsError("InvalidSubnetID.NotFound", f"The subnet ID '{known['SubnetId']}' does not exist")
            continue
        for offer in choices.in_order_of_choice(group, offers, market):
            try:
                kind = offer.instance_type
                instance = instances.launch(
                    region, offer.template, offer.version, kind, subnet, market, group.name, tags
                )
            except AwsError as error:
                failure = error
            else:
                ties.launches += 1
                return instance, offer.weight
    raise failure


def hook_deadline(region: Region, hook: Json) -> float:
    return time.monotonic() + float(hook["HeartbeatTimeout"]) * region.world.timings.hook_second


def _await_hooks(region: Region, group: Group, member: Member, transition: str, state: str) -> Task:
    hooks = {name: hook for name, hook in group.hooks.items() if hook["LifecycleTransition"] == transition}

    def is_over() -> bool:
        for name, deadline in list(member.awaited_hooks.items()):
            if name not in group.hooks or time.monotonic() >= deadline:
                del member.awaited_hooks[name]
                member.abandoned |= name not in group.hooks or hooks.get(name, {}).get("DefaultResult") == "ABANDON"
        return not member.awaited_hooks or member.abandoned or group.deleting

    if hooks:
        member.state, member.abandoned = state, False
        member.awaited_hooks = {name: hook_deadline(region, hook) for name, hook in hooks.items()}
        yield from until(lambda: member.state != state or is_over())


def _enter(region: Region, group: Group, member: Member, activity: Json) -> Task:
    yield from until(lambda: member.instance.state != "pending")
    if not member.is_leaving:
        yield from _await_hooks(region, group, member, LAUNCHING, "Pending:Wait")
    if member.abandoned and not member.is_leaving:
        remove(region, group, member, "an instance was taken out of service because a lifecycle action was abandoned")
    if member.is_leaving:
        finish(activity, "Cancelled", "The instance was terminated before it was in service.")
        return
    member.state = "InService"
    finish(activity)
    wake(region, group)


def _leave(region: Region, group: Group, member: Member, activity: Json) -> Task:
    yield from _await_hooks(region, group, member, TERMINATING, "Terminating:Wait")
    retention = group.settings.get("InstanceLifecyclePolicy", {}).get("RetentionTriggers", {})
    if member.abandoned and retention.get("TerminateHookAbandon") == "retain":
        member.state = "Terminating:Retained"
        yield from until(lambda: member.state != "Terminating:Retained" or group.deleting)
    if group.drain and not group.deleting:
        member.state = "Terminating:Wait"
        yield from group.drain(member.instance)
    if member.state == "Terminating:Wait":
        member.state = "Terminating:Proceed"
    instances.terminate(region, member.instance)
    yield from until(lambda: member.instance.state == "terminated")
    del group.members[member.instance.id]
    finish(activity)
    wake(region, group)


def _swap_wanted(group: Group) -> tuple[list[str], Callable[[Member], bool]] | None:
    """The zones to launch in and the instances to give up, if a group at rest would replace one, undrained."""
    at_rest = group.capacity >= group.desired and all(m.state in ("InService", STANDBY) for m in group.members.values())
    if not at_rest or group.is_swapping or group.deleting or {"Launch", "Terminate"} & group.suspended:
        return None
    movable = [member for member in group.staying if not member.protected]
    excess = choices.on_demand_excess(group, group.capacity) if group.redistribute else 0
    market = "on-demand" if excess > 0 else "spot"
    if any(member.instance.market == market and member.weight <= abs(excess) for member in movable):  # ASG-6
        return group.zones, lambda member: member.instance.market == market
    group.redistribute = False
    if "AZRebalance" in group.suspended:
        return None
    sizes = {zone: choices.zone_size(group, zone) for zone in group.zones}
    fewest = min(sizes.values())
    crowded = {m.instance.zone for m in movable if sizes.get(m.instance.zone, fewest + 2) > fewest + 1}
    if crowded:  # ASG-13
        return [zone for zone in sizes if sizes[zone] == fewest], lambda member: member.instance.zone in crowded
    return None


def _swap(region: Region, group: Group) -> Task:
    wanted = _swap_wanted(group)
    if wanted is None:
        return
    zones, is_unwanted = wanted
    old = choices.victim(group, [member for member in group.staying if is_unwanted(member)])
    error_before = group.launch_error
    if old is None or (new := _launch(region, group, zones)) is None:
        group.launch_error = error_before
        return
    group.is_swapping = True
    yield from until(lambda: not new.state.startswith("Pending"))
    group.is_swapping = False
    if not new.is_leaving and not old.is_leaving:
        remove(region, group, old, "an instance was taken out of service to rebalance the group")
    wake(region, group)
