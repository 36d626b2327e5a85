import tomllib
from pathlib import Path

import pytest
import yaml

SAMPLE = (Path(__file__).parent / "data/eksctl.yaml").read_text()
SSM = "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"


def config(section="managedNodeGroups", **group):
    return yaml.safe_dump({"kind": "ClusterConfig", "metadata": {"name": "prod"}, section: [{"name": "a", **group}]})


@pytest.fixture
def run(drover):
    def specs_and_warnings(text):
        done = drover("import", "eksctl", "-", stdin=text)
        assert done.returncode == 0, done.stderr
        checked = drover("validate", "-f", "-", stdin=done.stdout)
        assert checked.returncode == 0, checked.stderr
        return {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(done.stdout)}, done.stderr

    return specs_and_warnings


def test_eksctls_defaults_are_written_out(run):
    specs, _ = run(SAMPLE)
    assert specs["prod"] == {"region": "eu-west-1"}
    assert specs["plain"] == {
        "cluster": "prod",
        "scaling": {"min": 2, "max": 2},
        "instanceTypes": ["m5.large"],
        "labels": {"alpha.eksctl.io/cluster-name": "prod", "alpha.eksctl.io/nodegroup-name": "plain"},
        "tags": {"env": "prod", "Name": "prod-plain-Node"},
        "iam": {"additionalPolicies": [SSM]},
        "diskSize": 80,
        "publicIP": True,
        "ec2": {"metadataOptions": {"httpPutResponseHopLimit": 2}},
        "adopt": {"name": "plain"},
    }


def test_a_managed_group(run):
    specs, warnings = run(SAMPLE)
    spec = specs["batch-spot"]
    assert spec.pop("labels")["role"] == "batch"
    assert spec == {
        "cluster": "prod",
        "scaling": {"min": 0, "max": 10},
        "instanceTypes": ["c7g.large", "c6g.large"],
        "capacityType": "SPOT",
        "subnetIDs": ["subnet-a1", "subnet-b2"],
        "taints": [{"key": "batch", "value": "true", "effect": "NoSchedule"}],
        "tags": {"env": "prod", "Name": "prod-Batch_Spot-Node"},
        "iam": {"additionalPolicies": [SSM]},
        "diskSize": 100,
        "keyName": "ops",
        "ec2": {"blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": {"iops": 4000}}]},
        "bootstrap": {
            "preUserData": "sysctl -w vm.swappiness=1",
            "nodeConfig": {"kubelet": {"config": {"maxPods": 58}}},
        },
        "rollout": {"maxUnavailable": "25%"},
        "adopt": {"name": "Batch_Spot"},
    }
    assert "managed group Batch_Spot: iam.withAddonPolicies.autoScaler is not carried over" in warnings


def test_a_self_managed_group(run):
    specs, warnings = run(SAMPLE)
    spec = specs["rockets"]
    assert (spec["amiType"], spec["scaling"]) == ("BOTTLEROCKET_x86_64_NVIDIA", {"min": 3})
    assert spec["spot"] == {
        "allocationStrategy": "lowest-price",
        "instancePools": 3,
        "maxPrice": "0.5",
        "onDemandPercentage": 50,
    }
    assert spec["taints"] == [{"key": "gpu", "value": "yes", "effect": "NoExecute"}]
    settings = tomllib.loads(spec["bootstrap"]["bottlerocket"])["settings"]
    assert settings == {"motd": "hello", "host-containers": {"admin": {"enabled": True}}}
    assert "adopt" not in spec
    assert "rockets: CloudFormation chose the name" in warnings
    assert "ubuntu" not in specs
    assert "ubuntu: not imported" in warnings


def test_a_group_starts_at_the_size_that_eksctl_gives_it(run):
    assert run(config("nodeGroups", desiredCapacity="5"))[0]["a"]["scaling"] == {"min": 5, "max": 5}
    assert run(config("nodeGroups", desiredCapacity=5.0, minSize=1))[0]["a"]["scaling"] == {"max": 5, "desired": 5}
    for sizes in ({"minSize": 0, "maxSize": 4}, {"desiredCapacity": 0}):
        assert run(config("nodeGroups", instanceType="p4d.24xlarge", **sizes))[0]["a"]["scaling"]["desired"] == 0
        specs, warnings = run(config(**sizes))
        assert "desired" not in specs["a"]["scaling"]
        assert "set scaling.desired to 0" in warnings


def test_policies_are_those_that_eksctl_attaches(run):
    def policies(**group):
        return [arn.rpartition("/")[2] for arn in run(config(**group))[0]["a"]["iam"].get("additionalPolicies", [])]

    own = {"attachPolicyARNs": ["arn:aws:iam::111122223333:policy/own"]}
    assert policies(iam=own) == ["own"]
    assert policies(iam=own, ssh={"enableSsm": True}) == ["own", "AmazonSSMManagedInstanceCore"]
    add_ons = {"withAddonPolicies": {"imageBuilder": True, "cloudWatch": True, "externalDNS": True, "ebs": False}}
    assert policies(iam=add_ons)[1:] == ["AmazonEC2ContainerRegistryPowerUser", "CloudWatchAgentServerPolicy"]
    [warning] = [line for line in run(config(iam=add_ons))[1].splitlines() if "withAddonPolicies" in line]
    assert "externalDNS" in warning


def test_instances_have_the_name_that_eksctl_gives_them(run):
    assert run(config(instancePrefix="acme"))[0]["a"]["tags"] == {"Name": "acme-prod-a-Node"}
    assert run(config(instancePrefix="acme", instanceName="web"))[0]["a"]["tags"] == {"Name": "acme-web"}


