"""Nodes work in networks as other tools build them, and are no more open than asked."""

import json

import pytest

from harness import GROUP_KINDS, NODE_KINDS, drover, sandbox
from harness.changes import new_ami
from harness.outsider import Outsider
from harness.plans import in_git, run_plan

MANAGED, SELF_MANAGED = NODE_KINDS


def network_of(group):
    [instance] = group.instances()
    return sandbox("GET", f"/instances/{instance['id']}/network")


def as_terraform_builds_it(scene):
    """A cluster with one node of the module's, and that node's security group."""
    cluster, outsider = scene.new_cluster({"layout": "terraform"}), Outsider(scene)
    named = {"Name": "group-name", "Values": [f"{cluster.eks_name}-node"]}
    theirs = outsider.ec2.describe_security_groups(Filters=[named])["SecurityGroups"][0]["GroupId"]
    template = {"id": outsider.template("module", SecurityGroupIds=[theirs])}
    outsider.wait(outsider.managed("module", template=False, launchTemplate=template))
    return cluster, theirs


def test_on_a_cluster_of_terraforms_the_advice_leads_to_working_nodes(scene):
    cluster, theirs = as_terraform_builds_it(scene)
    managed, self_managed, profile = (scene.group(kind, kind.lower()) for kind in GROUP_KINDS)

    for group in (managed, self_managed):
        assert f"set it to [{theirs}] and attachClusterSecurityGroup to false" in group.wait_reason("InvalidSpec")
        group.patch(securityGroupIDs=[theirs])
        assert "load balancer controllers need exactly one" in group.wait_reason("InvalidSpec")
        assert group.instances(ended=True) == []
        group.patch(attachClusterSecurityGroup=False)

    for group in (managed, self_managed):
        assert group.wait_ready().get("warnings", []) == []
        assert group.instances()[0]["subnet"] in cluster.subnets()
        assert network_of(group) == {"reachesDNS": True, "taggedGroups": [theirs], "sshFromAnywhere": False}
    profile.wait_ready()
    assert set(profile.describe()["subnets"]) == set(cluster.subnets())


def test_a_security_group_that_the_spec_insists_on_is_warned_of_everywhere(scene):
    cluster, _ = as_terraform_builds_it(scene)
    group = scene.group(SELF_MANAGED, attachClusterSecurityGroup=True)

    [warning] = group.wait_ready()["warnings"]

    assert "cannot reach CoreDNS" in warning
    assert not network_of(group)["reachesDNS"]
    group.until("an event", lambda: any(warning == each["message"] for each in group.events()))
    planned = run_plan([in_git(cluster), in_git(group)])
    assert "cannot reach CoreDNS" in planned.stdout + planned.stderr
    findings = json.loads(drover("doctor", "-n", scene.namespace, "-o", "json", code=1).stdout)
    assert [each["outcome"] for each in findings if "cannot reach CoreDNS" in each["message"]] == ["Failed"]


def test_ssh_under_eks_own_template_is_never_open_to_the_internet(scene):
    group = scene.group(MANAGED, launchTemplate={"source": "EKS"}, keyName="demo")
    group.wait_ready()

    own = scene.cluster.describe()["resourcesVpcConfig"]["clusterSecurityGroupId"]
    assert group.describe()["remoteAccess"]["sourceSecurityGroups"] == [own]
    assert not network_of(group)["sshFromAnywhere"]


def test_nodes_launch_in_an_account_that_turns_on_tags_in_metadata(scene):
    cluster = scene.new_cluster({"region": "sa-east-1"})
    cluster.aws("ec2").modify_instance_metadata_defaults(InstanceMetadataTags="enabled")

    for group in [scene.group(kind, kind.lower()) for kind in NODE_KINDS]:
        group.wait_ready()
        assert group.template_data()["MetadataOptions"]["InstanceMetadataTags"] == "disabled"


@pytest.mark.slow
def test_an_ipv6_cluster_refuses_what_it_cannot_run(scene):
    scene.new_cluster({"ipFamily": "ipv6"})
    cases = {
        "windows": ({"amiType": "WINDOWS_CORE_2022_x86_64"}, "no Windows nodes"),
        "custom": ({"amiType": "WINDOWS_CORE_2022_x86_64", "amiID": new_ami(os="Windows")}, "no Windows nodes"),
        "xen": ({"instanceTypes": ["t2.medium"]}, "needs Nitro instances"),
    }

    for kind in NODE_KINDS:
        for name, (spec, said) in cases.items():
            assert said in scene.group(kind, f"{name}-{kind.lower()}", **spec).wait_reason("InvalidSpec")
    assert scene.writes() == []
