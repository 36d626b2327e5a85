import base64
import gzip
import json
import os
import subprocess

import pytest
import yaml

ACCOUNT = "111122223333"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/eks/nodes"
PROFILE = f"arn:aws:iam::{ACCOUNT}:instance-profile/eks/nodes"
SECRET = "hunter2-do-not-print"
JOIN = "#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels=pool=a {}'\n"


def resource(kind, label, /, module="", index=None, sensitive=(), deposed=False, tainted=False, **attributes):
    where = {"module": module, "type": kind, "name": label, "index": index}
    return {**where, "values": attributes, "sensitive": sensitive, "deposed": deposed, "tainted": tainted}


def node_group(name="web", label="this", **attributes):
    usual = {
        "arn": f"arn:aws:eks:eu-west-1:{ACCOUNT}:nodegroup/prod/{name}/1",
        "cluster_name": "prod",
        "node_group_name": name,
        "node_role_arn": ROLE,
        "ami_type": "AL2023_x86_64_STANDARD",
        "capacity_type": "ON_DEMAND",
        "instance_types": ["t3.medium"],
        "disk_size": 20,
        "scaling_config": [{"min_size": 1, "max_size": 3, "desired_size": 2}],
        "update_config": [{"max_unavailable": 1, "max_unavailable_percentage": 0}],
        "subnet_ids": ["subnet-a1"],
        "version": "1.33",
        "status": "ACTIVE",
    }
    return resource("aws_eks_node_group", label, **usual | attributes)


def scaling_group(name="pool", label="this", **attributes):
    usual = {
        "arn": f"arn:aws:autoscaling:eu-west-1:{ACCOUNT}:autoScalingGroup:1:autoScalingGroupName/{name}",
        "name": name,
        "min_size": 1,
        "max_size": 3,
        "desired_capacity": 2,
        "launch_template": [{"id": "lt-a1", "name": "pool", "version": "$Latest"}],
        "suspended_processes": ["AZRebalance"],
        "vpc_zone_identifier": ["subnet-a1"],
        "tag": [tag("kubernetes.io/cluster/prod", "owned")],
    }
    return resource("aws_autoscaling_group", label, **usual | attributes)


def tag(key, value, propagate=True):
    return {"key": key, "value": value, "propagate_at_launch": propagate}


def template(user_data=None, **attributes):
    usual = {
        "id": "lt-a1",
        "name": "pool",
        "latest_version": 3,
        "default_version": 1,
        "instance_type": "m5.large",
        "iam_instance_profile": [{"arn": "", "name": "nodes"}],
        "user_data": base64.b64encode(gzip.compress((user_data or JOIN.format("")).encode())).decode(),
    }
    return resource("aws_launch_template", "this", **usual | attributes)


def identity(module=""):
    return [
        resource("aws_iam_instance_profile", "this", module, arn=PROFILE, name="nodes", role="nodes"),
        resource("aws_iam_role", "this", module, arn=ROLE, name="nodes"),
        resource("aws_iam_role_policy_attachment", "this", module, "cni", role="nodes"),
        resource("aws_eks_access_entry", "this", module, principal_arn=ROLE),
    ]


def as_state(resources):
    def entry(each):
        marks = [[{"type": "get_attr", "value": name}] for name in each["sensitive"]]
        instance = {"index_key": each["index"], "attributes": each["values"], "sensitive_attributes": marks}
        instance |= {"deposed": "0a1b"} if each["deposed"] else {}
        instance |= {"status": "tainted"} if each["tainted"] else {}
        return {key: each[key] for key in ("module", "type", "name")} | {"mode": "managed", "instances": [instance]}

    outputs = {"password": {"value": SECRET, "sensitive": True}}
    return json.dumps({"version": 4, "lineage": "a", "outputs": outputs, "resources": list(map(entry, resources))})


def as_shown(resources):
    root = {"resources": [], "child_modules": []}
    for each in reversed(resources):
        entry = {key: each[key] for key in ("type", "name", "index", "values", "tainted")}
        entry |= {"mode": "managed", "sensitive_values": dict.fromkeys(each["sensitive"], True)}
        entry |= {"deposed_key": "0a1b"} if each["deposed"] else {}
        if each["module"]:
            inner = {"address": each["module"], "resources": [entry]}
            root["child_modules"].append({"address": "module.outer", "child_modules": [inner]})
        else:
            root["resources"].append(entry)
    return json.dumps({"format_version": "1.0", "values": {"root_module": root}}, sort_keys=True)


