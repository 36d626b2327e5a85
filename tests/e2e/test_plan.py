"""What `drover plan` prints, from files and read-only credentials, is what the operator then does."""

import re
import time

import pytest
import yaml

from harness import GROUP_KINDS, REPOSITORY, labels_of, size, tags_of, taint, taints_of
from harness.plans import changes, in_git, plans, run_plan

MANUAL = {"approval": "Manual"}


def plan_of(group, **spec):
    return plans([in_git(group.cluster), in_git(group, **spec)])[group.name]


def disruptive(plan):
    return [step for step in plan["steps"] if step["disruption"] != "None"]


def carry_out(scene, group, **spec):
    """Commits the edit, sees the operator hold the printed plan, then commits the printed id. Returns the plan."""
    group.wait_ready()
    printed, instances = plan_of(group, **spec), group.instance_ids()
    assert printed["reason"] == "AwaitingApproval"

    scene.apply(in_git(group, **spec))
    group.wait_reason("AwaitingApproval")
    held = group.status["plan"]
    assert (held["id"], held["disruption"]) == (printed["id"], printed["disruption"])
    assert disruptive(held) == disruptive(printed)
    assert group.instance_ids() == instances
    assert (group.condition("Ready")["status"], group.condition("UpToDate")["status"]) == ("True", "False")

    group.annotate("drover.dev/approve", printed["id"])
    assert "plan" not in group.wait_ready()
    run_plan([in_git(group.cluster), in_git(group)], "--detailed-exitcode")
    return printed


@pytest.mark.parametrize("kind", GROUP_KINDS)
def test_creation_and_deletion(scene, kind):
    selectors = {"selectors": [{"namespace": scene.namespace}]} if kind == "FargateProfile" else {}
    manifest = scene.manifest(kind, "group", rollout=MANUAL, **selectors)
    [printed] = plans([in_git(scene.cluster), manifest], "--detailed-exitcode", code=2).values()
    assert (printed["disruption"], printed["id"]) == ("None", None)
    assert scene.inventory() == {}

    group = scene.apply(manifest)
    status = group.wait_ready()
    assert status["awsName"] in {step["resource"] for step in printed["steps"] if step["action"] == "Create"}
    assert changes(printed).get("releaseVersion", [None] * 2)[1] == status.get("releaseVersion")

    # A file without the TargetCluster prunes only its own namespaces.
    other = scene.manifest("NodeGroup", "other")
    assert group.name not in plans([other], kubeconfig=True)
    printed = plans([other], "--prune", kubeconfig=True)[group.name]
    assert (printed["disruption"], printed["nodes"]) == ("Delete", len(group.instances()))

    group.delete(wait=False)
    group.wait_reason("AwaitingApproval")
    shared = {key: printed[key] for key in ("id", "disruption", "steps")}
    assert group.status["plan"] == shared | {"findingCounts": {"blocks": 0, "warnings": 0}}
    assert len(group.nodes()) == printed["nodes"]
    group.annotate("drover.dev/approve", printed["id"])
    group.wait_gone()
    assert group.instances() == []


@pytest.mark.parametrize("kind", ["NodeGroup", pytest.param("SelfManagedNodeGroup", marks=pytest.mark.slow)])
def test_an_edit_in_place_names_each_field_and_needs_no_approval(scene, kind):
    group = scene.group(kind, scaling=size(1), labels={"tier": "old"}, rollout=MANUAL)
    group.wait_ready()
    instances = group.instance_ids()
    edit = {
        "labels": group.get()["spec"]["labels"] | {"tier": "new"},
        "taints": [taint("dedicated", "web")],
        "tags": {"team": "shop"},
        "scaling": size(1, most=9),
    }

    printed = plan_of(group, **edit)
    assert (printed["disruption"], printed["id"], printed["nodes"]) == ("None", None, 0)
    expected = {
        "labels.tier": ("old", "new", "None"),
        "taints": (None, "dedicated=web:NoSchedule", "None"),
        "tags.team": (None, "shop", "None"),
        "scaling.max": ("6", "9", "None"),
    }
    assert {field: changes(printed).get(field) for field in expected} == expected

    group.patch(**edit)
    group.wait_ready()
    [node] = group.nodes()
    assert (labels_of(node)["tier"], taints_of(node)) == ("new", {"dedicated=web:NoSchedule"})
    assert (tags_of(group.describe())["team"], group.auto_scaling_group()["MaxSize"]) == ("shop", 9)
    assert group.instance_ids() == instances
    assert plan_of(group)["steps"] == []


