"""One test's own corner of the shared sandbox."""

import contextlib
import functools
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from types import TracebackType

import yaml

from harness import control, teardown
from harness.cluster import ROOMY, Cluster, demo, fresh, spare
from harness.control import sandbox
from harness.group import PIN, Group
from harness.history import history
from harness.invariants import CHECKS, Evidence
from harness.kube import GROUP_KINDS, ApiError, Object, management
from harness.ledger import Inventory, Ledger, aws_calls, kube_requests, mentions
from harness.operator_process import operator
from harness.resource import Resource
from harness.waiting import PATIENCE
from harness.workload import Workload


@functools.cache
def _usual_timings() -> Object:
    found: Object = sandbox("GET", "/timings")
    return found


def restore_sandbox() -> None:
    """Undoes what an exclusive test did to everyone's sandbox."""
    for path in ("/faults", "/holds", "/rate-limit", "/operator/policy"):
        sandbox("DELETE", path)
    sandbox("POST", "/second/kill")
    sandbox("POST", "/timings", **_usual_timings())
    for route, kube in (("/management", management()), (demo().route, demo().kube)):
        if not kube.answers("/version"):
            sandbox("POST", f"{route}/apiserver/start")
    sandbox("POST", f"{demo().route}/operator-access")
    operator.restore()


