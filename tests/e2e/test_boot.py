"""Each operating system joins, whoever writes the join."""

import base64
import time

import pytest

from harness import NODE_KINDS, aws, labels_of, sandbox, taint, taints_of
from harness.plans import changes, in_git, plans
from sandbox.kube.userdata import parse

AMI_TYPES = {
    "AL2023": "AL2023_x86_64_STANDARD",
    "AL2": "AL2_x86_64",
    "Bottlerocket": "BOTTLEROCKET_x86_64",
    "Windows": "WINDOWS_CORE_2022_x86_64",
}
LAST_WITH_AL2 = "1.32"


def apply_marked(scene, kind, name, **spec):
    """Reported: a declared taint and one in the raw arguments both apply, and a role label skips the kubelet."""
    return scene.group(
        kind,
        name.lower(),
        labels={"example.com/pool": "edge", "node-role.kubernetes.io/worker": ""},
        taints=[taint("a", "declared")],
        bootstrap={"kubeletExtraArgs": "--register-with-taints=b=raw:NoExecute --node-labels=tier=raw"},
        **spec,
    )


def assert_joined_marked(group):
    group.wait_ready()
    taints = {"a=declared:NoSchedule", "b=raw:NoExecute"}
    labels = {"example.com/pool": "edge", "tier": "raw"}
    registered, [node] = group.node_events()[0], group.nodes()
    assert taints_of(registered) == taints_of(node) == taints, group
    assert labels.items() <= registered["labels"].items(), group
    assert "node-role.kubernetes.io/worker" not in registered["labels"], group
    assert {**labels, "node-role.kubernetes.io/worker": ""}.items() <= labels_of(node).items(), group


def join_of(group, os):
    return parse(os, base64.b64decode(group.template_data()["UserData"]))


def test_four_systems_join_in_three_settings_with_their_labels_and_taints(scene):
    scene.new_cluster({"version": LAST_WITH_AL2})
    images = {os: sandbox("POST", "/amis", os=os, kubernetesVersion=LAST_WITH_AL2)["imageId"] for os in AMI_TYPES}
    groups = {
        os: (
            apply_marked(scene, "NodeGroup", f"eks-{os}", amiType=ami_type),
            apply_marked(scene, "NodeGroup", f"custom-{os}", amiType=ami_type, amiID=images[os]),
            apply_marked(scene, "SelfManagedNodeGroup", f"self-{os}", amiType=ami_type),
        )
        for os, ami_type in AMI_TYPES.items()
    }

    for os, (stock, custom, self_managed) in groups.items():
        for group in (stock, custom, self_managed):
            assert_joined_marked(group)
            assert labels_of(group.nodes()[0])["kubernetes.io/os"] == ("windows" if os == "Windows" else "linux")
        assert stock.describe()["amiType"] == AMI_TYPES[os]
        # Reported: a managed group that names its own image gets the whole bootstrap.
        assert (custom.describe()["amiType"], custom.instances()[0]["image"]) == ("CUSTOM", images[os])
        assert join_of(custom, os).dns == join_of(self_managed, os).dns == ("172.20.0.10",)
    # Reported: the node config holds the service range, not the VPC's, and nobody typed it.
    assert join_of(groups["AL2023"][2], "AL2023").service_cidr == "172.20.0.0/16"


def test_self_managed_groups_join_on_ipv6(scene):
    """Reported: with the service range fd12:3456:789a::/108, each system's DNS address is fd12:3456:789a::a."""
    scene.new_cluster({"version": LAST_WITH_AL2, "ipFamily": "ipv6"})
    linux = {os: ami_type for os, ami_type in AMI_TYPES.items() if os != "Windows"}
    groups = {os: apply_marked(scene, "SelfManagedNodeGroup", os, amiType=each) for os, each in linux.items()}

    for os, group in groups.items():
        assert_joined_marked(group)
        assert join_of(group, os).dns == ("fd12:3456:789a::a",), os


