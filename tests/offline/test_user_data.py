"""Rendered user data, read by parsers that are not drover's: email, tomllib, PyYAML, jsonschema and bash."""

import email
import tomllib

import jsonschema
import pytest
import yaml

from sandbox.kube.userdata import parse

ENDPOINT = "https://demo.example.com"
MARKS = {
    "labels": {"example.com/pool": "007", "empty": ""},
    "taints": [{"key": "dedicated", "value": "true", "effect": "NoSchedule"}],
}
AWKWARD_SCRIPTS = [
    "#!/bin/bash\necho \"it's $(date)\" `id` '$HOME' \\\\ \n",
    "#!/bin/bash\ncat <<'EOF'\n--//\n--//--\nContent-Type: text/plain\n\n--BOUNDARY--\nEOF\n",
    "#!/bin/bash\necho 'naïve 日本語 🐑'",
    "#!/bin/bash\necho one\r\n\r\n",
    "#!/bin/bash\necho " + "long" * 400 + "\n\n\n",
]


def parts(user_data, content_type):
    message = email.message_from_bytes(user_data.encode())
    assert not any(part.defects for part in message.walk())
    found = (part for part in message.walk() if part.get_content_type() == content_type)
    return [part.get_payload(decode=True).decode() for part in found]


@pytest.mark.parametrize("script", AWKWARD_SCRIPTS, ids=["quotes", "boundaries", "unicode", "crlf", "long"])
def test_a_script_comes_out_of_mime_byte_for_byte(render, script):
    for spec in ({}, {"kind": "NodeGroup"}, {"kind": "NodeGroup", "amiType": "AL2_x86_64"}):
        assert parts(render(**spec, bootstrap={"preUserData": script}), "text/x-shellscript") == [script]


def test_bash_calls_bootstrap_once_with_what_the_pre_script_exported(render):
    bootstrap = {
        "preUserData": "export GREETING='it'\\''s $5 `café`'\n",
        "postUserData": "echo done",
        "kubeletExtraArgs": "--max-pods=17",
    }
    join = parse("AL2", render(amiType="AL2_x86_64", bootstrap=bootstrap, **MARKS))

    assert join.environment["GREETING"] == "it's $5 `café`"
    assert (join.cluster_name, join.endpoint, join.dns) == ("demo", ENDPOINT, ("10.77.0.10",))
    assert (join.max_pods, dict(join.labels), len(join.taints)) == (17, MARKS["labels"], 1)


def test_bottlerocket_is_one_toml_document(render):
    extra = '[settings]\nmotd = """a "quoted" \\\\ naïve\nline"""\n'
    text = render(amiType="BOTTLEROCKET_x86_64", bootstrap={"bottlerocket": extra}, **MARKS)
    settings = tomllib.loads(text)["settings"]

    assert settings["motd"] == tomllib.loads(extra)["settings"]["motd"]
    assert settings["kubernetes"]["api-server"] == ENDPOINT
    assert settings["kubernetes"]["node-labels"] == MARKS["labels"]
    assert settings["kubernetes"]["node-taints"] == {"dedicated": ["true:NoSchedule"]}


@pytest.fixture
def node_config(render):
    given = {"kubelet": {"config": {"maxPods": 58, "evictionHard": {"memory.available": "100"}, "cgroupRoot": "no"}}}
    [text] = parts(render(bootstrap={"nodeConfig": given}, **MARKS), "application/node.eks.aws")
    return yaml.safe_load(text)


def test_node_config_keeps_its_types_in_yaml(node_config):
    spec = node_config["spec"]
    assert spec["cluster"] == {
        "name": "demo",
        "apiServerEndpoint": ENDPOINT,
        "certificateAuthority": "Y2VydGlmaWNhdGU=",
        "cidr": "10.77.0.0/16",
    }
    expected = {"maxPods": 58, "evictionHard": {"memory.available": "100"}, "cgroupRoot": "no"}
    assert expected.items() <= spec["kubelet"]["config"].items()
    assert "--register-with-taints=dedicated=true:NoSchedule" in spec["kubelet"]["flags"]


def test_node_config_fits_nodeadms_schema(node_config, shared):
    crd = yaml.safe_load((shared / "cases/nodeconfig-crd.yaml").read_text())
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    fields = schema["properties"]["spec"]["properties"]
    # The schema types each kubelet setting as an object, though nodeadm takes any value.
    fields["kubelet"]["properties"]["config"]["additionalProperties"] = True
    for strict in (schema, schema["properties"]["spec"], fields["cluster"], fields["kubelet"]):
        strict["additionalProperties"] = False

    jsonschema.validate(node_config, schema)


def test_the_variables_of_bootstrap_sh_count_beside_the_labels_and_taints(render):
    script = "export KUBELET_EXTRA_ARGS=--max-pods=17\nexport DNS_CLUSTER_IP=169.254.20.10"
    join = parse("AL2", render(amiType="AL2_x86_64", bootstrap={"preUserData": script}, **MARKS))

    assert (join.max_pods, join.dns) == (17, ("169.254.20.10",))
    assert (join.labels, len(join.taints)) == (MARKS["labels"], 1)
