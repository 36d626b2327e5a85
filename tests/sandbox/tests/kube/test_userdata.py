import gzip

import pytest

from sandbox.kube.userdata import BootError, check, parse, shell
from sandbox.kube.userdata.join import dns_address
from sandbox.ports import Endpoint, Taint

ENDPOINT = Endpoint("https://api.example", "Q0E=")
KUBELET = "--node-labels=a.example/b=c --register-with-taints=d=e:NoSchedule"
HEADER = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
CLUSTER = "{name: demo, apiServerEndpoint: 'https://api.example', certificateAuthority: Q0E=, cidr: 172.20.0.0/16}"
NODE_CONFIG = f"{HEADER}spec:\n  cluster: {CLUSTER}\n"
BOOTSTRAP = "/etc/eks/bootstrap.sh demo --apiserver-endpoint https://api.example --b64-cluster-ca Q0E="
TOML = (
    '[settings.kubernetes]\ncluster-name = "demo"\napi-server = "https://api.example"\ncluster-certificate = "Q0E="\n'
)
START = (
    '[string]$Script = "$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1"\n'
    "& $Script -EKSClusterName 'demo' -APIServerEndpoint 'https://api.example' `\n  -Base64ClusterCA 'Q0E='"
)


def mime(*bodies):
    kinds = ("text/x-shellscript" if body.startswith("#!") else "application/node.eks.aws" for body in bodies)
    parts = "".join(f"--B\nContent-Type: {kind}\n\n{body}\n" for kind, body in zip(kinds, bodies, strict=True))
    return f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n{parts}--B--\n'


def flags(text):
    return f"{HEADER}spec:\n  kubelet:\n    flags: [{text!r}]\n"


def bash(*lines):
    return "\n".join(["#!/bin/bash", *lines, ""])


def powershell(*lines):
    return "\n".join(["<powershell>", *lines, "</powershell>"])


@pytest.fixture(params=["namespaces", "restricted"])
def containment(request, monkeypatch):
    if request.param == "restricted":
        monkeypatch.setattr(shell, "can_isolate", lambda: False)
    elif not shell.can_isolate():
        pytest.skip("this machine does not allow user namespaces")
    return request.param


@pytest.mark.parametrize(
    ("os", "user_data"),
    [
        ("AL2023", mime(bash("echo hi"), NODE_CONFIG, flags(KUBELET))),
        ("AL2023", gzip.compress(f"{NODE_CONFIG}  kubelet: {{flags: ['{KUBELET}']}}".encode())),
        ("AL2", bash(f"{BOOTSTRAP} --kubelet-extra-args '{KUBELET}'")),
        ("AL2", mime(bash("exit 1"), bash(f"export KUBELET_EXTRA_ARGS='{KUBELET}'", BOOTSTRAP))),
        ("Bottlerocket", TOML + 'node-labels."a.example/b" = "c"\nnode-taints.d = ["e:NoSchedule"]'),
        ("Windows", powershell("Write-Host 'it''s' # don't", f"{START} -KubeletExtraArgs '{KUBELET}' 3>&1 4>&1")),
        ("Windows", powershell(f"$Extra = '{KUBELET}'", f'{START} -KubeletExtraArgs "$Extra"', "if ($x) { exit 1 }")),
    ],
)
def test_user_data_that_joins(cluster, os, user_data):
    join = parse(os, user_data)
    check(join, cluster, ENDPOINT)
    assert join.endpoint == ENDPOINT.url
    assert (join.labels, join.taints) == ({"a.example/b": "c"}, (Taint("d", "e", "NoSchedule"),))


