"""What the simulated actors of one target cluster share."""

from sandbox.kube.aws_auth import AwsAuth
from sandbox.kube.client import Client, Object
from sandbox.kube.host import Host
from sandbox.kube.informer import Informer
from sandbox.kube.timeline import Timeline
from sandbox.kube.work_queue import WorkQueue
from sandbox.ports import Cluster

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
NODES = "/api/v1/nodes"


class View:
    def __init__(self, cluster: Cluster, kubelet: Client, eks: Client, timeline: Timeline) -> None:
        self.cluster = cluster
        self.aws_auth = AwsAuth()
        self.kubelet = kubelet
        self.eks = eks
        self.queue = WorkQueue()
        self.nodes = Informer(kubelet, NODES)
        self.pods = Informer(kubelet, "/api/v1/pods")
        self.config_map = Informer(eks, CONFIG_MAPS, "metadata.name=aws-auth")
        self.hosts: dict[str, Host] = {}
        """The instances whose user data leads here, by id."""
        self.live_nodes: set[str] = set()
        """The names of the nodes whose kubelets can reach the API server."""
        self._timeline = timeline

    def record(self, kind: str, **details: object) -> None:
        self._timeline.record(self.cluster.name, kind, **details)

    def pods_on(self, node_name: str) -> list[Object]:
        return [pod for pod in self.pods.all() if pod["spec"].get("nodeName") == node_name]
