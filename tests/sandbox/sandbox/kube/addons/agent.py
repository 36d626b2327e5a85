"""An agent that lifts a startup taint from its node. Like the EBS driver's, it does so once, when it starts."""

from sandbox.kube import nodes
from sandbox.kube.client import Object, is_ready
from sandbox.kube.settings import setting
from sandbox.kube.view import View


class Agent:
    def __init__(self, view: View) -> None:
        self._view = view
        view.pods.listen(self._pod_changed)

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        if new is None or not is_ready(new) or (old and old["status"].get("phase") == "Running"):
            return
        if key := setting(new, "lifts-taint"):
            self._view.queue.add(nodes.lift_taint, self._view.addons, new["spec"]["nodeName"], key)