class Scene:
    """Leaving it as a context deletes its objects and checks the invariants."""

    def __init__(self, restores_sandbox: bool = True, scene_id: str = "", deletion_timeout: float = PATIENCE) -> None:
        """With the id of a scene that has ended, everything gets the same name in AWS again."""
        _usual_timings()
        history.start()
        self._ledger = Ledger(scene_id)
        self.id = self.namespace = self._ledger.id
        history.forget(self.namespace)
        self.cluster = demo()
        """Where new groups go."""
        self._clusters = [self.cluster]
        self._used_since: dict[str, float] = {}
        """By EKS name. While a scene waits for a spare cluster, what happens there is another test's."""
        self._groups: dict[str, Group] = {}
        self._namespaces: list[tuple[Cluster, str]] = []
        self._workloads: list[Workload] = []
        self._waived: set[str] = set()
        self._restores_sandbox, self._deletion_timeout = restores_sandbox, deletion_timeout
        self._undo, self._loans = contextlib.ExitStack(), contextlib.ExitStack()
        self.cluster.apply(**ROOMY)
        management().apply({"kind": "Namespace", "metadata": {"name": self.namespace}})

    def name(self, stem: str) -> str:
        """A name that no other test uses. What a test makes in AWS needs one, to be checked and cleaned up."""
        return stem if self.id in stem else f"{stem}-{self.id}"

    def waive(self, *invariants: str) -> None:
        assert set(invariants) <= CHECKS.keys(), f"the invariants are {', '.join(CHECKS)}"
        self._waived.update(invariants)

    def defer(self, undo: Callable[[], object]) -> None:
        """Runs it when the test ends, before the objects are deleted."""
        self._undo.callback(undo)

    def borrow_cluster(self, auth_mode: str = "API_AND_CONFIG_MAP", **spec: object) -> Cluster:
        """An empty EKS cluster for this test alone, with a TargetCluster of this spec. New groups go there."""
        return self._use(self._loans.enter_context(spare(self._next_cluster_name(), auth_mode)), spec)

    def new_cluster(self, options: Object, **spec: object) -> Cluster:
        """Likewise, but made with the options of `POST /clusters` and deleted afterwards. It costs several seconds."""
        return self._use(self._loans.enter_context(fresh(self._next_cluster_name(), options)), spec)

    def manifest(self, kind: str, name: str, **spec: object) -> Object:
        metadata = {"name": self.name(name), "namespace": self.namespace}
        spec = {"cluster": self.cluster.name, **spec}
        return {"apiVersion": "eks.drover.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}

    def apply(self, manifest: Object) -> Group:
        """Applies a group as given, in the scene's namespace unless it names one. Does not wait."""
        # What exists before drover hears of the object is foreign.
        self._ledger.inventory()
        item = management().apply({**manifest, "metadata": {"namespace": self.namespace, **manifest["metadata"]}})
        return self._handle(item)

    def group(self, kind: str, name: str = "group", **spec: object) -> Group:
        """Applies a group that workloads can keep to: by a node label, or by the scene's namespace on Fargate."""
        manifest = self.manifest(kind, name, **spec)
        if kind == "FargateProfile":
            selector = {"namespace": self.namespace, "labels": {PIN: self.name(name)}}
            manifest["spec"].setdefault("selectors", [selector])
        else:
            manifest["spec"]["labels"] = {PIN: self.name(name), **manifest["spec"].get("labels", {})}
        return self.apply(manifest)

    def apply_files(self, path: Path) -> dict[str, Group]:
        """The groups of a file or folder, by their names there, under unique names and in the scene's cluster."""
        files = sorted(path.glob("*.yaml")) if path.is_dir() else [path]
        found = [each for file in files for each in yaml.safe_load_all(file.read_text()) if each]
        return {
            each["metadata"]["name"]: self.apply(
                self.manifest(each["kind"], each["metadata"]["name"], **{**each["spec"], "cluster": self.cluster.name})
            )
            for each in found
            if each["kind"] in GROUP_KINDS
        }

    def target_namespace(self, stem: str = "", cluster: Cluster | None = None) -> str:
        """Makes a namespace in the EKS cluster, by default the scene's own. Its workloads go when the test ends."""
        cluster, name = cluster or self.cluster, self.name(stem or self.id)
        if (cluster, name) not in self._namespaces:
            cluster.kube.apply({"kind": "Namespace", "metadata": {"name": name}})
            self._namespaces.append((cluster, name))
        return name

    def track(self, group: Group, name: str, replicas: int, namespace: str = "") -> Workload:
        """Follows the pods with the label `app: NAME`, which the caller then makes."""
        workload = Workload(group, name, self.target_namespace(namespace, group.cluster), replicas)
        self._workloads.append(workload)
        return workload

    def workload(
        self,
        group: Group,
        replicas: int = 3,
        min_available: int | None = None,
        *,
        name: str = "app",
        namespace: str = "",
        labels: Object | None = None,
        annotations: Object | None = None,
        pod_spec: Object | None = None,
        wait: bool = True,
    ) -> Workload:
        """Runs pods on the group, tolerating its present taints. By default the budget spares one."""
        workload = self.track(group, name, replicas, namespace)
        workload.set_budget(replicas - 1 if min_available is None else min_available)
        template = workload.template(labels, annotations, pod_spec)
        workload.apply("Deployment", replicas=replicas, selector=workload.selector, template=template)
        return workload.started() if wait else workload

    def delete_workloads(self) -> None:
        while self._namespaces:
            cluster, namespace = self._namespaces.pop()
            # Deleting the namespace itself would cost a request for every kind.
            with contextlib.suppress(ApiError):
                for kind in teardown.WORKLOAD_KINDS:
                    cluster.kube.delete(kind, namespace=namespace)

    def break_zone_ties(self, seed: int) -> None:
        """Where the scene's groups could launch into any of several zones, the seed now decides."""
        sandbox("POST", "/zone-ties", seed=seed, match=self.id)

    def behave(self, **switches: object) -> None:
        """Sets switches of `POST /behaviour` for the scene's own cluster, until the test ends."""
        cluster = self.cluster.eks_name
        sandbox("POST", "/behaviour", cluster=cluster, **switches)
        self.defer(lambda: sandbox("POST", "/behaviour", cluster=cluster, **dict.fromkeys(switches)))

    def fail(self, operation: str, code: str) -> None:
        """EKS accepts the operation on the scene's groups, and then fails it once."""
        sandbox("POST", "/failures", operation=operation, match=self.id, code=code, count=1)
        self.defer(lambda: sandbox("POST", "/failures", operation=operation, match=self.id, count=0))

    def fault(self, action: str, mode: str = "error", **fields: object) -> str:
        """Adds a fault for the calls that hold the scene's id, or `match`, until the test ends. Returns its id."""
        fields = {"match": self.id, **fields}
        assert fields["match"] or control.alone, "a fault for every call needs a test marked exclusive"
        fault: str = sandbox("POST", "/faults", action=action, mode=mode, **fields)["id"]
        self.defer(lambda: self.clear_fault(fault))
        return fault

    def fault_hits(self, fault: str) -> int:
        return int(sandbox("GET", "/faults", id=fault)[0]["hits"])

    def clear_fault(self, fault: str) -> None:
        sandbox("DELETE", "/faults", id=fault)

    def inventory(self) -> Inventory:
        """What AWS holds with the scene's id in a name or a tag. Kinds with nothing are left out."""
        return self._ledger.inventory()

    def writes(self, since: float = 0) -> list[Object]:
        """The operator's AWS writes for this scene, failed ones too. `since` is a `time.time()`."""
        needles, calls = self._ledger.all_needles(), aws_calls(max(since, self._ledger.began))
        return [call for call in calls if call["write"] and mentions(call["params"], needles)]

    def kube_writes(self, since: float = 0) -> list[Object]:
        """The operator's writes to the scene's objects, nodes and pods, and to any cluster of its own."""
        ledger, own = self._ledger, {each.eks_name for each in self._clusters[1:]}
        needles, requests = ledger.all_needles(), kube_requests(max(since, ledger.began))
        # Nodes of two clusters can have one name.
        nodes = {(event["cluster"], event["node"]) for event in ledger.node_events(ledger.instances())}

        def is_own(write: Object) -> bool:
            return (
                (write["cluster"], write["name"]) in nodes if write["resource"] == "nodes" else mentions(write, needles)
            )

        return [each for each in requests if each["write"] and (each["cluster"] in own or is_own(each))]

    def evictions(self, since: float = 0) -> list[Object]:
        """The operator's requests to evict the scene's pods. One that was granted has the `code` 201."""
        return [each for each in self.kube_writes(since) if each["resource"] == "pods/eviction"]

    def disrupted_pods(self) -> dict[str, str]:
        """The pods that the scene's budgets count as evicted though they have not been deleted, and since when."""
        found = (cluster.kube.items("PodDisruptionBudget", namespace) for cluster, namespace in self._namespaces)
        statuses = [budget.get("status", {}) for budgets in found for budget in budgets]
        return {pod: since for status in statuses for pod, since in status.get("disruptedPods", {}).items()}

    def __enter__(self) -> "Scene":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        __tracebackhide__ = True
        try:
            if error is None:
                evidence = self._finish()
                checks = {name: check for name, check in CHECKS.items() if name not in self._waived}
                broken = [f"{name}: {each}" for name, check in checks.items() for each in check(evidence)]
                assert not broken, "\n".join(["invariants were broken:", *dict.fromkeys(broken)])
        finally:
            self.release()

    def release(self) -> None:
        """Clears away, with no checks, whatever is left."""
        with self._loans:
            self._calm()
            teardown.abandon([*self._all_groups(), *self._clusters[1:]])
            teardown.sweep(self._ledger, self._clusters)
            self._groups, self._clusters = {}, self._clusters[:1]

    def _next_cluster_name(self) -> str:
        return self.name(f"cluster{len(self._clusters)}")

    def _use(self, cluster: Cluster, spec: Object) -> Cluster:
        self._clusters.append(cluster)
        self._used_since.setdefault(cluster.eks_name, time.time())
        cluster.apply(**spec)
        self.cluster = cluster
        return cluster

    def _handle(self, item: Object) -> Group:
        named = (each for each in self._clusters if each.name == item["spec"].get("cluster", "default"))
        metadata = item["metadata"]
        group = Group(item["kind"], metadata["name"], metadata["namespace"], next(named, self.cluster), self._ledger)
        return self._groups.setdefault(repr(group), group)

    def _requests(self) -> list[Object]:
        def is_in_time(request: Object) -> bool:
            return datetime.fromisoformat(request["time"]).timestamp() >= self._used_since.get(request["cluster"], 0)

        return list(filter(is_in_time, kube_requests(self._ledger.began)))

    def _all_groups(self) -> list[Group]:
        """Also those that were applied by other means, in a namespace with the scene's id."""
        for kind, namespace, name in history.keys():  # noqa: SIM118
            if self.id in namespace and (versions := history.of(kind, namespace, name)):
                self._handle(versions[-1].item)
        return list(self._groups.values())

    def _calm(self) -> None:
        """Ends whatever would stand in the way of a deletion."""
        self._undo.close()
        if control.alone and self._restores_sandbox:
            restore_sandbox()
        self.delete_workloads()

    def _finish(self) -> Evidence:
        def last_seen(groups: list[Group]) -> list[Object | None]:
            return [management().read(each.kind, each.name, each.namespace) for each in groups]

        stranded = [] if "scheduled" in self._waived else teardown.stranded_pods(self._workloads)
        past_budget = [pod for each in self._workloads for pod in each.past_budget]
        self._calm()
        groups, ledger = self._all_groups(), self._ledger
        before, at_end = last_seen(groups), ledger.inventory()
        settled = [
            group
            for group, old, new in zip(groups, before, last_seen(groups), strict=True)
            if old == new and teardown.is_settled(new)
        ]
        ledger.instances()
        for cluster in self._clusters[1:]:
            if cluster.exists() and cluster.get()["spec"].get("disruption", {}).get("approval") == "Manual":
                cluster.patch(disruption={"approval": "Automatic"})
        teardown.delete_objects(list[Resource](groups), self._deletion_timeout)
        teardown.delete_objects(list[Resource](self._clusters[1:]), self._deletion_timeout)
        left = [] if "leaks" in self._waived else teardown.leftovers(ledger, groups, self._clusters)
        return Evidence(
            ledger,
            groups,
            self._clusters,
            calls=aws_calls(ledger.began),
            requests=self._requests(),
            events=[each for each in control.timeline.events() if each["time"] >= ledger.began],
            instances=ledger.instances(),
            endings=control.sandbox("GET", "/endings", since=ledger.began),
            needles=ledger.all_needles(),
            at_end=at_end,
            settled=settled,
            left=left,
            traffic=sandbox("GET", "/traffic", match=self.id),
            past_budget=past_budget,
            stranded=stranded,
        )