class Imported:
    def __init__(self, done, script):
        self.text, self.warnings, self.script = done.stdout, done.stderr, script
        documents = list(yaml.safe_load_all(done.stdout))
        self.clusters = {d["metadata"]["name"]: d["spec"] for d in documents if d["kind"] == "TargetCluster"}
        self.specs = {d["metadata"]["name"]: d["spec"] for d in documents if d["kind"] != "TargetCluster"}


@pytest.fixture
def run(drover, tmp_path):
    """Both forms of one state must give the same valid manifests, warnings and script, and no secret."""

    def run_texts(*texts):
        results = []
        for text in texts:
            done = drover("import", "terraform", "-", "--state-rm", tmp_path / "forget.sh", stdin=text)
            assert done.returncode == 0, done.stderr
            results.append(Imported(done, (tmp_path / "forget.sh").read_text()))
        assert vars(results[0]) == vars(results[1])
        assert SECRET not in str(vars(results[0]))
        checked = drover("validate", "-f", "-", stdin=results[0].text)
        assert checked.returncode == 0, checked.stderr
        return results[0]

    def run_resources(*resources):
        return run_texts(as_state(resources), as_shown(resources))

    run_resources.texts = run_texts
    return run_resources


def forgotten(imported):
    """What a shell passes to terraform."""
    script = 'terraform() { [ "$1 $2" = "state rm" ]; shift 2; printf "%s\\n" "$@"; }\n' + imported.script
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.splitlines()


def test_a_plain_group_leaves_out_defaults_and_desired(run):
    imported = run(node_group())
    assert imported.clusters == {"prod": {"region": "eu-west-1", "accountID": ACCOUNT}}
    assert imported.specs["web"] == {
        "cluster": "prod",
        "subnetIDs": ["subnet-a1"],
        "iam": {"roleARN": ROLE},
        "launchTemplate": {"source": "EKS"},
        "adopt": {"name": "web"},
    }
    assert imported.warnings == ""


def test_a_managed_groups_settings_are_carried_or_named(run):
    imported = run(
        node_group(
            disk_size=100,
            ami_type="BOTTLEROCKET_ARM_64",
            instance_types=["m7g.large"],
            tags={"team": "a"},
            tags_all={"team": "a", "env": "prod", "bad.tag": "a,b", "aws:x": "y"},
            remote_access=[{"ec2_ssh_key": "ops", "source_security_group_ids": ["sg-a1"]}],
            node_repair_config=[{"enabled": True, "max_parallel_nodes_repaired_count": 2}],
            update_config=[{"max_unavailable": 2, "update_strategy": "MINIMAL"}],
            force_update_version=True,
            setting_of_the_future=[{"token": SECRET}],
        )
    )
    spec = imported.specs["web"]
    assert (spec["diskSize"], spec["keyName"], spec["amiType"]) == (100, "ops", "BOTTLEROCKET_ARM_64")
    assert spec["tags"] == {"team": "a", "env": "prod"}
    assert spec["nodeRepair"] == {"enabled": True, "maxParallelNodesRepairedCount": 2}
    assert spec["rollout"] == {"maxUnavailable": 2, "updateStrategy": "MINIMAL"}
    assert spec["sourceSecurityGroupIDs"] == ["sg-a1"]
    for named in ("tags.bad.tag", "force_update", "setting_of_the_future.token"):
        assert named in imported.warnings


def test_text_stays_text(run):
    words = ["yes", "off", "null", "0755", "089", "1e3", "1_000", "0x1f", "1.10", "2026-01-01", "y", "true"]
    labels = {word: word for word in words}
    tags = {"time": "12:30:45", "edge": " a ", "long": "word " * 40 + "end", "=": "=", "empty": ""}
    spec = run(node_group(labels=labels, tags=tags)).specs["web"]
    assert (spec["labels"], spec["tags"]) == (labels, tags)


