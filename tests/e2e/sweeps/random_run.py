"""One seed's random mix of edits, kills, AWS faults and Spot interruptions, in a cluster of its own."""

import contextlib
import random
import threading
import time

from harness import NODE_KINDS, Group, Object, Scene, operator, sandbox, size, tags_of, wait_for
from harness.changes import marked, new_ami, running, sizes
from sweeps.faults import FAULTS

ROUNDS = 2
STEPS_IN_A_ROUND = 10
MOST_SECONDS_BETWEEN_STEPS = 7
SECONDS_TO_SETTLE = 300
"""A kill can cut off an eviction, which then counts against its budget for two minutes."""
SECONDS_TO_LAUNCH = 45

EDITS = {"machines": 4, "sizes": 3, "bad image": 3, "typo": 2, "mode": 2, "revert": 4}
ANY_TIME = EDITS | {"kill": 1, "fault": 3, "interruption": 2}
IN_MID_CHANGE = {"typo": 3, "mode": 3, "machines": 2, "sizes": 1, "kill": 1}
"""The weights of the steps to choose from."""

FAULT_NAMES = ("internal error", "access denied", "hang", "lost reply")
FAULTY_ACTIONS = ("*", "Describe*", "Create*", "Update*", "Delete*", "*Tag*")
_restarting = threading.Lock()


class RandomRun:
    """The seed decides every step and pause. What drover has done by then differs from run to run."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.journal: list[str] = []
        self._chance = random.Random(seed)
        self._images, self._broken_image = [new_ami(), new_ami()], new_ami(broken=True)
        self._faults: list[str] = []
        self._specs: dict[Group, list[Object]] = {}
        """Each group's valid specs so far, the newest last."""

    def play(self) -> None:
        scene = Scene(restores_sandbox=False)
        with scene:
            scene.new_cluster({}, disruption={"maxGroups": self._chance.choice([1, 2])})
            groups = [self._create(scene, kind) for kind in NODE_KINDS]
            for group in groups:
                group.wait_ready(SECONDS_TO_SETTLE)
            apps = [scene.workload(group, 2, 1, name=group.kind.lower()) for group in groups]
            for group in groups:
                group.patch(rollout={"readyTimeout": "10s"})

            for _ in range(ROUNDS):
                self._play_round(scene, groups)

            for group in groups:
                self._edit(group, **self._specs[group][-1], mode="Manage", subnetIDs=None, rollout=None)
            for group, app in zip(groups, apps, strict=True):
                self._assert_settles(group)
                app.wait_ready()
            self._note("settled")

    def _play_round(self, scene: Scene, groups: list[Group]) -> None:
        """It ends with a broken image and two more steps for each group, which must recover with its spec as it is."""
        for _ in range(STEPS_IN_A_ROUND):
            self._disturb(scene, self._chance.choice(groups), ANY_TIME)
            self._pause()
        for group in groups:
            self._edit(group, amiID=self._broken_image, mode="Manage", subnetIDs=None)
            self._await_broken_instance(group)
            self._disturb(scene, group, IN_MID_CHANGE)
            self._pause()
            self._disturb(scene, group, ANY_TIME)

        self._note("the faults end")
        while self._faults:
            scene.clear_fault(self._faults.pop())
        for group in groups:
            self._assert_recovers(group)

    def _await_broken_instance(self, group: Group) -> None:
        """A fault or another group's change may keep it from coming, and then the run goes on without it."""
        with contextlib.suppress(AssertionError):
            wait_for("the broken image", lambda: self._broken_image in running(group, "image"), SECONDS_TO_LAUNCH)

    def _pause(self) -> None:
        time.sleep(self._chance.uniform(0, MOST_SECONDS_BETWEEN_STEPS))

    def _create(self, scene: Scene, kind: str) -> Group:
        spec: Object = {
            "amiID": self._images[0],
            "instanceTypes": ["m5.large"],
            "capacityType": "SPOT",
            "scaling": size(2),
        }
        group = scene.group(kind, kind.lower(), **spec)
        self._specs[group] = [spec]
        return group

    def _disturb(self, scene: Scene, group: Group, weights: dict[str, int]) -> None:
        chance, specs = self._chance, self._specs[group]
        match chance.choices(list(weights), list(weights.values()))[0]:
            case "machines":
                choices: list[Object] = [
                    {"amiID": chance.choice(self._images)},
                    {"instanceTypes": [chance.choice(["m5.large", "c5.large"])]},
                    {"capacityType": chance.choice(["SPOT", "ON_DEMAND"])},
                ]
                self._edit_validly(group, chance.choice(choices))
            case "sizes":
                least, desired, most = sorted(chance.randint(1, 3) for _ in range(3))
                self._edit_validly(group, {"scaling": size(desired, least, most)})
            case "bad image":
                self._edit(group, amiID=self._broken_image)
            case "typo":
                self._edit(group, subnetIDs=["subnet-0123456789abcdef0"])
            case "mode":
                self._edit(group, mode=chance.choice(["Observe", "Observe", "Manage"]))
            case "revert":
                specs.append(chance.choice(specs[-2:]))
                self._edit(group, **specs[-1], mode="Manage", subnetIDs=None)
            case "kill":
                self._note("kill the operator")
                with _restarting:
                    operator.start()
            case "fault":
                name, action, count = chance.choice(FAULT_NAMES), chance.choice(FAULTY_ACTIONS), chance.randint(1, 10)
                self._note(f"{name} for {count} calls of {action}")
                self._faults.append(scene.fault(action, count=count, **FAULTS[name]))
            case "interruption":
                position, instances = chance.random(), sorted(group.instance_ids())
                if instances:
                    instance = instances[int(position * len(instances))]
                    self._note(f"{group.kind}: interrupt {instance}")
                    sandbox("POST", f"/instances/{instance}/interrupt")

    def _edit_validly(self, group: Group, edit: Object) -> None:
        self._specs[group].append(self._specs[group][-1] | edit)
        self._edit(group, **edit)

    def _edit(self, group: Group, **spec: object) -> None:
        self._note(f"{group.kind}: {spec}".replace(self._broken_image, "the broken image"))
        group.patch(**spec)

    def _note(self, step: str) -> None:
        self.journal.append(f"{time.strftime('%H:%M:%S', time.gmtime())} {step}")

    def _assert_recovers(self, group: Group) -> None:
        def works() -> bool:
            return {each["ready"] for each in group.instances()} == {True} and not any(
                node["spec"].get("unschedulable") for node in group.nodes()
            )

        group.until("only Ready instances, and no cordon", works, SECONDS_TO_SETTLE)

    def _assert_settles(self, group: Group) -> None:
        spec = self._specs[group][-1]
        scaling = spec["scaling"]
        machine = (spec["amiID"], *spec["instanceTypes"], "spot" if spec["capacityType"] == "SPOT" else "on-demand")

        group.wait_ready(SECONDS_TO_SETTLE)

        assert "drover.dev/rollout" not in tags_of(group.describe()), group.explain()
        assert sizes(group.auto_scaling_group()) == [scaling[key] for key in ("min", "desired", "max")], group.explain()
        group.wait_nodes(scaling["desired"])
        for key, wanted in zip(("image", "type", "market"), machine, strict=True):
            assert set(running(group, key)) == {wanted}, group.explain()
        assert group.template_data()["ImageId"] == spec["amiID"], group.explain()
        group.until("no node to be cordoned or marked", lambda: not marked(group))
