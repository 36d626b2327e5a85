"""drover under the shipped IAM policies alone, set up as the manual says."""

import json
import os
import re
import subprocess
import time

import boto3
import pytest
from botocore.exceptions import ClientError

from harness import GROUP_KINDS, NODE_KINDS, REPOSITORY, aws, drover, operator, sandbox, size, together
from harness.control import environment_of
from harness.identity import trust
from harness.outsider import Outsider, imported

MANAGED, SELF_MANAGED = "NodeGroup", "SelfManagedNodeGroup"
OPERATOR = {"AWS": "arn:aws:iam::123456789012:user/operator"}
LICENCE = "arn:aws:license-manager:us-east-1:123456789012:license-configuration:lic-0123456789abcdef0123456789abcdef"
slow = pytest.mark.slow


def read(path):
    return (REPOSITORY / path).read_text()


class Role:
    """A role of the cluster's account with some of the shipped policies."""

    def __init__(self, scene, stem, trust_policy, *policies):
        self.iam, self.name = scene.cluster.aws("iam"), scene.name(stem)
        self.arn = self.iam.create_role(RoleName=self.name, AssumeRolePolicyDocument=trust_policy)["Role"]["Arn"]
        for name in policies:
            self.put(name)

    def put(self, name, text=None):
        document = json.dumps(json.loads(text or read(f"deploy/iam/{name}.json")))
        self.iam.put_role_policy(RoleName=self.name, PolicyName=name, PolicyDocument=document)

    def remove(self, name):
        self.iam.delete_role_policy(RoleName=self.name, PolicyName=name)


def run_as_role(scene, *more_policies, stem="capacity-operator"):
    """The operator reaches the scene's cluster through a role that has none of the sandbox's additions."""
    role = Role(scene, stem, trust(OPERATOR), "operator-policy", *more_policies)
    statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Resource": role.arn}
    sandbox("POST", "/operator/policy", statements=[statement])
    scene.cluster.patch(assumeRole={"arn": role.arn})
    scene.cluster.wait_ready()
    return role


def client_of(keys, service):
    return boto3.client(
        service,
        endpoint_url=os.environ["SANDBOX_URL"],
        aws_access_key_id=keys["accessKeyId"],
        aws_secret_access_key=keys["secretAccessKey"],
    )


def live_and_go(groups):
    """Each is made, tagged, given new nodes and deleted."""
    for group in groups:
        group.wait_ready()
    before = {group: group.instance_ids() for group in groups if group.kind in NODE_KINDS}
    for group in groups:
        group.patch(tags={"team": None, "cost": "b"})
    for group in groups:
        group.wait_ready()
    for group in before:
        group.until("its tags", lambda group=group: all("cost" in each["tags"] for each in group.instances()))
        group.patch(diskSize=40)
    for group, old in before.items():
        group.wait_ready()
        assert group.instance_ids().isdisjoint(old)
    for group in groups:
        group.delete(wait=False)
    for group in groups:
        group.wait_gone()


def one_of_each(scene):
    return [scene.group(kind, kind.lower(), tags={"team": "a"}) for kind in GROUP_KINDS]


def assert_untouched(scene, group, instances):
    assert group.instance_ids() == instances
    assert [node for node in group.nodes() if node["spec"].get("unschedulable")] == []
    assert scene.evictions() == []


def test_the_policy_can_be_kept_to_a_named_cluster(scene, tmp_path):
    other, cluster = scene.cluster, scene.borrow_cluster()
    role = run_as_role(scene, "adoption")
    [recipe] = re.findall(r"^sed .*named-clusters.json$", read("docs/security.md"), re.M)
    (tmp_path / "deploy").symlink_to(REPOSITORY / "deploy")
    subprocess.run(["sh", "-c", recipe], cwd=tmp_path, env=os.environ | {"CLUSTER": cluster.eks_name}, check=True)
    scope = (tmp_path / "named-clusters.json").read_text()
    role.put("named-clusters", scope)
    theirs = scene.group(SELF_MANAGED, "theirs", cluster=other.name, scaling=size(0, least=0))
    eks_template = scene.group(MANAGED, "plain", launchTemplate={"source": "EKS"}, tags={"team": "a"})

    live_and_go([*one_of_each(scene), eks_template])

    status = theirs.wait_ready()
    statements = json.loads(read("deploy/iam/operator-policy.json"))["Statement"] + json.loads(scope)["Statement"]
    keys = sandbox("POST", "/principals", name=scene.name("scoped"), policy={"Statement": statements})
    for service, call, request in (
        ("eks", "describe_cluster", {"name": other.eks_name}),
        ("autoscaling", "delete_auto_scaling_group", {"AutoScalingGroupName": status["awsName"]}),
        ("ec2", "delete_launch_template", {"LaunchTemplateId": status["launchTemplate"]["id"]}),
        ("iam", "delete_role", {"RoleName": status["roleARN"].rpartition("/")[2]}),
    ):
        with pytest.raises(ClientError, match="explicit deny"):
            getattr(client_of(keys, service), call)(**request)


