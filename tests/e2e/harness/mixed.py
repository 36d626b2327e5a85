"""A mixed workload: everything that a drain can harm, on one group."""

import contextlib

from harness import apps
from harness.group import Group
from harness.history import history
from harness.kube import ApiError, Object
from harness.ledger import mentions
from harness.scene import Scene
from harness.shapes import ZONE, taint

STARTUP_TAINT = taint("example.com/agent-starting", "true", "NoExecute")
DRAIN = {"loadBalancerDelay": "5s", "restartSingletons": True}
"""The sandbox's load balancer takes two seconds to drop a node."""


def mixed_group(scene: Scene, kind: str, name: str = "group", /, **spec: object) -> Group:
    """A group whose nodes wait for the agent of `Mixed`. Does not wait."""
    rollout = spec.pop("rollout", {})
    assert isinstance(rollout, dict)
    return scene.group(kind, name, startupTaints=[STARTUP_TAINT], rollout={"drain": DRAIN, **rollout}, **spec)


class Mixed:
    """For a `mixed_group`. Making it waits until all of it runs."""

    def __init__(self, scene: Scene, group: Group, zones: int = 3) -> None:
        """It has disks in so many zones. With fewer than three, it fits one node and EKS can roll it."""
        self._scene, self.group = scene, group
        apps.agent(scene, group, 0, lifts_taint=STARTUP_TAINT["key"], start_seconds=1)
        group.wait_ready()
        self.web = scene.workload(group, 3, name="web", wait=False)
        self.singleton = scene.workload(group, 1, 0, name="singleton", wait=False)
        self.store = apps.store(scene, group, zones)
        if zones == 3:
            self.database = apps.database(scene, group, 3, apps.one_to_each(ZONE, "db"), storageClassName="gp3")
        else:
            self.database = apps.database(scene, group, 2, apps.side_by_side("db"))
        self.job = apps.job(scene, group)
        apps.load_balancer(self.web)
        for app in (self.web, self.singleton, self.store, self.database, self.job):
            app.started()
        group.until("the database's status", lambda: self.database.status("Database"))
        apps.wait_for_traffic(scene, group)
        history.listen(self._finish_job_once_awaited)
        scene.defer(lambda: history.stop_listening(self._finish_job_once_awaited))

    def assert_unharmed(self, singleton_may_stop: bool = False) -> None:
        """A change that adds no node does not wait for a singleton."""
        apps.finish(self.job)
        self.group.until("the Job to end", lambda: self.job.status("Job").keys() & {"succeeded", "failed"})
        assert "failed" not in self.job.status("Job")

        for app in (self.web, self.singleton, self.store, self.database):
            app.wait_ready()
        for app in (self.web, self.store, self.database):
            assert app.least_ready_pods >= app.replicas - 1, f"{app.name} fell to {app.least_ready_pods} pods"
        assert self.singleton.least_ready_pods == 1 or singleton_may_stop
        assert self.database.status("Database")["failovers"] == 0
        assert apps.traffic(self._scene).items() >= {"lost": 0, "refused": 0}.items()

    def _finish_job_once_awaited(self, item: Object) -> None:
        """The Job lasts until drover says that it waits for it, so it is running however late its node's turn comes."""
        if mentions(item.get("status"), {f"{self.job.namespace}/{self.job.name}-"}):
            # A test may have stopped the cluster's API server.
            with contextlib.suppress(ApiError):
                apps.finish(self.job)
