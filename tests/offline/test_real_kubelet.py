"""The real kubelet judges the flags, labels and configuration that drover renders, and those that it refuses."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from sandbox.kube.userdata import parse

KNOWN = Path(__file__).resolve().parents[2] / "src/bootstrap/known"
FLAGS = yaml.safe_load((KNOWN / "kubelet_flags.yaml").read_text())
CONFIG = yaml.safe_load((KNOWN / "node_config.yaml").read_text())["kubelet"]["config"]
HEADER = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
PASSED = "invalid kubeconfig"
"""The kubelet reads its kubeconfig last, and is given none."""
MARKS = {
    "labels": {
        "example.com/pool": "007",
        "empty": "",
        "node.kubernetes.io/lifecycle": "spot",
        "node-role.kubernetes.io/worker": "",
        "team.k8s.io/name": "a",
    },
    "taints": [{"key": "dedicated", "value": "true", "effect": "NoSchedule"}, {"key": "bare", "effect": "NoExecute"}],
    "startupTaints": [{"key": "example.com/agent", "effect": "NoSchedule"}],
}


@pytest.fixture
def kubelet(tmp_path):
    """Returns what it printed before it exited."""

    def run(*arguments, config=None):
        file = tmp_path / "config.json"
        file.write_text(json.dumps((config or {}) | HEADER))
        own = [f"--{flag}={tmp_path / flag}" for flag in ("root-dir", "cert-dir", "kubeconfig")]
        own += [f"--config={file}", f"--container-runtime-endpoint=unix://{tmp_path}/none"]
        done = subprocess.run(["kubelet", *own, *arguments], capture_output=True, text=True, timeout=60, check=False)
        return done.stdout + done.stderr

    return run


@pytest.fixture
def refuses(drover):
    def run(**bootstrap):
        spec = {"bootstrap": bootstrap}
        manifest = {
            "apiVersion": "eks.drover.dev/v1alpha1",
            "kind": "NodeGroup",
            "metadata": {"name": "a"},
            "spec": spec,
        }
        done = drover("validate", "-f", "-", stdin=json.dumps(manifest))
        return done.returncode == 1 and "spec.bootstrap" in done.stdout + done.stderr

    return run


@pytest.mark.parametrize(
    ("os", "ami_type"),
    [("AL2023", "AL2023_x86_64_STANDARD"), ("AL2", "AL2_x86_64"), ("Windows", "WINDOWS_CORE_2022_x86_64")],
)
def test_it_takes_the_rendered_flags_labels_and_taints(render, kubelet, os, ami_type):
    arguments = '-v 2 --max_pods 58 --node-labels=tier=raw --eviction-hard="memory.available<5%" --fail-swap-on=false'
    join = parse(os, render(amiType=ami_type, bootstrap={"kubeletExtraArgs": arguments}, **MARKS))

    assert {"tier", "empty", "node.kubernetes.io/lifecycle"} <= join.labels.keys()
    assert len(join.taints) == 3
    assert PASSED in kubelet(*join.kubelet_args)


def test_it_takes_the_rendered_configuration(render, kubelet):
    config = {"maxPods": 58, "kubeReserved": {"cpu": "1"}, "shutdownGracePeriod": "1m30s", "clusterDomain": "no"}
    join = parse("AL2023", render(bootstrap={"nodeConfig": {"kubelet": {"config": config}}}, **MARKS))

    rendered = join.settings["kubelet"]["config"]
    said = kubelet(*join.kubelet_args, config=rendered)

    assert config.items() <= rendered.items()
    assert PASSED in said and "strict decoding error" not in said


def test_it_exits_on_a_label_that_drover_puts_on_the_node_later(kubelet):
    assert "unknown 'kubernetes.io' or 'k8s.io' labels" in kubelet("--node-labels=node-role.kubernetes.io/worker=")


@pytest.mark.parametrize(
    "arguments",
    ["--v=2 stray", "--fail-swap-on false", "--container-runtime=remote", "--max-pod=58", "-max-pods=58", "--max-pods"],
)
def test_flags_that_drover_refuses_stop_it(kubelet, refuses, arguments):
    assert refuses(kubeletExtraArgs=arguments)
    assert PASSED not in kubelet(*arguments.split())


@pytest.mark.parametrize("config", [{"maxPods": "58"}, {"featureGates": {"A": "true"}}, {"syncFrequency": "1d"}])
def test_configuration_that_drover_refuses_stops_it(kubelet, refuses, config):
    assert refuses(nodeConfig={"kubelet": {"config": config}})
    assert "failed to decode" in kubelet(config=config)


def test_every_flag_in_drovers_table_is_one_of_its_own_and_takes_that_value(kubelet):
    samples = {"switch": "", "integer": "=1", "duration": "=1s", "text": "=", "list": "=a=1"}
    special = {"address": "=127.0.0.1", "healthz-bind-address": "=127.0.0.1", "register-with-taints": "=a=b:NoSchedule"}
    special |= {"manifest-url-header": "=a:b", "feature-gates": "=AllBeta=true", "reserved-memory": "=0:memory=1Gi"}
    special |= dict.fromkeys(["eviction-hard", "eviction-soft"], "=a<1")
    flags = [f"--{name}{special.get(name, sample)}" for takes, sample in samples.items() for name in FLAGS[takes]]
    assert kubelet(*flags, "--version").startswith("Kubernetes v")

    for name in [*FLAGS["switch"], *FLAGS["integer"], *FLAGS["duration"]]:
        assert "invalid argument" in kubelet(f"--{name}=many", "--version"), name
    for name in FLAGS["removed"]:
        assert "unknown flag" in kubelet(f"--{name}=x", "--version"), name


def sample_of(shape):
    if isinstance(shape, dict):
        return {key: sample_of(inner) for key, inner in shape.items()}
    if isinstance(shape, list):
        return [] if shape == ["any"] else [sample_of(shape[0])]
    return {"text": "x", "bool": False, "integer": 1, "number": 0.5, "duration": "1s", "any": None}[shape]


def test_every_key_in_drovers_table_is_one_of_its_own_and_takes_that_value(kubelet):
    said = kubelet(config=sample_of(CONFIG))

    assert "failed to decode" not in said and "strict decoding error" not in said
    assert "strict decoding error" in kubelet(config={"maxpods": 1})