@pytest.mark.waive("permitted")
def test_adoption_waits_for_its_policy_and_needs_it_only_once(scene):
    scene.borrow_cluster()
    borrowed, role, outsider = time.time(), run_as_role(scene), Outsider(scene)
    names = [outsider.managed("managed"), outsider.self_managed("plain"), outsider.fargate("serverless")]
    outsider.wait(*names[:2])
    groups = [scene.apply(each) for each in imported(scene)[0].values()]
    assert len(groups) == 3

    for group in groups:
        assert "AdoptGroups of deploy/iam/adoption.json" in group.wait_stalled("AccessDenied")
    assert [call for call in scene.writes() if not call["error"] and call["action"] != "AssumeRole"] == []
    assert [each for each in scene.kube_writes(borrowed) if each["resource"] in ("nodes", "pods/eviction")] == []

    role.put("adoption")
    for group in groups:
        group.wait_ready()
    role.remove("adoption")
    since = time.time()
    for group in groups:
        group.patch(tags={"team": "a"}, deletionPolicy="Delete")
    for group in groups:
        group.wait_ready()
        group.delete(wait=False)
    for group in groups:
        group.wait_gone()
    assert [call["message"] for call in scene.writes(since) if "not authorized" in str(call["message"])] == []


@slow
@pytest.mark.waive("permitted")
@pytest.mark.parametrize("kind", NODE_KINDS)
def test_a_role_that_may_not_be_passed_holds_a_change_before_any_drain(scene, kind):
    group = scene.group(kind)
    group.wait_ready()
    scene.workload(group, replicas=2)
    instances, iam, name = group.instance_ids(), aws("iam"), scene.name("ours")
    arn = iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust({"Service": "ec2.amazonaws.com"}))["Role"][
        "Arn"
    ]
    for policy in ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly"):
        iam.attach_role_policy(RoleName=name, PolicyArn=f"arn:aws:iam::aws:policy/{policy}")

    group.patch(iam={"roleARN": arn})
    assert "ARN to the statement PassDroverRoles" in group.wait_stalled("AccessDenied")
    assert_untouched(scene, group, instances)

    [statement] = [
        each
        for each in json.loads(read("deploy/iam/operator-policy.json"))["Statement"]
        if each["Sid"] == "PassDroverRoles"
    ]
    sandbox("POST", "/operator/policy", statements=[statement | {"Resource": arn}])
    assert group.wait_ready()["roleARN"] == arn


@slow
@pytest.mark.waive("permitted")
@pytest.mark.parametrize("kind", NODE_KINDS)
def test_a_launch_that_is_denied_holds_a_roll_before_any_drain(scene, kind):
    scene.borrow_cluster()
    role, group = run_as_role(scene), scene.group(kind)
    group.wait_ready()
    scene.workload(group, replicas=2)
    instances, policy = group.instance_ids(), json.loads(read("deploy/iam/operator-policy.json"))
    policy["Statement"] = [each for each in policy["Statement"] if each["Sid"] != "Launch"]
    role.put("operator-policy", json.dumps(policy))

    group.patch(diskSize=40)
    assert "the statements Launch" in group.wait_stalled("AccessDenied")
    assert_untouched(scene, group, instances)

    role.put("operator-policy")
    group.wait_ready()
    assert group.instance_ids().isdisjoint(instances)


@slow
@pytest.mark.waive("permitted")
def test_an_operator_whose_role_is_named_like_a_nodes_changes_no_role(scene):
    scene.borrow_cluster()
    run_as_role(scene, stem=f"drover-{scene.id}-operator")
    assert "NeverItsOwnRole" in scene.group(MANAGED).wait_stalled("AccessDenied")
    assert [call for call in scene.writes() if call["service"] == "iam" and not call["error"]] == []


@slow
def test_an_adopted_group_on_the_latest_version_is_sent_its_number(scene):
    outsider = Outsider(scene)
    name = outsider.self_managed("old", "$Latest", mix={"Overrides": [{"InstanceType": "m6i.large"}]})
    outsider.wait(name)
    group = scene.apply(imported(scene)[0][name])
    group.wait_ready()
    instances = group.instance_ids()

    group.patch(instanceTypes=["m6i.large", "m5.large"])
    group.wait_ready()
    launch = group.describe()["MixedInstancesPolicy"]["LaunchTemplate"]
    assert (launch["LaunchTemplateSpecification"]["Version"], len(launch["Overrides"])) == ("1", 2)
    assert group.instance_ids() == instances


@slow
def test_a_licence_needs_no_further_right(scene):
    ec2 = {"licenseSpecifications": [{"licenseConfigurationARN": LICENCE}]}
    for group in [scene.group(kind, kind.lower(), ec2=ec2) for kind in NODE_KINDS]:
        group.wait_ready()
        assert group.template_data()["LicenseSpecifications"] == [{"LicenseConfigurationArn": LICENCE}]


