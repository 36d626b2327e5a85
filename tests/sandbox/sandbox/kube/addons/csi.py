"""The controller of the EBS CSI driver: it makes disks in a zone, and attaches each to one node at a time."""

import time

from sandbox.kube.client import MERGE_PATCH, Object, key_of, tolerating
from sandbox.kube.settings import PREFIX, seconds
from sandbox.kube.view import ATTACHMENTS, VOLUMES, View

DRIVER = "ebs.csi.aws.com"
ZONE = "topology.kubernetes.io/zone"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
PROVISIONER = "volume.kubernetes.io/storage-provisioner"
FINALIZER = "external-attacher/ebs-csi-aws-com"
DETACH_SECONDS = 0.5
STORAGE_CLASS: Object = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "gp3"},
    "provisioner": DRIVER,
    "volumeBindingMode": "WaitForFirstConsumer",
}


class Csi:
    def __init__(self, view: View) -> None:
        self._view = view
        self._holders: dict[str, str] = {}
        """The VolumeAttachment that holds each disk, by the name of its PersistentVolume."""
        self._detaching_since: dict[str, float] = {}
        view.on_change(view.claims, self._provision)
        view.on_change(view.volumes, self._delete_if_released)
        view.on_change(view.attachments, self._sync_attachment)

    def _provision(self, key: str) -> None:
        claim = self._view.claims.get(key)
        if claim is None or claim["spec"].get("volumeName"):
            return
        annotations = claim["metadata"].get("annotations", {})
        if annotations.get(PROVISIONER) != DRIVER or SELECTED_NODE not in annotations:
            return
        node = self._view.nodes.get(annotations[SELECTED_NODE])
        if node is None:
            # Without the annotation, the scheduler chooses again.
            path = f"/api/v1/namespaces/{key.replace('/', '/persistentvolumeclaims/')}"
            with tolerating(404):
                self._view.addons.call("PATCH", path, {"metadata": {"annotations": {SELECTED_NODE: None}}}, MERGE_PATCH)
            return
        with tolerating(409):
            self._view.addons.call("POST", VOLUMES, _volume_for(claim, node["metadata"]["labels"][ZONE]))

    def _delete_if_released(self, name: str) -> None:
        volume = self._view.volumes.get(name)
        if volume is None or volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete":
            return
        if volume["status"].get("phase") == "Released" and name not in self._holders:
            with tolerating(404):
                self._view.addons.call("DELETE", f"{VOLUMES}/{name}")

    def _sync_attachment(self, name: str) -> None:
        attachment = self._view.attachments.get(name)
        if attachment is None or attachment["spec"]["attacher"] != DRIVER:
            return
        volume = attachment["spec"]["source"]["persistentVolumeName"]
        if "deletionTimestamp" in attachment["metadata"]:
            self._detach(attachment, volume)
        elif not attachment["status"]["attached"] and self._holders.get(volume, name) == name:
            with tolerating(404):
                self._patch(name, {"metadata": {"finalizers": [FINALIZER]}})
                self._holders[volume] = name
                self._patch(f"{name}/status", {"status": {"attached": True}})

    def _detach(self, attachment: Object, volume_name: str) -> None:
        name, volume = key_of(attachment), self._view.volumes.get(volume_name)
        takes = seconds(volume, "detach-seconds", DETACH_SECONDS) if volume else 0
        wait = self._detaching_since.setdefault(name, time.monotonic()) + takes - time.monotonic()
        if wait > 0:
            self._view.queue.add(self._sync_attachment, name, delay=wait)
            return
        with tolerating(404):
            self._patch(name, {"metadata": {"finalizers": None}})
        del self._detaching_since[name]
        if self._holders.get(volume_name) == name:
            del self._holders[volume_name]
        self._view.queue.add(self._delete_if_released, volume_name)
        for other in self._view.attachments.all():
            if key_of(other) != name and other["spec"]["source"] == attachment["spec"]["source"]:
                self._view.queue.add(self._sync_attachment, key_of(other))

    def _patch(self, path: str, patch: Object) -> None:
        self._view.addons.call("PATCH", f"{ATTACHMENTS}/{path}", patch, MERGE_PATCH)


def _volume_for(claim: Object, zone: str) -> Object:
    metadata, spec = claim["metadata"], claim["spec"]
    settings = {key: value for key, value in metadata["annotations"].items() if key.startswith(PREFIX)}
    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    return {
        "metadata": {
            "name": f"pvc-{metadata['uid']}",
            "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER, **settings},
        },
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": spec["resources"]["requests"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": {field: metadata[field] for field in ("namespace", "name", "uid")},
            "csi": {"driver": DRIVER, "volumeHandle": f"vol-{metadata['uid'].replace('-', '')[:17]}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
        },
    }