def test_the_newest_image_of_every_ami_type_is_found(scene):
    region = "eu-north-1"
    cluster = scene.new_cluster({"version": LAST_WITH_AL2, "region": region})
    ami_types = set(aws("eks").meta.service_model.shape_for("AMITypes").enum) - {"CUSTOM"}
    newest, manifests = {}, [in_git(cluster)]
    for ami_type in ami_types:
        release = sandbox("POST", "/amis/release", amiType=ami_type, kubernetesVersion=LAST_WITH_AL2, region=region)
        for kind in NODE_KINDS:
            name = f"{kind[0]}-{ami_type}".lower().replace("_", "-")
            types = ["m6g.large" if "ARM" in ami_type else "m5.large"]
            manifests.append(scene.manifest(kind, name, amiType=ami_type, instanceTypes=types))
            newest[scene.name(name)] = ami_type, release

    found = plans(manifests)

    assert found.keys() == newest.keys()
    for name, (ami_type, release) in newest.items():
        chosen = {field: to for field, (_, to, _) in changes(found[name]).items()}
        if found[name]["kind"] == "SelfManagedNodeGroup":
            assert chosen["amiID"] == release["imageId"], ami_type
        # AWS publishes no release version for Windows.
        if not ami_type.startswith("WINDOWS"):
            assert chosen["releaseVersion"] == release["releaseVersion"], ami_type


@pytest.mark.parametrize("kind", NODE_KINDS)
def test_what_could_never_boot_is_caught_before_anything_is_created(scene, kind):
    arm_image = sandbox("POST", "/amis", architecture="arm64")["imageId"]
    cases = {
        "stock-arch": ({"amiType": "AL2023_ARM_64_STANDARD", "instanceTypes": ["m5.large"]}, "m5.large"),
        "custom-arch": ({"amiID": arm_image, "instanceTypes": ["m5.large"]}, "m5.large cannot run an image for arm64"),
        "mixed-arch": ({"instanceTypes": ["m5.large", "m6g.large"]}, "architecture"),
        "no-type": ({"instanceTypes": ["m5.lagre"]}, "did you mean m5.large?"),
        "no-os": ({"amiType": "AL2_x86_64"}, "no AL2_x86_64 image for Kubernetes 1.34"),
        "no-image": ({"amiID": "ami-00000000000000bad"}, "ami-00000000000000bad does not exist"),
    }
    groups = {name: scene.group(kind, name, **spec) for name, (spec, _) in cases.items()}

    for name, (_, said) in cases.items():
        assert said in groups[name].wait_reason("InvalidSpec", "VersionUnavailable")
    assert scene.writes() == []


def test_a_taint_that_whole_user_data_would_drop_is_refused_before_launch(scene):
    """Reported: a declared taint beside a replaced bootstrap script."""
    script = "#!/bin/bash\n/etc/eks/bootstrap.sh demo {}\n"
    group = scene.group(
        "SelfManagedNodeGroup",
        amiType="AL2_x86_64",
        kubernetesVersion=LAST_WITH_AL2,
        taints=[taint("dedicated", "db")],
        bootstrap={"userData": script.format("")},
    )
    assert "dedicated" in group.wait_reason("InvalidSpec")
    assert scene.writes() == []

    registers = "--kubelet-extra-args --register-with-taints=dedicated=db:NoSchedule"
    group.patch(bootstrap={"userData": script.format(registers)})
    group.wait_ready()
    assert taints_of(group.node_events()[0]) == {"dedicated=db:NoSchedule"}


def test_a_managed_groups_first_label_is_one_update_that_holds_nothing_else(scene):
    """Reported: empty scaling and taint sections went along, and EKS refused them."""
    group = scene.apply(scene.manifest("NodeGroup", "bare"))
    group.wait_ready()
    began = time.time()

    group.patch(labels={"first": "yes"})
    group.wait_ready()

    [update] = [call["params"] for call in group.writes(began) if call["action"].startswith("UpdateNodegroup")]
    assert update.keys() - {"clientRequestToken"} == {"clusterName", "nodegroupName", "labels"}
    assert update["labels"] == {"addOrUpdateLabels": {"first": "yes"}}
    assert labels_of(group.nodes()[0])["first"] == "yes"
