"""What `iam-policy`, `plan --base` and `validate` say of many accounts, with no AWS."""

import json

import pytest
import yaml

READER = {"arn": "arn:aws:iam::123456789012:role/reader"}


@pytest.fixture
def files(tmp_path):
    def save(cluster, **group):
        objects = [("TargetCluster", "default", cluster), ("NodeGroup", "web", group)]
        head = {"apiVersion": "eks.drover.dev/v1alpha1"}
        path = tmp_path / "capacity.yaml"
        path.write_text(
            yaml.safe_dump_all(head | {"kind": k, "metadata": {"name": n}, "spec": s} for k, n, s in objects)
        )
        return path

    return save


def test_a_caller_in_the_operators_account_may_read_without_the_role(drover, files):
    path = files({"region": "us-east-1", "readRole": READER})
    policy = drover("iam-policy", "-f", path, "--offline", "--read-only", "--role", "caller").stdout
    assert {"eks:DescribeCluster", "sts:AssumeRole"} <= set(json.dumps(json.loads(policy)).split('"'))


def test_an_adopted_role_that_the_files_do_not_name_is_warned_of(drover, files):
    done = drover("iam-policy", "-f", files({}, adopt={"name": "old"}), "--offline")
    assert "the role that the adopted group runs on is unknown" in done.stderr


@pytest.mark.parametrize(
    ("cluster", "group", "field"),
    [({"readRole": READER}, {}, "spec.readRole.arn"), ({}, {"iam": {"roleARN": READER["arn"]}}, "spec.iam.roleARN")],
)
def test_a_role_of_another_partition_is_refused(drover, files, cluster, group, field):
    done = drover("validate", "-f", files({"region": "cn-north-1"} | cluster, **group))
    assert done.returncode == 1
    assert field in done.stderr
    assert "aws-cn" in done.stderr


@pytest.mark.parametrize("command", ["plan", "iam-policy"])
def test_a_kustomization_that_changes_objects_is_refused(drover, files, command):
    folder = files({}).parent
    (folder / "kustomization.yaml").write_text("resources: [capacity.yaml]\nnamePrefix: prod-\n")
    assert f"kubectl kustomize {folder}" in drover(command, "-f", folder).stderr


def test_a_base_that_is_missing_is_not_taken_for_an_empty_one(drover, files):
    path = files({})
    assert "--base" in drover("plan", "-f", path, "--base", path.parent / "missing").stderr
    assert "standard input" in drover("plan", "-f", "-", "--base", "-").stderr