@pytest.mark.parametrize("kind", ["SelfManagedNodeGroup", pytest.param("NodeGroup", marks=pytest.mark.slow)])
def test_shrink_then_evict(scene, kind):
    group = scene.group(kind, scaling=size(3), rollout=MANUAL)
    group.wait_ready()
    before = group.instance_ids()

    printed = carry_out(scene, group, scaling=size(2))
    assert (printed["disruption"], printed["nodes"]) == ("Shrink", 1)
    assert changes(printed)["scaling.desired"] == ("3", "2", "Shrink")
    group.wait_nodes(2)
    left = group.instance_ids()
    assert left < before

    printed = carry_out(scene, group, taints=[taint("gone", "soon", "NoExecute")])
    assert (printed["disruption"], printed["nodes"]) == ("Evict", 2)
    assert [taints_of(node) for node in group.nodes()] == [{"gone=soon:NoExecute"}] * 2
    assert group.instance_ids() == left


@pytest.mark.parametrize("kind", ["NodeGroup", pytest.param("SelfManagedNodeGroup", marks=pytest.mark.slow)])
def test_roll_then_replace(scene, kind):
    group = scene.group(kind, bootstrap={"preUserData": "echo old\n"}, rollout=MANUAL)
    name, first = group.wait_ready()["awsName"], group.instance_ids()

    printed = carry_out(scene, group, diskSize=40, bootstrap={"preUserData": "echo new\n"})
    assert (printed["disruption"], printed["nodes"]) == ("Roll", 1)
    assert changes(printed)["diskSize"] == ("20", "40", "Roll")
    edited = [line for line in printed["userDataDiff"].splitlines() if line.startswith(("-", "+"))]
    assert edited == ["-echo old", "+echo new"]
    group.wait_nodes(1)
    [instance] = group.instances()
    assert instance["id"] not in first
    assert (group.status["awsName"], instance["volumes"][0]["VolumeSize"]) == (name, 40)
    assert "echo" not in str([each.get("status") for each in group.history()])

    printed = carry_out(scene, group, capacityType="SPOT")
    assert (printed["disruption"], printed["nodes"]) == ("Replace", 1)
    assert list(changes(printed)) == ["capacityType"]
    group.wait_nodes(1)
    assert group.status["awsName"] != name
    assert [each["market"] for each in group.instances()] == ["spot"]


def test_replacing_a_fargate_profile(scene):
    group = scene.group("FargateProfile", rollout=MANUAL)
    name = group.wait_ready()["awsName"]
    selectors = [{"namespace": scene.name("other")}]

    printed = carry_out(scene, group, selectors=selectors)

    assert (printed["disruption"], list(changes(printed))) == ("Replace", ["selectors"])
    assert group.status["awsName"] != name
    assert [each["namespace"] for each in group.describe()["selectors"]] == [scene.name("other")]


def test_text_and_markdown_say_the_same_and_a_refusal_fails_the_run(scene, monkeypatch):
    group = scene.group("NodeGroup", launchTemplate={"source": "EKS"})
    group.wait_ready()
    began = time.time()
    files = [in_git(scene.cluster), in_git(group, diskSize=80)]
    printed = plans(files)[group.name]
    # Reported: a new disk size on EKS's own template was said to be in sync.
    assert changes(printed) == {"diskSize": ("20", "80", "Replace")}

    text, page = run_plan(files).stdout, run_plan(files, "-o", "markdown").stdout
    assert f"{group}: Replace, 1 node, plan {printed['id']}" in text
    assert "diskSize: 20 -> 80" in text
    assert "\x1b" not in text
    assert f"### `{group}`: Replace, 1 node, plan {printed['id']}" in page
    assert "| `diskSize` | `20` | `80` | **Replace** |" in page

    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    assert "\x1b[31mReplace, 1 node" in run_plan(files).stdout

    refused = run_plan([files[0], in_git(group, instanceTypes=["m5.lagre"])], code=1)
    assert "did you mean m5.large?" in refused.stderr
    assert scene.writes(began) == []


def test_the_workflows_command_plans_the_example_folder():
    workflow = (REPOSITORY / "examples/gitops/github/plan.yaml").read_text()
    [flags] = re.findall(r'"\$DROVER_IMAGE" plan -f built/head --base built/base (.*) >plan.md', workflow)
    files = sorted((REPOSITORY / "examples/gitops/capacity").iterdir())
    manifests = [each for file in files for each in yaml.safe_load_all(file.read_text())]

    page = run_plan(manifests, *flags.split()).stdout

    assert "### `NodeGroup/capacity/general`: no disruption" in page
