"""The states in which a release hands groups over. A scenario brings its groups to one, and keeps them there."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from harness import GROUP_KINDS, NODE_KINDS, Group, Object, Scene, condition, sandbox, size, taint, wait_for
from harness.changes import done, marked, new_ami
from harness.group import PIN
from harness.outsider import Outsider, imported
from harness.waiting import PATIENCE
from harness.workload import serves
from upgrade.state import phases, revisions

MANAGED, SELF_MANAGED, FARGATE = GROUP_KINDS
LONG = 3 * PATIENCE
APPROVE = "drover.dev/approve"
MANUAL = {"approval": "Manual"}
REPLACE = {"strategy": "Replace"}
GOOD_IMAGE, BROKEN_IMAGE = "ami-0000000000000600d", "ami-00000000000000bad"
CREATE = {MANAGED: "CreateNodegroup", SELF_MANAGED: "CreateAutoScalingGroup", FARGATE: "CreateFargateProfile"}
DELETE = {MANAGED: "DeleteNodegroup", SELF_MANAGED: "DeleteAutoScalingGroup", FARGATE: "DeleteFargateProfile"}
UNTAG = {MANAGED: "UntagResource", SELF_MANAGED: "DeleteTags", FARGATE: "UntagResource"}


@dataclass
class Paused:
    groups: list[Group]
    is_there: Callable[[], object]
    """Whether the groups are in the state that the scenario is named for."""
    resume: Callable[[], object] | None = None
    """Removes what keeps them there. Groups at rest have none."""
    ends: str = "Ready"
    """The reason with which they end, or `Gone`."""

    def finish(self) -> None:
        if self.resume:
            self.resume()
        for group in self.groups:
            if self.ends == "Gone":
                group.wait_gone(LONG)
            elif self.ends == "Ready":
                group.wait_ready(LONG)
            else:
                group.wait_reason(self.ends, timeout=LONG)


Scenario = Callable[[Scene], Paused]


def register_images() -> None:
    """An image's id is hashed, so both runs of a scenario must use the same."""
    new_ami(imageId=GOOD_IMAGE)
    new_ami(imageId=BROKEN_IMAGE, broken=True)


def _ready(scene: Scene, kind: str, name: str = "group", **spec: object) -> Group:
    group = scene.group(kind, name, **spec)
    group.wait_ready(LONG)
    return group


def _disruptive_edit(group: Group) -> Object:
    return {"subnetIDs": group.cluster.subnets()[:2]} if group.kind == FARGATE else {"diskSize": 30}


def _says(group: Group, reason: str) -> bool:
    return any(each["reason"] == reason for each in group.status.get("conditions", []))


def _held_plan(group: Group) -> str:
    group.wait_reason("AwaitingApproval", timeout=LONG)
    return str(group.status["plan"]["id"])


def _refuse(scene: Scene, action: str, match: str = "") -> str:
    """AWS refuses the call until the fault is cleared."""
    return scene.fault(action, code="AccessDenied", count=-1, match=match or scene.id)


def _at_refusal(scene: Scene, group: Group, fault: str, *expected: str, ends: str = "Ready") -> Paused:
    return Paused(
        [group],
        lambda: scene.fault_hits(fault) and phases(group) == [*expected],
        partial(scene.clear_fault, fault),
        ends,
    )


def _block_drains(scene: Scene, group: Group, pods: int = 1) -> Callable[[], None]:
    """Runs pods whose budget spares none, and returns what lifts the budget."""
    return partial(scene.workload(group, pods, pods).set_budget, 0)


def _at_drain(group: Group, unblock: Callable[[], None], *expected: str, ends: str = "Ready") -> Paused:
    return Paused([group], lambda: _says(group, "DrainBlocked") and phases(group) == [*expected], unblock, ends)


def _at_rest(*groups: Group) -> Paused:
    return Paused([*groups], lambda: all(condition(each.get(), "UpToDate").get("status") == "True" for each in groups))


def rest(kind: str, scene: Scene) -> Paused:
    group = _ready(scene, kind)
    scene.workload(group, 1, 0)
    return _at_rest(group)