def test_a_self_managed_group_gives_its_labels_and_taints_but_no_user_data(run):
    script = JOIN.format("--register-with-taints=gpu=1:NoSchedule") + f"export TOKEN={SECRET}\n"
    hook = {"name": "drain", "lifecycle_transition": "autoscaling:EC2_INSTANCE_TERMINATING", "heartbeat_timeout": 300}
    old_style_tags = [
        tag("kubernetes.io/cluster/prod", "owned", "true"),
        tag("team", "a", "true"),
        tag("local", "b", "false"),
        tag("k8s.io/cluster-autoscaler/enabled", "true", "false"),
        tag("k8s.io/cluster-autoscaler/node-template/label/pool", "a", "true"),
        tag("k8s.io/cluster-autoscaler/node-template/resources/gpu", "1", "true"),
    ]
    imported = run(
        scaling_group(
            tag=[],
            tags=old_style_tags,
            suspended_processes=[],
            warm_pool=[{"min_size": 2}],
            initial_lifecycle_hook=[hook, hook | {"name": "tell", "notification_metadata": SECRET}],
        ),
        template(script),
        *identity(),
    )
    assert imported.specs["pool"] == {
        "cluster": "prod",
        "amiType": "AL2_x86_64",
        "instanceTypes": ["m5.large"],
        "subnetIDs": ["subnet-a1"],
        "labels": {"pool": "a"},
        "taints": [{"key": "gpu", "value": "1", "effect": "NoSchedule"}],
        "tags": {"team": "a"},
        "iam": {"instanceProfileARN": PROFILE},
        "launchTemplate": {"source": "Existing", "id": "lt-a1", "version": "$Latest"},
        "autoScalingGroup": {
            "tags": {"local": "b", "k8s.io/cluster-autoscaler/node-template/resources/gpu": "1"},
            "lifecycleHooks": [{"name": "drain", "transition": hook["lifecycle_transition"], "heartbeatTimeout": 300}],
        },
        "adopt": {"name": "pool"},
    }
    assert "warm_pool.min_size is not carried over" in imported.warnings
    assert "lifecycle hook tell" in imported.warnings


def test_the_options_of_an_auto_scaling_group_are_carried_over(run):
    role = f"arn:aws:iam::{ACCOUNT}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling_kms"
    lattice = f"arn:aws:vpc-lattice:eu-west-1:{ACCOUNT}:targetgroup/tg-1"
    group = scaling_group(
        service_linked_role_arn=role,
        traffic_source=[{"identifier": lattice, "type": "vpc-lattice"}],
        availability_zone_distribution=[{"capacity_distribution_strategy": "balanced-only"}],
        capacity_reservation_specification=[{"capacity_reservation_preference": "none"}],
    )
    imported = run(group, template(), *identity())
    assert imported.specs["pool"]["autoScalingGroup"] == {
        "serviceLinkedRoleARN": role,
        "trafficSources": [lattice],
        "availabilityZoneDistribution": {"capacityDistributionStrategy": "balanced-only"},
        "capacityReservationSpecification": {"capacityReservationPreference": "none"},
    }
    assert imported.warnings == ""


def test_a_profile_that_the_state_knows_only_by_name_is_named(run):
    assert "set iam.instanceProfileARN before you leave" in run(scaling_group(), template()).warnings


def test_a_template_version_that_the_state_lacks_is_not_guessed(run):
    imported = run(scaling_group(launch_template=[{"id": "lt-a1", "version": "2"}]), template(), *identity())
    assert imported.specs["pool"].keys() == {"cluster", "subnetIDs", "launchTemplate", "adopt"}
    assert "lacks the template version" in imported.warnings


def test_a_taint_that_only_a_managed_groups_user_data_has_is_named(run):
    group = node_group(ami_type="CUSTOM", launch_template=[{"id": "lt-a1", "version": "3"}])
    imported = run(group, template(JOIN.format("--register-with-taints=gpu=1:NoSchedule")))
    assert "taints" not in imported.specs["web"]
    assert "the taint gpu is only in its user data" in imported.warnings


def test_what_terraform_marks_as_sensitive_is_held_back(run):
    imported = run(
        node_group("a", "a", tags={"key": SECRET}, tags_all={"key": SECRET}, sensitive=["tags"]),
        node_group("b", "b", labels={"key": SECRET}, sensitive=["labels"]),
    )
    assert list(imported.specs) == ["a"]
    assert imported.warnings.count("as sensitive") == 2


