"""How EKS replaces a managed group's nodes (EKS-3, EKS-9, EKS-21)."""

from sandbox.aws.asg import engine
from sandbox.aws.asg.model import Member
from sandbox.aws.basics import Json
from sandbox.aws.clock import Task, until
from sandbox.aws.ec2.instances import edit_node, is_ready
from sandbox.aws.eks import backing
from sandbox.aws.eks.lifecycle import why_not_up
from sandbox.aws.eks.model import Cluster, Nodegroup, Release, issue
from sandbox.aws.world import Region
from sandbox.ports import NodeEdit, Removal

_EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
_CAUSE = "an instance was taken out of service by an update of its node group"


class Roll:
    """Each phase returns the issue that ended the update, or None."""

    def __init__(self, region: Region, cluster: Cluster, nodegroup: Nodegroup, release: Release, force: bool) -> None:
        if nodegroup.group is None:
            raise ValueError("an active node group has an Auto Scaling group")
        self._region, self._cluster, self._nodegroup, self._release = region, cluster, nodegroup, release
        self._group, self._timings = nodegroup.group, region.world.timings
        self._removal = Removal.DELETE if force else Removal.EVICT
        self._extra_desired = self._extra_max = 0

    def run(self) -> Task:
        nodegroup, group = self._nodegroup, self._group
        version_before, was_suspended = nodegroup.template_version, "AZRebalance" in group.suspended
        size_before = group.desired
        backing.write_template(self._region, self._cluster, nodegroup, self._release)
        nodegroup.is_rolling = True
        group.suspended.add("AZRebalance")
        failure = (yield from self._surge()) or (yield from self._replace())
        if failure:
            self._give_up(version_before)
        else:
            nodegroup.release = self._release
        # EKS-21: the sizes stay raised if the autoscaler is scaling up.
        if failure or group.desired - self._extra_desired <= size_before:
            self._grow(-self._extra_desired)
            most = max(group.max - self._extra_max, group.desired)
            engine.resize(self._region, group, group.min, most, group.desired)
        patience = self._timings.drain + self._timings.node_join
        yield from until(lambda: len(group.members) - len(group.on_standby) <= group.desired, patience)
        if not was_suspended:
            group.suspended.discard("AZRebalance")
        nodegroup.is_rolling = False
        backing.read_sizes(nodegroup)
        engine.wake(self._region, group)
        return failure

    def _is_new(self, member: Member) -> bool:
        return member.instance.version.number == self._nodegroup.template_version

    def _old(self) -> list[Member]:
        return [member for member in self._group.staying if not self._is_new(member)]

    def _new(self) -> list[Member]:
        return [member for member in self._group.staying if self._is_new(member)]

    def _unavailable(self) -> int:
        config = self._nodegroup.update_config
        share = (self._group.desired - self._extra_desired) * config.get("maxUnavailablePercentage", 0) // 100
        return int(min(100, max(1, config.get("maxUnavailable", share))))

    def _grow(self, amount: int) -> None:
        group, extra_max = self._group, max(amount, 0)
        self._extra_desired += amount
        self._extra_max += extra_max
        engine.resize(self._region, group, group.min, group.max + extra_max, max(group.min, group.desired + amount))

    def _await_new_nodes(self) -> Task:
        def are_ready() -> bool:
            ready = all(is_ready(self._region, member.instance) for member in self._new())
            return ready and self._group.capacity >= self._group.desired

        if (yield from until(are_ready, self._timings.node_join)):
            return None
        cause = why_not_up(self._region, self._group)
        message = (
            f"Couldn't proceed with upgrade process as new nodes are not joining node group {self._nodegroup.name}"
        )
        return issue("NodeCreationFailure", f"{message}. {cause['message']}", cause["resourceIds"])

    def _surge(self) -> Task:
        if not self._old() or self._nodegroup.update_config.get("updateStrategy") == "MINIMAL":
            return None
        zones = len(self._group.zones)
        self._grow(max(self._unavailable(), zones))
        while not (failure := (yield from self._await_new_nodes())):
            bare = {m.instance.zone for m in self._old()} - {m.instance.zone for m in self._new()}
            if not bare or self._extra_desired >= 2 * zones:
                break
            self._grow(1)
        return failure

    def _replace(self) -> Task:
        for member in self._old():
            edit_node(self._region, member.instance, NodeEdit({_EXCLUDED: "true"}, unschedulable=True))
        # Instance ids are random, and so is this order.
        while batch := sorted(self._old(), key=lambda member: member.instance.id)[: self._unavailable()]:
            if failure := (yield from self._drain(batch)):
                return failure
            yield from self._pause_after_drain(batch)
            for member in (member for member in batch if not member.is_leaving):
                if len(self._old()) <= self._extra_desired:
                    self._grow(-1)
                engine.remove(self._region, self._group, member, _CAUSE)
            if failure := (yield from self._await_new_nodes()):
                return failure
        return None

    def _drain(self, batch: list[Member]) -> Task:
        def occupied() -> list[str]:
            running = [member.instance.id for member in batch if member.instance.state == "running"]
            return [name for name in running if self._region.world.kubernetes.drain(name, self._removal)]

        if (yield from until(lambda: not occupied(), self._timings.drain)) or self._removal is Removal.DELETE:
            return None
        return self._eviction_failure([member.instance.dns_name for member in batch])

    def _pause_after_drain(self, batch: list[Member]) -> Task:
        """EKS waits a minute whatever the node has. That is cut short here once no volume is left to unmount."""
        state = self._region.world.kubernetes.node_state
        yield self._timings.eks_step / 2
        yield from until(
            lambda: not any(state(m.instance.id).has_volumes_in_use for m in batch), self._timings.after_drain
        )

    def _eviction_failure(self, nodes: list[str]) -> Json:
        message = f"Reached max retries while trying to evict pods from nodes in node group {self._nodegroup.name}"
        return issue("PodEvictionFailure", message, nodes)

    def _give_up(self, version_before: int) -> None:
        """New nodes that took the place of old ones stay. The surge, and what never joined, goes."""
        for member in self._old():
            edit_node(self._region, member.instance, NodeEdit(remove_labels=[_EXCLUDED], unschedulable=False))
        surplus = self._group.capacity - (self._group.desired - self._extra_desired)
        newest_first = self._new()[::-1]
        worst_first = sorted(newest_first, key=lambda member: is_ready(self._region, member.instance))
        for number, member in enumerate(worst_first):
            if number < surplus or not is_ready(self._region, member.instance):
                engine.remove(self._region, self._group, member, _CAUSE)
        backing.use_version(self._nodegroup, version_before)