def rest_with_many_settings(kind: str, scene: Scene) -> Paused:
    spec: Object = {"tags": {"team": "web"}, "subnetIDs": scene.cluster.subnets()[:2]}
    if kind != FARGATE:
        spec |= {
            "instanceTypes": ["m6i.large", "m6a.large"],
            "capacityType": "SPOT",
            "diskSize": 40,
            "labels": {"tier": "front"},
            "taints": [taint("dedicated", "web"), taint("only", "web", "NoExecute")],
            "bootstrap": {"preUserData": "echo hello\n"},
            "autoUpdate": "AMI",
        }
    group = _ready(scene, kind, **spec)
    scene.workload(group, 1, 0)
    return _at_rest(group)


def rest_after_adoption(kind: str, scene: Scene) -> Paused:
    outsider = Outsider(scene)
    name = outsider.fargate("old") if kind == FARGATE else outsider.running(kind)
    group = scene.apply(imported(scene)[0][name])
    group.wait_ready(LONG)
    return _at_rest(group)


def awaiting_approval(kind: str, scene: Scene) -> Paused:
    """The id that the release gave is approved only after the handover."""
    group = _ready(scene, kind, rollout=MANUAL)
    group.patch(**_disruptive_edit(group))
    return Paused(
        [group], partial(_says, group, "AwaitingApproval"), partial(group.annotate, APPROVE, _held_plan(group))
    )


def _approved(groups: list[Group], reason: str, resume: Callable[[], object]) -> Paused:
    for group in groups:
        group.patch(**_disruptive_edit(group))
    for group in groups:
        group.annotate(APPROVE, _held_plan(group))
    return Paused(groups, lambda: all(_says(group, reason) for group in groups), resume)


def _one_of_each_kind(scene: Scene) -> list[Group]:
    groups = [scene.group(kind, kind.lower(), rollout=MANUAL) for kind in GROUP_KINDS]
    for group in groups:
        group.wait_ready(LONG)
    return groups


def approved_outside_a_window(scene: Scene) -> Paused:
    closed = {"schedule": f"0 {(datetime.now(UTC) + timedelta(hours=12)).hour} * * *", "duration": "1h"}
    cluster = scene.borrow_cluster(disruption={"windows": [closed], "maxGroups": 3})
    return _approved(_one_of_each_kind(scene), "AwaitingWindow", partial(cluster.patch, disruption={"windows": None}))


def approved_behind_another_group(scene: Scene) -> Paused:
    """The other group's rollout tag, which the release wrote, fills `maxGroups`. This cluster has only aws-auth."""
    cluster = scene.borrow_cluster("CONFIG_MAP")
    first = scene.group(SELF_MANAGED, "first")
    groups = _one_of_each_kind(scene)
    first.wait_ready(LONG)
    unblock = _block_drains(scene, first)
    first.patch(diskSize=30)
    first.wait_reason("DrainBlocked", timeout=LONG)

    def resume() -> None:
        cluster.patch(disruption={"maxGroups": 4})
        unblock()

    paused = _approved(groups, "AwaitingBudget", resume)
    return Paused([first, *groups], paused.is_there, resume)


def _failing(scene: Scene, kind: str, strategy: str) -> Group:
    """A change to an image that never joins. It fails once `_time_out` is called."""
    group = _ready(scene, kind, amiID=GOOD_IMAGE, rollout={"strategy": strategy})
    scene.workload(group, 1, 0)
    group.patch(amiID=BROKEN_IMAGE)
    group.until("the new instance", lambda: len(group.instances()) == 2, LONG)
    return group


def _time_out(group: Group) -> None:
    group.patch(rollout={"readyTimeout": "1s"})


def _rolled_back(group: Group) -> Paused:
    return Paused([group], lambda: _says(group, "RolledBack") and not phases(group), ends="RolledBack")


def rolled_back(kind: str, strategy: str, scene: Scene) -> Paused:
    group = _failing(scene, kind, strategy)
    _time_out(group)
    return _rolled_back(group)


def rolled_back_profile(scene: Scene) -> Paused:
    """The successor's role is not let into the cluster, so Fargate starts no pod on it."""
    cluster = scene.borrow_cluster("API", nodeAuth="None")
    role = Outsider(scene).role("pods", "eks-fargate-pods", ["AmazonEKSFargatePodExecutionRolePolicy"])["Arn"]
    profile = _ready(scene, FARGATE)
    app = scene.workload(profile, 2, 2)
    profile.patch(iam={"roleARN": role})
    profile.wait_reason("DrainBlocked", timeout=LONG)
    cluster.aws("eks").delete_access_entry(clusterName=cluster.eks_name, principalArn=role)
    profile.patch(rollout={"readyTimeout": "3s"})
    app.set_budget(0)
    profile.wait_reason("RolledBack", timeout=LONG)
    app.wait_ready()
    return _rolled_back(profile)