def test_ssh(run):
    specs, _ = run(config(amiFamily="Bottlerocket", ssh={"allow": True, "publicKeyName": "ops"}))
    assert tomllib.loads(specs["a"]["bootstrap"]["bottlerocket"])["settings"]["host-containers"]["admin"]["enabled"]
    assert "ssh names no key pair" in run(config(ssh={"allow": True}))[1]


def test_a_group_gets_the_subnets_of_its_side_of_the_vpc(run):
    subnets = {side: {"eu-west-1a": {"id": f"subnet-{n}"}} for n, side in enumerate(("private", "public"))}
    for private, expected in ((True, "subnet-0"), (False, "subnet-1")):
        text = config("nodeGroups", privateNetworking=private) + yaml.safe_dump({"vpc": {"subnets": subnets}})
        assert run(text)[0]["a"]["subnetIDs"] == [expected]


def test_efa_gives_an_interface_on_each_card(run):
    specs, warnings = run(config(instanceType="p4d.24xlarge", efaEnabled=True))
    interfaces = specs["a"]["ec2"]["networkInterfaces"]
    assert [(each["networkCardIndex"], each["interfaceType"]) for each in interfaces] == [(n, "efa") for n in range(4)]
    assert "placement group" in warnings


def test_an_override_of_the_bootstrap_command(run):
    script = (
        "#!/bin/bash\nsource /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh\n"
        '/etc/eks/bootstrap.sh prod --local-disks raid0 --kubelet-extra-args "--node-labels=a=b --v=2"\n'
    )
    spec = run(config("nodeGroups", amiFamily="AmazonLinux2", overrideBootstrapCommand=script))[0]["a"]
    assert spec["bootstrap"] == {"extraArgs": "--local-disks raid0", "kubeletExtraArgs": "--v=2"}
    assert spec["labels"]["a"] == "b"

    settings = {"kubelet": {"config": {"shutdownGracePeriod": "30s"}}}
    node_config = yaml.safe_dump({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": settings})
    assert run(config(overrideBootstrapCommand=node_config))[0]["a"]["bootstrap"] == {"nodeConfig": settings}


def test_a_fargate_profile(run):
    assert run(SAMPLE)[0]["jobs"] == {
        "cluster": "prod",
        "selectors": [{"namespace": "jobs", "labels": {"compute": "fargate"}}],
        "subnetIDs": ["subnet-a1"],
        "tags": {"env": "prod"},
        "iam": {"roleARN": "arn:aws:iam::111122223333:role/pods"},
        "adopt": {"name": "jobs"},
    }


def test_a_group_on_its_own_template_gets_no_machine_defaults(run):
    specs, warnings = run(config(launchTemplate={"id": "lt-a1", "version": "2"}, volumeSize=50))
    assert specs["a"].keys() == {"cluster", "scaling", "labels", "iam", "launchTemplate", "adopt"}
    assert specs["a"]["launchTemplate"] == {"source": "Existing", "id": "lt-a1", "version": 2}
    assert "volumeSize is not carried over" in warnings


def test_what_drover_refuses_or_does_not_know_is_named(run):
    specs, warnings = run(config(amiFamily="AmazonLinux2", maxPodsPerNode=20, outpostARN="a", lables={"a": "b"}))
    assert "bootstrap" not in specs["a"]
    for named in ("bootstrap.kubeletExtraArgs", "outpostARN", "lables.a"):
        assert f"{named} is not carried over" in warnings


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "it is empty"),
        ("kind: Deployment", "no ClusterConfig"),
        ("kind: ClusterConfig\nnodeGroups: [", "not valid YAML"),
        ("kind: ClusterConfig", "metadata.name is missing"),
        ("kind: ClusterConfig\nmetadata: {name: a}", "no node group"),
        (config(minSize="few"), "managedNodeGroups[0].minSize must be a whole number"),
        (config(minSize=5, maxSize=2), "min (5) is above max (2)"),
        (config(taints=[{"key": "a", "effect": "Never"}]), "taints must each have the effect"),
        (config(instanceSelector={"vCPUs": 2}), "instanceSelector"),
        (config("nodeGroups", subnets=["unlisted"]), "no id for its subnet unlisted"),
        (f"{config()}---\n{config()}", "lists a twice"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input_gets_a_clear_error_and_no_output(drover, text, problem):
    done = drover("import", "eksctl", "-", stdin=text)
    assert (done.returncode, done.stdout) == (1, "")
    assert problem in done.stderr


def test_a_warning_neither_steers_the_terminal_nor_forges_a_line(drover):
    config = 'kind: ClusterConfig\nmetadata: {name: a}\nmanagedNodeGroups: [{name: web, "\\e[2J\\nerror: x": 1}]\n'
    done = drover("import", "eksctl", "-", stdin=config)
    assert r"web: \u{1b}[2J\nerror: x is not carried over" in done.stderr


@pytest.mark.parametrize("invisible", ["\x1b[2J", "\x9b2J", "\u202e"])
def test_a_manifest_spells_out_invisible_characters_and_keeps_them(drover, run, invisible):
    text = config(preBootstrapCommands=[f"echo {invisible}"])

    assert invisible not in drover("import", "eksctl", "-", stdin=text).stdout
    assert invisible in run(text)[0]["a"]["bootstrap"]["preUserData"]


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (
            "set -u\nsource /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh\necho ${INSTANCE_ID}",
            "only eksctl's helper",
        ),
        ("#!/usr/bin/env python3\nprint(1)", "only shell can join"),
    ],
)
def test_an_override_that_could_not_run_is_named(run, command, named):
    group = {"amiFamily": "AmazonLinux2", "preBootstrapCommands": ["echo a"], "overrideBootstrapCommand": command}
    specs, warnings = run(config("nodeGroups", **group))
    assert specs["a"]["bootstrap"] == {"preUserData": "echo a"}
    assert named in warnings
