"""Drives the sandbox's management cluster and its operator, as someone who installs drover would."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
import yaml

from harness import REPOSITORY, condition, operator, waiting
from harness.resource import is_current, is_true
from harness.waiting import PATIENCE

CHART = REPOSITORY / "charts/drover"
QUICKSTART = REPOSITORY / "examples/quickstart"
NAMESPACE = "drover-system"
GROUP_KINDS = "nodegroups,selfmanagednodegroups,fargateprofiles"
ALL_KINDS = f"targetclusters,{GROUP_KINDS}"


def run(*command, stdin=None, check=True):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=PATIENCE, check=False)
    if check and done.returncode:
        pytest.fail(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def kubectl(*arguments, **options):
    return run("kubectl", *arguments, **options)


def get(*arguments):
    return json.loads(kubectl("get", *arguments, "-o", "json").stdout)


def apply(*objects):
    kubectl("apply", "--server-side", "-f", "-", stdin=yaml.safe_dump_all(objects))


def manifest(kind, name, **spec):
    return {"apiVersion": "eks.drover.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def sandbox(method, path, body=None):
    reply = requests.request(method, os.environ["SANDBOX_URL"] + path, json=body, timeout=PATIENCE)
    assert reply.ok, reply.text
    return reply


def wait_for(what, probe):
    def explain():
        state = kubectl("get", ALL_KINDS, "-A", "-o", "jsonpath={.items[*].status}", check=False)
        return "\n".join([state.stdout, *operator.log()[-15:]])

    return waiting.wait_for(what, probe, explain=explain)


def holds(item, name):
    """The condition is true of the object's present generation."""
    return is_current(item) and is_true(item, name)


def wait_until_ready(count):
    def all_ready():
        items = get(ALL_KINDS, "-A")["items"]
        return len(items) == count and all(holds(each, "Ready") for each in items) and items

    return wait_for(f"{count} objects to be Ready", all_ready)


def nodes():
    """The quickstart's. Other tests leave retained nodes behind."""
    found = get("nodes", "-l", "role in (web,batch)", "--kubeconfig", os.environ["TARGET_KUBECONFIG"])["items"]
    return {each["metadata"]["uid"]: condition(each, "Ready").get("status") for each in found}


def helm(verb, chart=CHART, release="drover", flags=(), **values):
    quick = {"resync": "5s", "settle": "1s", "poll": "500ms"}
    return run("helm", verb, release, chart, *flags, "-n", NAMESPACE, "-f", "-", stdin=json.dumps(quick | values))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Replica:
    """What a kubelet would run for the installed Deployment, with its ServiceAccount's token, but on loopback."""

    def __init__(self, name, folder, release="drover"):
        pod = get(f"deployment/{release}", "-n", NAMESPACE)["spec"]["template"]["spec"]
        [self.container] = pod["containers"]
        self.port = free_port()
        self.args = [
            f"--metrics-addr=127.0.0.1:{self.port}" if each.startswith("--metrics-addr=") else each
            for each in self.container["args"]
        ]
        fields = {"metadata.name": name, "metadata.namespace": NAMESPACE}
        self.env = {
            each["name"]: each["value"] if "value" in each else fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            for each in self.container["env"]
        }
        config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
        token = kubectl("create", "token", pod["serviceAccountName"], "-n", NAMESPACE).stdout.strip()
        config["users"][0]["user"] = {"token": token}
        config["contexts"][0]["context"]["namespace"] = NAMESPACE
        path = folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        self.env["KUBECONFIG"] = str(path)

    def start(self, **env):
        """Runs it as the sandbox's operator, under the shipped IAM policy. None unsets a variable."""
        self._log_start = len(sandbox("GET", "/operator/logs").text)
        sandbox("POST", "/operator/start", {"args": self.args, "env": {**self.env, **env}})
        return self

    @contextmanager
    def beside(self):
        """Runs it beside the sandbox's operator, with keys whose calls the sandbox does not record."""
        with subprocess.Popen(["drover", *self.args], env={**os.environ, **self.env}) as process:
            try:
                yield process
            finally:
                process.kill()

    def log(self):
        return sandbox("GET", "/operator/logs").text[self._log_start :]

    def passes(self, probe):
        url = f"http://127.0.0.1:{self.port}{self.container[probe]['httpGet']['path']}"
        try:
            return requests.get(url, timeout=5).ok
        except requests.ConnectionError:
            return False


def forbidden():
    """What either Kubernetes API, or AWS, refused the operator."""
    by_kubernetes = [each for each in sandbox("GET", "/kube-writes").json() if each["code"] == 403]
    denials = ("AccessDenied", "UnauthorizedOperation")
    return by_kubernetes + [each for each in sandbox("GET", "/calls").json() if str(each["error"]).startswith(denials)]


def remove_drover():
    """Leaves a management cluster that has never seen drover. AWS stays as it is."""
    sandbox("POST", "/operator/kill")
    sandbox("POST", "/management/wipe")
    kinds = "deployments,poddisruptionbudgets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"
    kubectl("delete", kinds, "-A", "-l", "app.kubernetes.io/name=drover", "--wait=false")
    kubectl("delete", "secrets", "-n", NAMESPACE, "-l", "owner=helm", "--wait=false")
    kubectl("delete", "customresourcedefinitions", "--all")
    # kubectl would go on believing in the kinds that it has seen.
    kubectl("api-resources", check=False)
    sandbox("DELETE", "/kube-writes")
    sandbox("DELETE", "/calls")