def evict_start(kind: str, scene: Scene) -> Paused:
    group = _ready(scene, kind)
    unblock = _block_drains(scene, group)
    group.patch(taints=[taint("only", "others", "NoExecute")])
    return _at_drain(group, unblock, "Evict/Start")


def managed_roll_start(scene: Scene) -> Paused:
    group = _ready(scene, MANAGED)
    fault = _refuse(scene, "CreateLaunchTemplateVersion", group.status["launchTemplate"]["id"])
    group.patch(diskSize=30)
    return _at_refusal(scene, group, fault, "Roll/Start")


def managed_roll_not_taken(scene: Scene) -> Paused:
    group = _ready(scene, MANAGED)
    fault = _refuse(scene, "UpdateNodegroupVersion")
    group.patch(diskSize=30)
    return _at_refusal(scene, group, fault, "Roll/Sent")


def managed_roll_under_way(scene: Scene) -> Paused:
    group = _ready(scene, MANAGED, subnetIDs=scene.cluster.subnets()[:1])
    unblock = _block_drains(scene, group)
    group.patch(diskSize=30)

    def eks_is_draining() -> object:
        return phases(group) == ["Roll/Sent"] and marked(group) and done(group, "UpdateNodegroupVersion")

    return Paused([group], eks_is_draining, unblock)


def awaiting_capacity(kind: str, strategy: str, scarce: str, scene: Scene) -> Paused:
    """`scarce` is an instance type that no other scenario uses."""
    group = _ready(scene, kind, rollout={"strategy": strategy})
    scene.workload(group, 1, 0)
    set_capacity = partial(sandbox, "POST", "/capacity", instanceType=scarce)
    set_capacity(available=False)
    group.patch(instanceTypes=[scarce])

    def has_asked() -> bool:
        if strategy == "Replace":
            return phases(group) == ["Replace/Start", "Replace/Successor"]
        return phases(group) == ["Roll/Start"] and group.auto_scaling_group()["DesiredCapacity"] == 2

    return Paused([group], has_asked, partial(set_capacity, available=True))


def self_managed_roll_proven(scene: Scene) -> Paused:
    group = _ready(scene, SELF_MANAGED, scaling=size(2))
    unblock = _block_drains(scene, group, pods=2)
    group.patch(diskSize=30)
    return _at_drain(group, unblock, "Roll/Proven")


def self_managed_roll_back(scene: Scene) -> Paused:
    group = _failing(scene, SELF_MANAGED, "Rolling")
    fault = _refuse(scene, "UpdateAutoScalingGroup")
    _time_out(group)
    return _at_refusal(scene, group, fault, "Roll/Back", ends="RolledBack")


def _replaceable(scene: Scene, kind: str) -> Group:
    return _ready(scene, kind) if kind == FARGATE else _ready(scene, kind, rollout=REPLACE)


def replace_start(kind: str, scene: Scene) -> Paused:
    group = _replaceable(scene, kind)
    fault = _refuse(scene, CREATE[kind])
    group.patch(**_disruptive_edit(group))
    return _at_refusal(scene, group, fault, "Replace/Start")


def replace_proven(kind: str, scene: Scene) -> Paused:
    group = _replaceable(scene, kind)
    unblock = _block_drains(scene, group)
    group.patch(**_disruptive_edit(group))
    return _at_drain(group, unblock, "Replace/Proven", "Replace/Successor")


def replace_back(kind: str, scene: Scene) -> Paused:
    """Nodes go back after a failure, and a profile after a revert."""
    if kind != FARGATE:
        group = _failing(scene, kind, "Replace")
        fault = _refuse(scene, DELETE[kind])
        _time_out(group)
        return _at_refusal(scene, group, fault, "Replace/Back", "Replace/Successor", ends="RolledBack")
    proven = replace_proven(kind, scene)
    wait_for("the drain", proven.is_there, LONG)
    [profile] = proven.groups
    fault = _refuse(scene, DELETE[kind])
    profile.patch(subnetIDs=None)
    return _at_refusal(scene, profile, fault, "Replace/Back", "Replace/Successor")


