"""The whole sandbox through `run`, with a shell script in the operator's place."""

import base64
import contextlib
import datetime
import json
import os
import signal
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from unittest import mock

import boto3
import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from sandbox.toolchain import HOME

REPORT_AND_WAIT = "import json, os; print(json.dumps(dict(os.environ)), flush=True); raise SystemExit(int(input()))"
OPERATOR = """#!/bin/sh
exec python -c 'import json, os, signal, sys
print(json.dumps({"args": sys.argv[1:], "env": dict(os.environ)}), flush=True)
signal.pause()' "$@"
"""
USERS_OWN = {"AWS_PROFILE": "real", "AWS_SESSION_TOKEN": "real", "https_proxy": "real", "KUBECONFIG": "real"}


class Sandbox:
    def __init__(self, process):
        self.process = process
        self.env = json.loads(process.stdout.readline())

    def route(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.env["SANDBOX_URL"] + path, data, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            text = reply.read()
        return list(map(json.loads, text.splitlines())) if path == "/operator/logs" else json.loads(text)

    def aws(self, service):
        keys = (self.env["AWS_ACCESS_KEY_ID"], self.env["AWS_SECRET_ACCESS_KEY"])
        return boto3.Session(*keys, region_name="us-east-1").client(service, endpoint_url=self.env["AWS_ENDPOINT_URL"])

    def kubectl(self, *args, kubeconfig=None, text=None):
        command = ["kubectl", "--kubeconfig", kubeconfig or self.env["TARGET_KUBECONFIG"], *args]
        return subprocess.run(command, env=self.env, input=text, capture_output=True, text=True, check=True).stdout

    def status_with(self, token, path="/api/v1/nodes", patch=None):
        cluster = self.aws("eks").describe_cluster(name="demo")["cluster"]
        tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificateAuthority"]["data"]).decode())
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"}
        request = urllib.request.Request(cluster["endpoint"] + path, patch, headers, method="PATCH" if patch else "GET")
        try:
            return opener.open(request).status
        except urllib.error.HTTPError as error:
            return error.code


@contextlib.contextmanager
def running(folder):
    binary = folder / "operator"
    binary.write_text(OPERATOR)
    binary.chmod(0o755)
    env = {**os.environ, **USERS_OWN, "DROVER_BIN": str(binary), "TMPDIR": str(folder)}
    command = [HOME / "run", "--", "python", "-c", REPORT_AND_WAIT]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Sandbox(process)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with running(tmp_path_factory.mktemp("run")) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def operator_env(sandbox, until):
    return until(lambda: sandbox.route("GET", "/operator/logs"))[0]["env"]


def eks_token(env, cluster="demo", age=0, expires=60, secret=None):
    url = "https://sts.us-east-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15"
    request = AWSRequest("GET", url, headers={"x-k8s-aws-id": cluster} if cluster else {})
    keys = Credentials(env["AWS_ACCESS_KEY_ID"], secret or env["AWS_SECRET_ACCESS_KEY"])
    signed_at = datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=age)
    with mock.patch("botocore.auth.get_current_datetime", return_value=signed_at):
        SigV4QueryAuth(keys, "sts", "us-east-1", expires).add_auth(request)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(request.url.encode()).decode().rstrip("=")


