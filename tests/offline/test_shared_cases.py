"""The manifests in ../shared/cases come out as their comments say."""

import email
import json
import re
import tomllib

import pytest
import yaml


@pytest.fixture
def render(drover, shared):
    def run(name):
        cases = shared / "cases"
        done = drover("render", "-f", cases / name, "--cluster-info", cases / "cluster.json", "-o", "json")
        assert (done.returncode, done.stderr) == (0, "")
        return {group["name"]: group for group in json.loads(done.stdout)}

    return run


def parts(group):
    message = email.message_from_string(group["userData"])
    return [part.get_payload(decode=True).decode() for part in message.walk() if not part.is_multipart()]


def test_each_refused_case_names_its_field(drover, shared):
    paths = sorted((shared / "cases/refused").glob("*.yaml"))
    assert paths
    for path in paths:
        [field] = re.findall(r"The error names: (\w+)", path.read_text())
        done = drover("validate", "-f", path)
        assert done.returncode == 1, path.name
        assert field in done.stderr.split(": spec.", 1)[1], done.stderr


def test_defaults(render):
    specs = {name: group["spec"] for name, group in render("defaults.yaml").items()}
    four = ["m6i.large", "m5.large", "m5n.large", "m5zn.large"]
    general = {"tier": "general"}
    fields = ["amiType", "diskSize", "instanceTypes", "labels"]
    assert {name: [spec.get(field) for field in fields] for name, spec in specs.items()} == {
        "default": ["AL2_x86_64", 50, four, general],
        "compute": ["AL2_x86_64", 50, ["c5.large", "c6i.large"], general],
        "persistent": ["AL2_x86_64", 1024, ["r5.xlarge", "r6i.xlarge", "r5b.xlarge"], general | {"disk": "big"}],
        "bottlerocket": ["BOTTLEROCKET_x86_64", 50, four, {"tier": "edge"}],
        "arm-a": ["AL2_ARM_64", 50, ["t4g.large"], general],
        "plain": ["AL2023_x86_64_STANDARD", None, ["t3.medium"], None],
    }
    assert all(spec["tags"] == {"CostCentre": "4200"} for spec in specs.values())


def test_custom_nodes(render):
    groups = render("custom-nodes.yaml")
    assert groups["eks-template"]["userData"] is None
    assert groups["own-template"]["userData"] is None
    assert not groups["own-template"]["spec"].get("instanceTypes")

    [script] = parts(groups["pre-script"])
    assert script.endswith("""echo "it's $(date) on `hostname`" >> /etc/motd\n""")
    assert "bootstrap.sh" not in script

    script = "".join(parts(groups["custom-ami"]))
    assert script.count("/etc/eks/bootstrap.sh") == 1
    for text in ["echo before", "echo after", "dedicated=gpu:NoSchedule", "--max-pods=110"]:
        assert text in script

    settings = tomllib.loads(groups["bottlerocket"]["userData"])["settings"]
    assert settings["kernel"] == {"lockdown": "integrity"}
    assert settings["kubernetes"]["cluster-name"] == "demo"
    assert settings["kubernetes"]["node-labels"] == {"example.com/pool": "edge", "tier": "front"}
    assert set(settings["kubernetes"]["node-taints"]) == {"dedicated", "trial"}

    [config] = [yaml.safe_load(part)["spec"] for part in parts(groups["al2023"])]
    assert (config["cluster"]["name"], config["cluster"]["cidr"]) == ("demo", "172.20.0.0/16")
    assert config["kubelet"]["config"]["maxPods"] == 58
    assert "--node-labels=pool=general" in config["kubelet"]["flags"]


def test_kubelet_arguments_become_labels_and_taints(render):
    nginx = render("tainted-spot.yaml")["nginx"]["spec"]
    assert nginx["labels"] == {"node.kubernetes.io/lifecycle": "spot", "group": "nginx", "role": "ingress-controllers"}
    assert nginx["taints"] == [{"key": "dedicated", "value": "ingress-controllers", "effect": "NoSchedule"}]
    spot = render("all-together.yaml")["spot-1"]["spec"]
    assert spot["labels"] == {"node.kubernetes.io/lifecycle": "spot"}
    assert [spot["scaling"][size] for size in ["min", "max", "desired"]] == [1, 5, 5]


def test_the_docs_place_every_terraform_input(shared, pytestconfig):
    checklist = (shared / "terraform-inputs.md").read_text().split("\n## eksctl")[0]
    inputs = set(re.findall(r"(?<!root module)[:;] `(\w+)`", "".join(re.findall(r"(?m)^- .*", checklist))))
    page = (pytestconfig.rootpath / "docs/terraform-inputs.md").read_text()
    placed = set(re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|[^|]*", page))))
    assert len(inputs) > 100
    assert inputs - placed == set()