def test_names_are_valid_unique_and_stable(run):
    names = ["Web_A", "web-a", "x" * 63, "x" * 62 + "_", "x" * 62, "_", "api-20260102030405060700000001"]
    groups = [node_group(name, index=number) for number, name in enumerate(names)]
    imported = run(*groups, node_group("old", index=0, deposed=True))
    assert sorted(spec["adopt"]["name"] for spec in imported.specs.values()) == sorted(names)
    assert {"api", "group", "x" * 63} < imported.specs.keys()


def test_each_cluster_gets_a_target_cluster(run):
    elsewhere = f"arn:aws:eks:us-east-2:{ACCOUNT}:nodegroup/prod/web/1"
    imported = run(node_group(index=0), node_group(index=1, arn=elsewhere))
    assert sorted(imported.clusters[spec["cluster"]]["region"] for spec in imported.specs.values()) == [
        "eu-west-1",
        "us-east-2",
    ]
    assert [cluster["eksName"] for cluster in imported.clusters.values()] == ["prod", "prod"]


def test_the_script_forgets_what_a_groups_module_would_destroy(run):
    module = 'module.eks.module.group["it\'s $(a) b"]'
    imported = run(
        scaling_group(module=module, index='a"${b}'),
        template(module=module, vpc_security_group_ids=["sg-a1", "sg-b2"]),
        *identity(module),
        resource("aws_security_group", "own", module, id="sg-a1"),
        resource("aws_vpc_security_group_ingress_rule", "own", module, security_group_id="sg-a1"),
        resource("aws_security_group", "shared", "module.eks", id="sg-b2"),
        resource("aws_autoscaling_schedule", "night", autoscaling_group_name="pool"),
        resource("aws_iam_role", "other", name="other"),
        resource("null_resource", "check", f"{module}.module.user_data"),
        resource("null_resource", "other", "module.eks"),
        resource("kubernetes_config_map_v1_data", "auth", metadata=[{"name": "aws-auth"}], data={"a": SECRET}),
    )
    own = [
        'aws_autoscaling_group.this["a\\"$${b}"]',
        "aws_launch_template.this",
        "aws_iam_instance_profile.this",
        "aws_iam_role.this",
        'aws_iam_role_policy_attachment.this["cni"]',
        "aws_eks_access_entry.this",
        "aws_security_group.own",
        "module.user_data.null_resource.check",
        "aws_vpc_security_group_ingress_rule.own",
    ]
    assert sorted(forgotten(imported)) == sorted(["aws_autoscaling_schedule.night", *(f"{module}.{a}" for a in own)])
    assert "kubernetes_config_map_v1_data.auth: Terraform writes aws-auth" in imported.warnings


def test_a_shared_role_is_forgotten_once(run):
    assert forgotten(run(node_group("a", "a"), node_group("b", "b"), *identity()[1:])).count("aws_iam_role.this") == 1