def replace_successor(kind: str, scene: Scene) -> Paused:
    group = _replaceable(scene, kind)
    fault = _refuse(scene, UNTAG[kind])
    group.patch(**_disruptive_edit(group))
    paused = _at_refusal(scene, group, fault, "Replace/Successor")
    return Paused([group], lambda: paused.is_there() and len(revisions(group)) == 1, paused.resume)


def shrink(kind: str, scene: Scene) -> Paused:
    """Like a deletion, it has no rollout tag, and needs its approval until it ends."""
    group = _ready(scene, kind, scaling=size(2), rollout=MANUAL)
    unblock = _block_drains(scene, group, pods=2)
    group.patch(scaling=size(1))
    group.annotate(APPROVE, _held_plan(group))
    return _at_drain(group, unblock)


def deletion(kind: str, scene: Scene) -> Paused:
    """The pod has no Deployment, whose next pod would land on a Fargate profile again and end with it."""
    group = _ready(scene, kind, rollout=MANUAL)
    kube, namespace, labels = scene.cluster.kube, scene.target_namespace(), {PIN: group.name}
    metadata = {"name": "app", "namespace": namespace}
    spec = {"containers": [{"name": "app", "image": "app"}], "nodeSelector": {} if kind == FARGATE else labels}
    evictable = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    kube.apply({"kind": "Pod", "metadata": {**metadata, "labels": labels, "annotations": evictable}, "spec": spec})
    budget = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    kube.apply({"kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget})
    group.until("its pod", lambda: all(map(serves, kube.items("Pod", namespace))))
    group.delete(wait=False)
    group.annotate(APPROVE, _held_plan(group))
    return _at_drain(group, partial(kube.delete, "PodDisruptionBudget", "app", namespace), ends="Gone")


def _for(kinds: tuple[str, ...], name: str, scenario: Callable[[str, Scene], Paused]) -> dict[str, Scenario]:
    return {f"{kind} {name}": partial(scenario, kind) for kind in kinds}


AT_REST: dict[str, Scenario] = {
    **_for(GROUP_KINDS, "at rest", rest),
    **_for(GROUP_KINDS, "at rest with many settings", rest_with_many_settings),
    **_for(GROUP_KINDS, "at rest after adoption", rest_after_adoption),
    f"{MANAGED} rolled back from a replacement": partial(rolled_back, MANAGED, "Replace"),
    f"{SELF_MANAGED} rolled back from a replacement": partial(rolled_back, SELF_MANAGED, "Replace"),
    f"{SELF_MANAGED} rolled back from a roll": partial(rolled_back, SELF_MANAGED, "Rolling"),
    f"{FARGATE} rolled back from a replacement": rolled_back_profile,
}
AT_A_GATE: dict[str, Scenario] = {
    **_for(GROUP_KINDS, "awaiting approval", awaiting_approval),
    "each kind approved outside a window": approved_outside_a_window,
    "each kind approved behind another group": approved_behind_another_group,
}
IN_FLIGHT: dict[str, Scenario] = {
    **_for(NODE_KINDS, "Evict Start", evict_start),
    f"{MANAGED} Roll Start": managed_roll_start,
    f"{MANAGED} Roll Sent but not taken": managed_roll_not_taken,
    f"{MANAGED} Roll Sent": managed_roll_under_way,
    f"{SELF_MANAGED} Roll Start": partial(awaiting_capacity, SELF_MANAGED, "Rolling", "r5.large"),
    f"{SELF_MANAGED} Roll Proven": self_managed_roll_proven,
    f"{SELF_MANAGED} Roll Back": self_managed_roll_back,
    f"{MANAGED} Replace Start": partial(awaiting_capacity, MANAGED, "Replace", "r5a.large"),
    f"{SELF_MANAGED} Replace Start": partial(awaiting_capacity, SELF_MANAGED, "Replace", "r5d.large"),
    **_for((SELF_MANAGED, FARGATE), "Replace Start with no successor", replace_start),
    **_for(GROUP_KINDS, "Replace Proven", replace_proven),
    **_for(GROUP_KINDS, "Replace Back", replace_back),
    **_for(GROUP_KINDS, "Replace Successor", replace_successor),
    **_for(NODE_KINDS, "shrinking", shrink),
    **_for(GROUP_KINDS, "being deleted", deletion),
}
SCENARIOS = AT_REST | AT_A_GATE | IN_FLIGHT