@slow
@pytest.mark.exclusive
@pytest.mark.parametrize(
    "readings",
    [
        {"trialLaunchNamesTemplate": False, "accessEntryPassesRoleTo": "ec2.amazonaws.com"},
        {"updateNamesTemplateVersion": True, "accessEntryPassesRoleTo": "none"},
    ],
    ids=["trial-launch", "update"],
)
def test_the_policy_works_under_the_other_readings_of_unconfirmed_rules(scene, readings):
    sandbox("POST", "/behaviour", **readings)
    try:
        live_and_go(one_of_each(scene))
    finally:
        sandbox("POST", "/behaviour", **dict.fromkeys(readings))
    assert "CreateAccessEntry" in {call["action"] for call in scene.writes()}


@slow
@pytest.mark.exclusive
def test_a_role_that_is_slow_to_work_stalls_no_group(scene):
    def new_role(kind, scene):
        group = scene.group(kind)
        group.wait_ready()
        return group

    def late_policies(scene):
        fault = scene.fault("AttachRolePolicy", count=-1)
        group = scene.group(MANAGED)
        group.until("the role", lambda: scene.fault_hits(fault))
        [role] = group.resources()["roles"]

        def eks_sees_the_bare_role():
            request = {"clusterName": "demo", "nodegroupName": scene.name("probe"), "subnets": scene.cluster.subnets()}
            with pytest.raises(ClientError) as refusal:
                aws("eks").create_nodegroup(**request, nodeRole=role["id"])
            return "Managed Policies" in str(refusal.value)

        group.until("EKS to see the role", eks_sees_the_bare_role)
        scene.clear_fault(fault)
        group.wait_ready()
        assert any("Managed Policies" in str(call["message"]) for call in group.writes())
        return group

    def never_stalled(make):
        def scenario(scene):
            conditions = [
                each for item in make(scene).history() for each in item.get("status", {}).get("conditions", [])
            ]
            assert [each for each in conditions if (each["type"], each["status"]) == ("Stalled", "True")] == []

        return scenario

    sandbox("POST", "/timings", iam_propagation=8)
    makers = {kind: lambda scene, kind=kind: new_role(kind, scene) for kind in GROUP_KINDS} | {"late": late_policies}
    together({name: never_stalled(make) for name, make in makers.items()})


@slow
def test_an_ipv6_cluster_needs_only_the_policy_of_the_install_guide(scene):
    scene.new_cluster({"ipFamily": "ipv6", "account": "666666666666"}, accountID="666666666666")
    [(name, file)] = re.findall(
        r"create-policy --policy-name (\S+) --policy-document file://(\S+)", read("docs/install.md")
    )
    iam, arn = scene.cluster.aws("iam"), f"arn:aws:iam::666666666666:policy/{name}"
    iam.delete_policy(PolicyArn=arn)
    run_as_role(scene)
    groups = [scene.group(kind, kind.lower()) for kind in NODE_KINDS]
    for group in groups:
        assert f"create it from {file}" in group.wait_stalled("AwsError")
        assert group.instances(ended=True) == []

    iam.create_policy(PolicyName=name, PolicyDocument=read(file))
    for group in groups:
        role = {"RoleName": group.wait_ready()["roleARN"].rpartition("/")[2]}
        assert arn in [each["PolicyArn"] for each in iam.list_attached_role_policies(**role)["AttachedPolicies"]]
        assert iam.list_role_policies(**role)["PolicyNames"] == []


def chain_from_pod_identity(scene):
    """The two roles of the manual, and the environment of a pod that has the first."""
    pods = re.search(r"--assume-role-policy-document '(.*?)'", read("docs/install.md"), re.DOTALL)[1]
    home = Role(scene, "home-operator", pods)
    documented = re.search(r"--assume-role-policy-document '(.*?\]})'", read("docs/accounts.md"), re.DOTALL)[1]
    document = documented.replace("""'"$OPERATOR"'""", home.arn)
    away = Role(scene, "away-operator", document, "operator-policy")
    add_on = read("deploy/iam/assume-roles.json").replace("arn:*:iam::444455556666:role/capacity-operator", away.arn)
    home.put("assume-roles", add_on)
    return away, document, environment_of(sandbox("POST", "/principals", name="operator", podIdentity=home.arn))


@slow
@pytest.mark.exclusive
@pytest.mark.waive("permitted")
def test_pod_identity_assumes_a_role_that_is_set_up_as_documented(scene):
    away, document, pod = chain_from_pod_identity(scene)
    without_tags = json.loads(document)
    del without_tags["Statement"][1]
    away.iam.update_assume_role_policy(RoleName=away.name, PolicyDocument=json.dumps(without_tags))
    operator.start(env=pod)
    cluster = scene.borrow_cluster(assumeRole={"arn": away.arn, "externalID": "fleet-1"})
    group = scene.group(SELF_MANAGED)
    assert "allow sts:TagSession in two places" in cluster.wait_reason("AccessDenied")

    done = drover("doctor", "--as-operator", "-n", scene.namespace, "-o", "json", code=1, env=pod)
    found = {each["check"]: each for each in json.loads(done.stdout) if each["subject"] == repr(cluster)}
    for check in ("Status", "Credentials"):
        assert "sts:TagSession in two places" in found[check]["message"]
        assert found[check]["fix"] is None

    away.iam.update_assume_role_policy(RoleName=away.name, PolicyDocument=document)
    group.wait_ready()
    group.delete()
    cluster.delete()