@pytest.mark.parametrize(
    ("os", "user_data", "reason"),
    [
        ("AL2023", bash(BOOTSTRAP), "BOOT-6"),
        ("AL2023", NODE_CONFIG.replace(", cidr: 172.20.0.0/16", ""), "cidr"),
        ("AL2023", NODE_CONFIG + "  labels: {}", "no field"),
        ("AL2023", NODE_CONFIG + "  kubelet: {flags: one}", "wrong type"),
        ("AL2023", mime(NODE_CONFIG).removesuffix("--B--\n"), "not valid MIME"),
        ("AL2023", mime(NODE_CONFIG, bash(BOOTSTRAP)), "BOOT-4"),
        ("AL2023", mime(NODE_CONFIG, bash("nodeadm init")), "twice"),
        ("AL2023", mime(NODE_CONFIG, flags("--node-labels=node-role.kubernetes.io/worker=")), "BOOT-14"),
        ("AL2023", mime(NODE_CONFIG, flags("--register-with-taints=a=b:NO_SCHEDULE")), "effect"),
        ("AL2023", mime(NODE_CONFIG, flags("--node-labels=a=b c")), "not a flag"),
        ("AL2", BOOTSTRAP, "0 times"),
        ("AL2", bash(f"# {BOOTSTRAP}"), "0 times"),
        ("AL2", bash("set -e", "false", BOOTSTRAP), "0 times"),
        ("AL2", bash("echo it's", BOOTSTRAP), "0 times"),
        ("AL2", mime(bash(BOOTSTRAP), bash(BOOTSTRAP)), "2 times"),
        ("AL2", bash(f"{BOOTSTRAP} --ip-family ipv6"), "IPv6 needs"),
        ("AL2", bash(f"{BOOTSTRAP} --dns-cluster-ip 10.100.0.10"), "DNS"),
        ("Bottlerocket", bash(BOOTSTRAP), "not TOML"),
        ("Bottlerocket", TOML + TOML, "not TOML"),
        ("Bottlerocket", TOML.replace("api-server", "server"), "api-server"),
        ("Bottlerocket", TOML + 'node-labels.a.b = "c"', "needs quotes"),
        ("Windows", START, "0 <powershell>"),
        ("Windows", powershell(START, START), "2 times"),
        ("Windows", powershell("<#", START, "#>"), "0 times"),
        ("Windows", powershell("exit", START), "0 times"),
        ("Windows", powershell(START.replace("& ", "")), "0 times"),
        ("Windows", powershell(START, "Write-Host 'it\u2019s'"), "does not parse"),
        ("Windows", powershell(f"{START} -EKSClusterName 'demo'"), "repeated"),
        ("Windows", powershell(f"{START} -ServiceCIDR '10.100.0.0/16'"), "service range"),
    ],
)
def test_user_data_that_does_not_join(cluster, os, user_data, reason):
    with pytest.raises(BootError, match=reason):
        check(parse(os, user_data), cluster, ENDPOINT)


def test_labels_add_up_but_the_last_list_of_taints_wins():
    join = parse(
        "AL2023", mime(NODE_CONFIG, flags(KUBELET), flags("--node-labels x=y --register-with-taints z:NoExecute"))
    )
    assert (join.labels, join.taints) == ({"a.example/b": "c", "x": "y"}, (Taint("z", "", "NoExecute"),))


def test_the_dns_address_follows_the_service_range():
    assert dns_address("172.20.0.0/16") == "172.20.0.10"
    assert dns_address("fd12:3456:789a::/108") == "fd12:3456:789a::a"


@pytest.mark.usefixtures("containment")
def test_only_exported_variables_reach_bootstrap():
    join = parse(
        "AL2", bash("set -eu", "yum install -y tool", "export SHARED='a b'", "PRIVATE=1", f"{BOOTSTRAP} | tee")
    )
    assert (join.environment["SHARED"], join.environment.get("PRIVATE")) == ("a b", None)


@pytest.mark.usefixtures("containment")
def test_a_script_changes_nothing_on_this_machine(tmp_path):
    kept = tmp_path / "kept"
    kept.write_text("before")
    script = bash(f"echo after > {kept}", f"/bin/rm {kept}", f"PATH=/bin; touch {tmp_path}/new", BOOTSTRAP)
    assert parse("AL2", script).cluster_name == "demo"
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "before")]


def test_a_script_may_write_files_in_its_own_root():
    if not shell.can_isolate():
        pytest.skip("this machine does not allow user namespaces")
    script = bash(
        "set -euo pipefail",
        "exec > >(tee /var/log/user-data.log) 2>&1",
        "for n in {1..20000}; do echo $n; done | /usr/bin/logger 2>/dev/null",
        "echo 1 > /proc/sys/sandbox-test",
        "cat <<'EOF' > /etc/profile.d/pods.sh\nexport USE_MAX_PODS=false\nEOF",
        "source /etc/profile.d/pods.sh",
        BOOTSTRAP,
    )
    assert parse("AL2", script).settings["use-max-pods"] == "false"


@pytest.mark.usefixtures("containment")
def test_a_sourced_here_document_shares_the_shell():
    def script(text):
        return bash(f"source /dev/fd/9 9<<'END'\n{text}\nEND", BOOTSTRAP)

    assert parse("AL2", script("export SHARED=1")).environment["SHARED"] == "1"
    with pytest.raises(BootError, match="0 times"):
        parse("AL2", script("exit 1"))
