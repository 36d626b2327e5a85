"""Input that is far too large gets a short refusal."""

import json
from pathlib import Path

import pytest

CLUSTER_INFO = Path(__file__).parent / "data/cluster.json"
LONG = "a" * 2_000_000
MANY = "more than 100 problems"


def manifest(**fields):
    base = {"apiVersion": "eks.drover.dev/v1alpha1", "kind": "NodeGroup", "metadata": {"name": "web"}, "spec": {}}
    return json.dumps(base | fields)


def unknown(count):
    return {f"field{n}": 1 for n in range(count)}


TAINT_FLAGS = " ".join(f"--register-with-taints=k{n}:NoSchedule" for n in range(20_000))
CASES = {
    "unknown fields in the spec": (manifest(spec=unknown(20_000)), "spec: it has 20000 entries; give at most 500"),
    "unknown fields beside the spec": (manifest(**unknown(20_000)), MANY),
    "a long name with many problems": (manifest(metadata={"name": LONG}, **unknown(5_000)), MANY),
    "many objects with problems": ("\n---\n".join([manifest(spec=unknown(10))] * 2_000), MANY),
    "many bad labels": (manifest(metadata={"name": "web", "labels": dict.fromkeys(unknown(20_000), "?")}), MANY),
    "a long kind": (manifest(kind=LONG), "use one of TargetCluster"),
    "taint flags": (manifest(spec={"bootstrap": {"kubeletExtraArgs": TAINT_FLAGS}}), "give at most 65536"),
    "grants": (manifest(kind="TargetCluster", spec={"grants": [{}] * 10_001}), "spec.grants: it has 10001 entries"),
    "an annotation": (
        manifest(metadata={"name": "web", "annotations": {"drover.dev/roll": "a" * 20_000}}),
        "metadata.annotations.drover.dev/roll: it has 20000 bytes; give at most 16384",
    ),
    "aliases of a long text": (f"a: &a {LONG}\nb: [{'*a,' * 20}]", "16 MiB of text with aliases expanded"),
}


@pytest.mark.parametrize("case", CASES)
def test_oversized_input_gets_a_short_refusal(drover, case):
    text, message = CASES[case]
    done = drover("validate", "-f", "-", stdin=text)
    lines = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert message in lines[0]
    assert len(lines) <= 101
    assert max(map(len, lines)) < 1_100


def test_a_long_name_does_not_hide_the_problem(drover):
    done = drover("validate", "-f", "-", stdin=manifest(metadata={"name": LONG}))
    assert "metadata.name: it has 2000000 characters; give at most 63" in done.stderr


def test_a_long_value_in_cluster_info_is_refused(drover, tmp_path):
    info = tmp_path / "info.json"
    info.write_text(json.dumps(json.loads(CLUSTER_INFO.read_text())["cluster"] | {"name": LONG}))
    done = drover("render", "-f", "-", "--cluster-info", info, stdin=manifest())
    assert done.returncode == 1
    assert "cluster.name has more than 16384 bytes" in done.stderr


EKSCTL = {
    "unknown fields": ([{"name": "a"} | unknown(20_000)], "nodeGroups[0]: it has 20001 entries; give at most 500"),
    "a long name": ([{"name": LONG} | unknown(400)], "nodeGroups[0].name: it has 2000000 bytes; give at most 255"),
    "many groups": ([{"name": f"a{n}"} for n in range(1_001)], "nodeGroups: the file has more than 1000 groups"),
}


@pytest.mark.parametrize("case", EKSCTL)
def test_an_oversized_eksctl_file_gets_one_line(drover, case):
    groups, message = EKSCTL[case]
    config = {"kind": "ClusterConfig", "metadata": {"name": "demo"}, "nodeGroups": groups}
    done = drover("import", "eksctl", "-", stdin=json.dumps(config))
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert message in line