def processes_using(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(str(folder).encode() in (process / name).read_bytes() for name in ("cmdline", "environ")):
                found.append(process.name)
    return found


def test_nothing_of_the_users_gets_in(sandbox, operator_env):
    for env in (sandbox.env, operator_env):
        assert "real" not in env.values()
        assert list(Path(env["HOME"]).glob(".aws")) == []
    assert operator_env["AWS_ACCESS_KEY_ID"] != sandbox.env["AWS_ACCESS_KEY_ID"]


@pytest.mark.parametrize(
    ("how", "status"),
    [
        ({}, 200),
        ({"age": 14}, 200),
        ({"age": 16}, 401),
        ({"cluster": "other"}, 401),
        ({"cluster": None}, 401),
        ({"expires": 901}, 401),
        ({"secret": "wrong"}, 401),
    ],
)
def test_auth_15_and_16_the_target_takes_only_a_fresh_token_signed_for_it(sandbox, operator_env, how, status):
    assert sandbox.status_with(eks_token(operator_env, **how)) == status


def test_a_token_of_an_unmapped_principal_is_refused(sandbox):
    policy = {"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
    user = sandbox.route("POST", "/principals", {"name": "stranger", "policy": policy})
    keys = {"AWS_ACCESS_KEY_ID": user["accessKeyId"], "AWS_SECRET_ACCESS_KEY": user["secretAccessKey"]}
    assert sandbox.status_with(eks_token(keys)) == 401
    assert sandbox.status_with("k8s-aws-v1.bm9uc2Vuc2U") == 401


def test_kube_writes_lists_the_operators_writes_and_refusals_alone(sandbox, operator_env, until):
    sandbox.route("DELETE", "/kube-writes")
    sandbox.kubectl("create", "configmap", "by-the-administrator")
    token = eks_token(operator_env)
    assert sandbox.status_with(token) == 200
    assert sandbox.status_with(token, "/api/v1/namespaces/kube-system/configmaps/aws-auth", b"{}") == 200
    assert sandbox.status_with(token, "/api/v1/secrets") == 403
    until(lambda: len(sandbox.route("GET", "/kube-writes")) >= 2)
    writes = sorted(sandbox.route("GET", "/kube-writes"), key=lambda each: each["time"])
    assert [(each["cluster"], each["verb"], each["name"], each["code"]) for each in writes] == [
        ("demo", "patch", "aws-auth", 200),
        ("demo", "list", None, 403),
    ]
    since = datetime.datetime.fromisoformat(writes[1]["time"]).timestamp()
    assert sandbox.route("GET", f"/kube-writes?since={since}") == writes[1:]


def test_the_operator_is_killed_and_started_with_other_arguments(sandbox, operator_env, until):
    assert sandbox.route("POST", "/operator/kill") == {"killed": True}
    assert not sandbox.route("GET", "/operator")["running"]
    sandbox.route("POST", "/operator/start", {"args": ["run", "--other"], "env": {"ADDED": "1", "AWS_REGION": None}})
    until(lambda: sandbox.route("GET", "/operator/logs")[-1]["args"] == ["run", "--other"])
    env = sandbox.route("GET", "/operator/logs")[-1]["env"]
    assert (env["ADDED"], env.get("AWS_REGION"), env["KUBECONFIG"]) == ("1", None, operator_env["KUBECONFIG"])


def test_a_wipe_ignores_finalizers(sandbox, until):
    management = {"kubeconfig": sandbox.env["KUBECONFIG"]}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"kind": "Probe", "plural": "probes"}
    spec = {"group": "eks.drover.dev", "scope": "Cluster", "names": names, "versions": [version]}
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    crd["metadata"] = {"name": "probes.eks.drover.dev"}
    sandbox.kubectl("create", "-f", "-", text=json.dumps(crd), **management)
    until(lambda: "probes" in sandbox.kubectl("api-resources", **management))
    metadata = {"name": "lost", "finalizers": ["example.com/never"]}
    probe = {"apiVersion": "eks.drover.dev/v1", "kind": "Probe", "metadata": metadata}
    sandbox.kubectl("create", "--validate=false", "-f", "-", text=json.dumps(probe), **management)
    sandbox.route("POST", "/management/wipe")
    assert sandbox.kubectl("get", "probes", "-o", "name", **management) == ""
    assert sandbox.route("GET", "/operator")["running"]


def test_all_three_kinds_of_capacity_run_pods(sandbox, until):
    eks, ec2, iam = map(sandbox.aws, ("eks", "ec2", "iam"))
    cluster = eks.describe_cluster(name="demo")["cluster"]
    private = ec2.describe_subnets(Filters=[{"Name": "tag:Name", "Values": ["demo-private-a"]}])["Subnets"][0][
        "SubnetId"
    ]
    node_role = iam.get_role(RoleName="demo-node")["Role"]["Arn"]
    eks.create_nodegroup(
        clusterName="demo", nodegroupName="managed", subnets=[private], nodeRole=node_role, labels={"on": "managed"}
    )

    details = {
        "name": "demo",
        "apiServerEndpoint": cluster["endpoint"],
        "certificateAuthority": cluster["certificateAuthority"]["data"],
        "cidr": cluster["kubernetesNetworkConfig"]["serviceIpv4Cidr"],
    }
    spec = {"cluster": details, "kubelet": {"flags": ["--node-labels=on=asg"]}}
    node_config = json.dumps({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec})
    image = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"
    template = {
        "ImageId": sandbox.aws("ssm").get_parameter(Name=image)["Parameter"]["Value"],
        "InstanceType": "t3.medium",
        "IamInstanceProfile": {"Name": "demo-node"},
        "SecurityGroupIds": [cluster["resourcesVpcConfig"]["clusterSecurityGroupId"]],
        "UserData": base64.b64encode(node_config.encode()).decode(),
    }
    ec2.create_launch_template(LaunchTemplateName="own", LaunchTemplateData=template)
    sandbox.aws("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName="own",
        LaunchTemplate={"LaunchTemplateName": "own"},
        MinSize=1,
        MaxSize=1,
        VPCZoneIdentifier=private,
        Tags=[{"Key": "kubernetes.io/cluster/demo", "Value": "owned", "PropagateAtLaunch": True}],
    )

    trust = {"Effect": "Allow", "Principal": {"Service": "eks-fargate-pods.amazonaws.com"}, "Action": "sts:AssumeRole"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    eks.create_fargate_profile(
        clusterName="demo",
        fargateProfileName="pods",
        podExecutionRoleArn=iam.create_role(RoleName="pods", AssumeRolePolicyDocument=policy)["Role"]["Arn"],
        subnets=[private],
        selectors=[{"namespace": "default", "labels": {"run": "fargate"}}],
    )
    profile = {"clusterName": "demo", "fargateProfileName": "pods"}
    until(lambda: eks.describe_fargate_profile(**profile)["fargateProfile"]["status"] == "ACTIVE")

    for name, selector in (("managed", {"on": "managed"}), ("asg", {"on": "asg"}), ("fargate", {})):
        sandbox.kubectl("run", name, "--image=app", "--overrides", json.dumps({"spec": {"nodeSelector": selector}}))
    sandbox.kubectl("wait", "--for=condition=Ready", "--timeout=90s", "pod/managed", "pod/asg", "pod/fargate")
    assert sandbox.kubectl("get", "pod/fargate", "-o", "jsonpath={.spec.nodeName}").startswith("fargate-")
    until(
        lambda: eks.describe_nodegroup(clusterName="demo", nodegroupName="managed")["nodegroup"]["status"] == "ACTIVE"
    )


def test_the_commands_exit_code_is_passed_on_and_the_logs_are_kept(sandbox):
    """Ends the shared sandbox, and so must be the last to use it."""
    sandbox.process.communicate("7\n")
    assert sandbox.process.returncode == 7
    assert (Path(sandbox.env["SANDBOX_LOGS"]) / "operator.log").exists()
    assert not Path(sandbox.env["KUBECONFIG"]).exists()


def test_nothing_outlives_a_sandbox_that_is_killed(tmp_path, until):
    with running(tmp_path) as sandbox:
        assert len(processes_using(tmp_path)) >= 9
        sandbox.process.send_signal(signal.SIGKILL)
        until(lambda: not processes_using(tmp_path))
    assert not Path(sandbox.env["KUBECONFIG"]).exists()
