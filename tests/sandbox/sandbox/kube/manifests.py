"""Applies the repository's CRDs and RBAC without the cost of starting kubectl."""

import time
from collections.abc import Iterable
from pathlib import Path

import yaml

from sandbox.kube.client import APPLY_PATCH, ApiError, Client, Object
from sandbox.processes import START_TIMEOUT, StartError

NAMESPACED_KINDS = ("ConfigMap", "Role", "RoleBinding", "ServiceAccount")


def load(path: Path) -> list[Object]:
    try:
        documents = list(yaml.load_all(path.read_bytes(), yaml.CSafeLoader))
    except (OSError, yaml.YAMLError) as error:
        raise StartError(f"cannot read {path}: {error}") from error
    return [document for document in documents if document and document.get("kind") not in (None, "Kustomization")]


def plural_of(kind: str) -> str:
    return kind.lower() + ("es" if kind.endswith("s") else "s")


def apply(client: Client, objects: Iterable[Object], default_namespace: str) -> None:
    for item in objects:
        kind, metadata = item["kind"], item["metadata"]
        path = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
        if kind in NAMESPACED_KINDS:
            path += f"/namespaces/{metadata.get('namespace', default_namespace)}"
        for subject in item.get("subjects", []):
            if subject["kind"] == "ServiceAccount":
                subject.setdefault("namespace", default_namespace)
        try:
            client.call("PATCH", f"{path}/{plural_of(kind)}/{metadata['name']}?fieldManager=sandbox", item, APPLY_PATCH)
        except ApiError as error:
            raise StartError(f"cannot apply {kind} {metadata['name']}: {error}") from error


def wait_until_served(client: Client, crd: Object) -> None:
    spec = crd["spec"]
    deadline = time.monotonic() + START_TIMEOUT
    while not client.answers(f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"):
        if time.monotonic() > deadline:
            raise StartError(f"the CRD {crd['metadata']['name']} is not served")
        time.sleep(0.1)
