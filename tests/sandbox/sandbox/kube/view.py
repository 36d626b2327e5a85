"""What the simulated actors of one target cluster share."""

from collections.abc import Callable

from sandbox.kube.aws_auth import AwsAuth
from sandbox.kube.client import Client, Object, key_of
from sandbox.kube.host import Host
from sandbox.kube.informer import Informer
from sandbox.kube.timeline import Timeline
from sandbox.kube.work_queue import WorkQueue
from sandbox.ports import Cluster

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
NODES = "/api/v1/nodes"
VOLUMES = "/api/v1/persistentvolumes"
ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


class View:
    def __init__(self, cluster: Cluster, kubelet: Client, eks: Client, addons: Client, timeline: Timeline) -> None:
        self.cluster = cluster
        self.aws_auth = AwsAuth()
        self.kubelet = kubelet
        self.eks = eks
        self.addons = addons
        self.queue = WorkQueue()
        self.nodes = Informer(kubelet, NODES)
        self.pods = Informer(kubelet, "/api/v1/pods")
        self.config_map = Informer(eks, CONFIG_MAPS, "metadata.name=aws-auth")
        self.claims = Informer(addons, "/api/v1/persistentvolumeclaims")
        self.volumes = Informer(addons, VOLUMES)
        self.attachments = Informer(addons, ATTACHMENTS)
        self.services = Informer(addons, "/api/v1/services")
        self.endpoint_slices = Informer(addons, "/apis/discovery.k8s.io/v1/endpointslices")
        self.databases = Informer(addons, "/apis/sandbox.drover.dev/v1/databases")
        self.hosts: dict[str, Host] = {}
        """The instances whose user data leads here, by id."""
        self.live_nodes: set[str] = set()
        """The names of the nodes whose kubelets can reach the API server."""
        self._timeline = timeline

    def start_informers(self) -> None:
        for each in vars(self).values():
            if isinstance(each, Informer):
                each.start(self.queue.stopped)

    def on_change(self, informer: Informer, job: Callable[[str], None]) -> None:
        """Queues the job with the key of each object that is created or changed."""

        def changed(_: Object | None, new: Object | None) -> None:
            if new:
                self.queue.add(job, key_of(new))

        informer.listen(changed)

    def record(self, kind: str, **details: object) -> None:
        self._timeline.record(self.cluster.name, kind, **details)

    def pods_on(self, node_name: str) -> list[Object]:
        return [pod for pod in self.pods.all() if pod["spec"].get("nodeName") == node_name]
