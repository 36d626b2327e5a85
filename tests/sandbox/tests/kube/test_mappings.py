import dataclasses

import pytest

from sandbox.kube import aws_auth, identity
from sandbox.ports import AccessEntry, Principal

ROLE = Principal("arn:aws:iam::123456789012:role/team/nodes", "AROA1", "i-1")
LINUX = aws_auth.with_role("", ROLE.arn, "linux")
WINDOWS = aws_auth.with_role("", ROLE.arn, "windows")
PERSON = "- {rolearn: 'arn:aws:iam::123456789012:role/nodes', username: someone}\n"


@pytest.mark.parametrize(
    ("mode", "map_roles", "entry_type", "use", "reason"),
    [
        ("CONFIG_MAP", LINUX, None, "linux", None),
        ("CONFIG_MAP", WINDOWS, None, "windows", None),
        ("CONFIG_MAP", PERSON + LINUX, None, "linux", None),
        ("CONFIG_MAP", LINUX + PERSON, None, "linux", "mapped to someone"),
        ("CONFIG_MAP", LINUX, None, "windows", "eks:kube-proxy-windows"),
        ("CONFIG_MAP", LINUX.replace("role/nodes", "role/team/nodes"), None, "linux", "not mapped"),
        ("CONFIG_MAP", LINUX.replace("role/nodes", "instance-profile/nodes"), None, "linux", "not mapped"),
        ("CONFIG_MAP", LINUX + "- groups: one\n", None, "linux", None),
        ("CONFIG_MAP", LINUX + "---\n" + PERSON, None, "linux", None),
        ("CONFIG_MAP", LINUX + "-\trolearn: a\n", None, "linux", "not mapped"),
        ("CONFIG_MAP", "", "EC2_LINUX", "linux", "not mapped"),
        ("API", LINUX, None, "linux", "not mapped"),
        ("API", "", "EC2_LINUX", "linux", None),
        ("API", "", "EC2_LINUX", "windows", "AUTH-12"),
        ("API", "", "EC2", "linux", "mapped to system:node:i-1"),
        ("API_AND_CONFIG_MAP", LINUX, None, "linux", None),
        ("API_AND_CONFIG_MAP", LINUX, "STANDARD", "linux", "AUTH-12"),
    ],
)
def test_which_mappings_let_a_kubelet_in(cluster, mode, map_roles, entry_type, use, reason):
    entries = (AccessEntry(ROLE.arn, ROLE.unique_id, entry_type),) if entry_type else ()
    cluster = dataclasses.replace(cluster, auth_mode=mode, access_entries=entries)
    refusal = identity.node_refusal(cluster, aws_auth.parse({"mapRoles": map_roles}), ROLE, use, "host", "host")
    assert reason in refusal if reason else refusal is None


@pytest.mark.parametrize("text", ["", "# Ours.\n- rolearn: a  # why\n  groups: [x]\n# End.\n", "  - rolearn: a\n"])
def test_eks_adds_and_removes_a_role_and_keeps_the_other_text(text):
    added = aws_auth.with_role(text, ROLE.arn, "linux")
    assert aws_auth.with_role(added, ROLE.arn, "linux") == added != text
    assert aws_auth.without_role(added + "# Later.\n", ROLE.arn) == text + "# Later.\n"


def test_eks_edits_a_list_on_one_line():
    added = aws_auth.with_role('[{"rolearn": "a"}]', ROLE.arn, "linux")
    assert list(aws_auth.parse({"mapRoles": added}).grants) == ["a", "arn:aws:iam::123456789012:role/nodes"]
