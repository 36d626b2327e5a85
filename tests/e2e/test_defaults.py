"""Layered defaults, and the outside cases about them and about user data."""

import base64
import tomllib

import yaml

from harness import aws, labels_of, sandbox, shared, tags_of, taints_of
from harness.plans import changes, in_git, plans
from sandbox.kube.userdata import parse


def disks(group):
    return sorted(volume["VolumeSize"] for volume in group.instances()[0]["volumes"])


def test_defaults_yaml(scene):
    path = shared("cases/defaults.yaml")
    defaults = next(yaml.safe_load_all(path.read_text()))["spec"]["defaults"]
    scene.new_cluster({"version": "1.32"}, defaults=defaults)
    groups = scene.apply_files(path)
    for group in groups.values():
        group.wait_ready()
        assert tags_of(group.describe())["CostCentre"] == group.instances()[0]["tags"]["CostCentre"] == "4200"

    def summary(name):
        described, labels = groups[name].describe(), labels_of(groups[name].nodes()[0])
        return described["amiType"], set(described["instanceTypes"]), disks(groups[name])[-1], labels["tier"]

    general = set(defaults["nodeGroup"]["instanceTypes"])
    assert summary("default") == ("AL2_x86_64", general, 50, "general")
    assert summary("compute") == ("AL2_x86_64", {"c5.large", "c6i.large"}, 50, "general")
    assert summary("persistent") == ("AL2_x86_64", {"r5.xlarge", "r6i.xlarge", "r5b.xlarge"}, 1024, "general")
    assert labels_of(groups["persistent"].nodes()[0])["disk"] == "big"
    assert summary("bottlerocket") == ("BOTTLEROCKET_x86_64", general, 50, "edge")
    mappings = groups["bottlerocket"].template_data()["BlockDeviceMappings"]
    assert [each["DeviceName"] for each in mappings if each["Ebs"].get("VolumeSize") == 50] == ["/dev/xvdb"]
    assert summary("arm-a") == ("AL2_ARM_64", {"t4g.large"}, 50, "general")
    assert groups["arm-a"].describe()["subnets"] == scene.cluster.subnets()[:1]
    [plain], [node] = groups["plain"].instances(), groups["plain"].nodes()
    [image] = aws("ec2").describe_images(ImageIds=[plain["image"]])["Images"]
    assert (plain["type"], disks(groups["plain"])) == ("t3.medium", [20])
    assert "al2023" in image["Name"]
    assert "tier" not in labels_of(node)


def test_custom_nodes_yaml(scene):
    documents = list(yaml.safe_load_all(shared("cases/custom-nodes.yaml").read_text()))[1:]
    specs = {each["metadata"]["name"]: each["spec"] for each in documents}
    scene.new_cluster({"version": "1.32"})
    aws("ec2").create_launch_template(
        LaunchTemplateName=scene.name("mine"), LaunchTemplateData={"InstanceType": "c5.large"}
    )
    specs["own-template"]["launchTemplate"]["name"] = scene.name("mine")
    specs["custom-ami"]["amiID"] = sandbox("POST", "/amis", os="AL2", kubernetesVersion="1.32")["imageId"]
    groups = {
        each["metadata"]["name"]: scene.apply(scene.manifest(each["kind"], each["metadata"]["name"], **each["spec"]))
        for each in documents
    }
    for group in groups.values():
        group.wait_ready()
    nodes = {name: group.nodes()[0] for name, group in groups.items()}

    def user_data(name):
        return base64.b64decode(groups[name].template_data()["UserData"]).decode()

    assert "launchTemplate" not in groups["eks-template"].describe()
    assert disks(groups["eks-template"]) == [50]
    assert [each["type"] for each in groups["own-template"].instances()] == ["c5.large"]
    assert specs["pre-script"]["bootstrap"]["preUserData"] in user_data("pre-script")
    assert "bootstrap.sh" not in user_data("pre-script")

    assert taints_of(nodes["custom-ami"]) == {"dedicated=gpu:NoSchedule"}
    assert parse("AL2", user_data("custom-ami")).max_pods == 110
    assert tomllib.loads(user_data("bottlerocket"))["settings"]["kernel"] == {"lockdown": "integrity"}
    assert {"example.com/pool": "edge", "tier": "front"}.items() <= labels_of(nodes["bottlerocket"]).items()
    assert taints_of(nodes["bottlerocket"]) == {"dedicated=edge:NoSchedule", "trial=yes:PreferNoSchedule"}
    assert parse("AL2023", user_data("al2023")).max_pods == 58
    assert labels_of(nodes["al2023"])["pool"] == "general"


def test_an_edited_default_reaches_the_groups_that_inherit_it_as_the_plan_said(scene):
    def defaults(disk, tier):
        section = {"diskSize": disk, "labels": {"tier": tier}}
        return {"nodeGroup": section, "selfManagedNodeGroup": section}

    cluster = scene.borrow_cluster(defaults=defaults(30, "old"), disruption={"maxGroups": 2})
    heirs = [scene.group("NodeGroup", "managed"), scene.group("SelfManagedNodeGroup", "self")]
    own = scene.group("NodeGroup", "own", diskSize=25, omitDefaults=["labels.tier"])
    for group in (*heirs, own):
        group.wait_ready()
    untouched = own.instance_ids()

    # The file holds the TargetCluster alone; the groups are found in the management cluster.
    found = plans([in_git(cluster, defaults=defaults(40, "new"))], kubeconfig=True)
    assert found[own.name]["steps"] == []
    for group in heirs:
        assert changes(found[group.name])["diskSize"] == ("30", "40", "Roll")
        assert changes(found[group.name])["labels.tier"] == ("old", "new", "None")

    cluster.patch(defaults=defaults(40, "new"))
    for group in heirs:
        group.wait_ready()
        assert (disks(group), labels_of(group.nodes()[0])["tier"]) == ([40], "new")
    own.wait_ready()
    assert (own.instance_ids(), disks(own)) == (untouched, [25])
    assert "tier" not in labels_of(own.nodes()[0])
