"""The add-ons of one cluster, and the objects that their charts would create."""

from sandbox.kube import manifests
from sandbox.kube.addons import csi, database, eviction_webhook
from sandbox.kube.addons.agent import Agent
from sandbox.kube.addons.autoscaler import Autoscaler
from sandbox.kube.addons.load_balancer import LoadBalancers
from sandbox.kube.view import View
from sandbox.kube.webhooks import Webhooks
from sandbox.ports import Cloud


class Addons:
    def __init__(self, view: View, cloud: Cloud) -> None:
        self._view = view
        self.load_balancers = LoadBalancers(view)
        Agent(view)
        Autoscaler(view, cloud)
        csi.Csi(view)
        database.DatabaseOperator(view)

    def install(self, webhooks: Webhooks, ca_base64: str) -> None:
        webhooks.hooks["/evictions"] = eviction_webhook.EvictionWebhook(self._view).review
        webhook = eviction_webhook.configuration(f"{webhooks.url}/evictions", ca_base64)
        manifests.apply(self._view.addons, [database.CRD, csi.STORAGE_CLASS, webhook], "")
        manifests.wait_until_served(self._view.addons, database.CRD)