SPECIFICATION = {"launch_template_specification": [{"launch_template_id": "lt-a1"}]}
PER_TYPE = {"override": [{"instance_type": "m6g.large"} | SPECIFICATION]}
BY_ATTRIBUTES = {"override": [{"instance_requirements": [{"vcpu_count": [{"min": 2}]}]}]}


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"launch_template": [], "launch_configuration": "old"}, "launch configuration"),
        ({"suspended_processes": ["Launch"]}, "suspendedProcesses"),
        ({"mixed_instances_policy": [{"launch_template": [SPECIFICATION | BY_ATTRIBUTES]}]}, "instance_requirements"),
        ({"mixed_instances_policy": [{"launch_template": [SPECIFICATION | PER_TYPE]}]}, "one template first"),
        ({"tag": []}, "to tie it to a cluster"),
        ({"tainted": True}, "aws_autoscaling_group.this: not imported: Terraform marks it as tainted"),
        ({"arn": None}, "no ARN"),
    ],
)
def test_a_group_that_cannot_be_kept_as_it_is_stays_in_terraform_with_its_role(run, attributes, reason):
    imported = run(node_group(), scaling_group(**attributes), template(), *identity())
    assert list(imported.specs) == ["web"]
    assert reason in imported.warnings
    assert forgotten(imported) == ["aws_eks_node_group.this"]
    assert "aws_iam_role.this: it must stay in Terraform" in imported.warnings


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "it is empty"),
        (as_state([node_group()])[:-40], "cut short"),
        (f'password = "{SECRET}"', "not a Terraform state"),
        ('{"name": "a"}', "not a Terraform state"),
        (json.dumps({"version": 4, "resources": SECRET}), "not shaped like"),
        (as_state([node_group()]).replace('"managed"', '"Managed"'), "not shaped like"),
        ('{"version": 3, "lineage": "a", "modules": []}', "version 3"),
        ('{"version": 3, "backend": {"type": "s3"}}', "where the state is kept"),
        ('{"encrypted_data": "a"}', "encrypted"),
        ('{"format_version": "1.2", "planned_values": {}}', "a plan"),
        ('{"format_version": "1.0"}', "no node group"),
        ('{"values": {"root_module": ' + '{"child_modules": [' * 10_000, "line 1"),
        (as_state([node_group(scaling_config=[{"min_size": SECRET}])]), "scaling_config.min_size must be a whole"),
        (as_state([node_group(node_group_name=None)]), "aws_eks_node_group.this: node_group_name is missing"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input_gets_a_clear_error_and_no_output(drover, tmp_path, text, problem):
    done = drover("import", "terraform", "-", "--state-rm", tmp_path / "forget.sh", stdin=text)
    assert (done.returncode, done.stdout) == (1, "")
    assert problem in done.stderr
    assert SECRET not in done.stderr
    assert not (tmp_path / "forget.sh").exists()


def test_the_script_never_overwrites_another_file(drover, tmp_path):
    state = tmp_path / "terraform.tfstate"
    state.write_text(as_state([node_group()]))
    done = drover("import", "terraform", state, "--state-rm", state)
    assert (done.returncode, done.stdout) == (1, "")
    assert state.read_text() == as_state([node_group()])


def test_powershells_encoding_and_a_namespace(drover):
    done = drover("import", "terraform", "-", "-n", "nodes", stdin=as_shown([node_group()]).encode("utf-16"))
    assert [each["metadata"].get("namespace") for each in yaml.safe_load_all(done.stdout)] == [None, "nodes"]


def test_memory_follows_the_size_of_the_state(drover, tmp_path):
    # A tree of all this JSON would take about eighty times its size.
    filler = resource("aws_route53_record", "filler", records=[{"a": 1}] * 1000)
    state = tmp_path / "large.tfstate"
    state.write_text(as_state([filler] * 500 + [node_group()]))
    program = drover("--version").args[0]

    def peak_bytes(path):
        process = subprocess.Popen([program, "import", "terraform", path], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0
        return usage.ru_maxrss * 1024

    small = tmp_path / "small.tfstate"
    small.write_text(as_state([node_group()]))
    assert peak_bytes(state) - peak_bytes(small) < 6 * state.stat().st_size


def test_the_modules_own_state(run, shared):
    folder = shared / "cases/terraform"
    imported = run.texts(*((folder / name).read_text() for name in ("mixed.tfstate", "mixed.show.json")))
    assert imported.clusters == {"demo": {"region": "us-west-2", "accountID": "123456789012"}}
    assert imported.specs.keys() == {"general", "spot", "bottlerocket", "workers", "serverless"}
    spot, workers = imported.specs["spot"], imported.specs["workers"]
    assert spot["scaling"] == {"min": 0, "max": 10}
    assert (spot["capacityType"], spot["instanceTypes"]) == ("SPOT", ["m6i.large", "m5.large", "m5a.large"])
    assert spot["labels"] == {"workload": "batch", "lifecycle": "spot"}
    assert spot["taints"] == [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}]
    assert spot["tags"]["team"] == "data"
    assert spot["launchTemplate"] == {"source": "Existing", "id": "lt-3cd5de0aaa4d098ef", "version": 1}
    assert imported.specs["bottlerocket"]["amiType"] == "BOTTLEROCKET_x86_64"
    assert workers["spot"] == {"onDemandBase": 1, "onDemandPercentage": 25}
    assert workers["autoScalingGroup"]["instanceWeights"] == {"m6i.large": 1, "m6i.xlarge": 2}
    assert workers["labels"] == {"pool": "workers"}
    assert workers["taints"] == [{"key": "pool", "value": "workers", "effect": "NoSchedule"}]
    assert imported.specs["serverless"]["selectors"] == [{"namespace": "serverless", "labels": {"compute": "fargate"}}]
    assert ["instance_refresh" in line for line in imported.warnings.splitlines()] == [True]
    assert len(set(forgotten(imported))) == 33
