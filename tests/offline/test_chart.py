"""What the chart and the Kustomize base render, with no cluster."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

REPOSITORY = Path(__file__).resolve().parents[2]
CHART = REPOSITORY / "charts/drover"
GROUP_KINDS = {"fargateprofiles", "nodegroups", "selfmanagednodegroups"}
ROLE = "arn:aws:iam::123456789012:role/capacity-operator"
VERSION = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]["version"]


def run(*command, stdin=None):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def objects(done):
    assert done.returncode == 0, done.stderr
    found = [each for each in yaml.load_all(done.stdout, yaml.CSafeLoader) if each]
    by_name = {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in found}
    assert len(by_name) == len(found), "two objects have the same name"
    return by_name


def template(values, *flags, release="drover", chart=CHART):
    return run("helm", "template", release, chart, "-n", "drover-system", "-f", "-", *flags, stdin=json.dumps(values))


def render(**values):
    return objects(template(values))


def of_kind(rendered, kind):
    return [each for key, each in rendered.items() if key[0] == kind]


def pod(rendered):
    [deployment] = of_kind(rendered, "Deployment")
    return deployment["spec"]["template"]["spec"]


def container(rendered):
    [only] = pod(rendered)["containers"]
    return only


def environment(rendered):
    return {each["name"]: each.get("value") for each in container(rendered)["env"]}


def permissions(rendered):
    """Everything that the operator is granted, as (namespace or None, resource, name or None, verb)."""
    granted = set()
    for binding in of_kind(rendered, "ClusterRoleBinding") + of_kind(rendered, "RoleBinding"):
        assert [each["name"] for each in binding["subjects"]] == [pod(rendered)["serviceAccountName"]]
        namespace, ref = binding["metadata"].get("namespace"), binding["roleRef"]
        for rule in rendered[ref["kind"], namespace if ref["kind"] == "Role" else None, ref["name"]]["rules"]:
            for resource in rule["resources"]:
                names = rule.get("resourceNames", [None])
                granted |= {(namespace, resource, name, verb) for name in names for verb in rule["verbs"]}
    return granted


def without_helm_marks(value):
    marks = {"app.kubernetes.io/managed-by", "app.kubernetes.io/version", "helm.sh/resource-policy"}
    if isinstance(value, dict):
        return {key: without_helm_marks(each) for key, each in value.items() if key not in marks}
    return [without_helm_marks(each) for each in value] if isinstance(value, list) else value


@pytest.fixture(scope="module")
def defaults():
    return render()


def test_chart_and_kustomize_install_the_same(defaults):
    base = objects(run("kubectl", "kustomize", REPOSITORY / "deploy/base"))
    del base["Namespace", None, "drover-system"]
    assert base.keys() == defaults.keys()
    for key in base:
        assert base[key] == without_helm_marks(defaults[key]), key


def test_chart_has_the_crates_version(defaults):
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (VERSION, VERSION)
    assert container(defaults)["image"] == f"drover:{VERSION}"


def test_packaged_chart_holds_the_generated_crds_and_keeps_them(tmp_path):
    assert run("helm", "package", CHART, "--destination", tmp_path).returncode == 0
    packaged = of_kind(objects(template({}, chart=tmp_path / f"drover-{VERSION}.tgz")), "CustomResourceDefinition")
    generated = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in REPOSITORY.glob("crds/*.yaml")]
    assert len(generated) == 4
    assert {crd["metadata"]["name"]: crd["spec"] for crd in packaged} == {
        crd["metadata"]["name"]: crd["spec"] for crd in generated
    }
    assert {crd["metadata"]["annotations"]["helm.sh/resource-policy"] for crd in packaged} == {"keep"}


def test_schema_and_documentation_cover_every_value():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert schema["properties"].keys() - {"global"} == values.keys()
    manual = (REPOSITORY / "docs/install.md").read_text()
    assert [name for name in values if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"replicas": -1}, "replicas"),
        ({"ownerID": ""}, "ownerID"),
        ({"watchNamespaces": "team-a"}, "watchNamespaces"),
        ({"watchNamespaces": ["Team A"]}, "watchNamespaces"),
        ({"watchNamespaces": ["a", "a"]}, "watchNamespaces"),
        ({"resync": "soon"}, "resync"),
        ({"log": {"format": "xml"}}, "format"),
        ({"aws": {"roleArn": ROLE}}, "roleArn"),
        ({"aws": {"roleARN": "capacity-operator"}}, "roleARN"),
        ({"aws": {"region": "us-east-1a"}}, "region"),
        ({"aws": {"roleARN": ROLE}, "serviceAccount": {"create": False}}, "serviceAccount.create"),
        ({"rbac": {"secrets": [{"name": "kubeconfig"}]}}, "namespace"),
        ({"targetClusters": {"default": {"eksName": "demo"}}}, "spec"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    done = template(values)
    assert done.returncode != 0
    assert named in done.stderr


def test_pod_meets_the_restricted_level(defaults):
    spec, own = pod(defaults), container(defaults)["securityContext"]
    assert spec["securityContext"]["runAsNonRoot"] is True
    assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert own == {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
    assert not spec.keys() & {"hostNetwork", "hostPID", "hostIPC", "volumes"}
    user = "USER {runAsUser}:{runAsGroup}".format(**spec["securityContext"])
    assert user in (REPOSITORY / "Dockerfile").read_text().splitlines()


def test_operator_creates_and_deletes_nothing_but_its_lease_and_events(defaults):
    granted = permissions(defaults)
    assert {verb for *_, verb in granted} == {"get", "list", "watch", "patch", "create", "update"}
    assert {resource for _, resource, _, verb in granted if verb in ("create", "update")} == {"leases", "events"}
    assert {each for each in granted if each[1] == "secrets"} == {("drover-system", "secrets", None, "get")}


@pytest.mark.parametrize("namespaces", [["team-a", "123"], ["default", "team-a"]])
def test_watched_namespaces_bound_the_operator(namespaces):
    rendered = render(watchNamespaces=namespaces)
    granted = permissions(rendered)
    assert {f"--namespace={each}" for each in namespaces} <= set(container(rendered)["args"])
    unbounded = {resource for namespace, resource, name, _ in granted if namespace is None and name is None}
    assert unbounded == {"targetclusters", "targetclusters/status"}
    assert {name for _, resource, name, _ in granted if resource == "namespaces"} == set(namespaces)
    assert {namespace for namespace, resource, *_ in granted if resource in GROUP_KINDS} == set(namespaces)
    assert {namespace for namespace, resource, *_ in granted if resource == "events"} == {"default", *namespaces}


def test_extra_secrets_are_granted_one_by_one(defaults):
    secrets = [("fleet", "east"), ("fleet", "west"), ("lab", "east")]
    rendered = render(rbac={"secrets": [{"namespace": namespace, "name": name} for namespace, name in secrets]})
    added = permissions(rendered) - permissions(defaults)
    assert added == {(namespace, "secrets", name, "get") for namespace, name in secrets}


def test_editors_get_groups_but_no_target_cluster_or_status(defaults):
    [edit, scale], [view] = (defaults["ClusterRole", None, name]["rules"] for name in ("drover-edit", "drover-view"))
    assert set(edit["resources"]) == GROUP_KINDS
    assert set(scale["resources"]) == {"nodegroups/scale", "selfmanagednodegroups/scale"}
    assert set(view["verbs"]) == {"get", "list", "watch"}


def test_the_built_in_roles_gain_only_reads_unless_asked(defaults):
    def aggregated(rendered):
        roles = [each["metadata"] for each in of_kind(rendered, "ClusterRole")]
        return {(role["name"], key.split("/")[1]) for role in roles for key in role["labels"] if "aggregate-to" in key}

    assert aggregated(defaults) == {("drover-view", "aggregate-to-view")}
    opposite = render(rbac={"aggregateToView": False, "aggregateToEdit": True})
    assert aggregated(opposite) == {("drover-edit", "aggregate-to-edit")}


def test_parts_can_be_left_out():
    rendered = render(
        crds={"install": False},
        rbac={"create": False},
        serviceAccount={"create": False, "name": "mine"},
        podDisruptionBudget={"enabled": False},
    )
    assert list(rendered) == [("Deployment", "drover-system", "drover")]
    assert pod(rendered)["serviceAccountName"] == "mine"


def test_a_second_release_shares_no_object_with_the_first(defaults):
    second = objects(template({"crds": {"install": False}, "selector": "shard in (a,b)"}, release="east"))
    assert not second.keys() & defaults.keys()
    assert "--selector=shard in (a,b)" in container(second)["args"]


def test_settings_become_flags():
    log = {"format": "text", "filter": "drover=debug"}
    rendered = render(ownerID="prod", resync="2m", settle="30s", poll="5s", log=log, metricsPort=9090)
    assert container(rendered)["args"] == [
        *("run", "--leader-elect", "--owner-id=prod", "--log-format=text", "--metrics-addr=[::]:9090"),
        *("--resync=2m", "--settle=30s", "--poll=5s"),
    ]
    assert container(rendered)["ports"][0]["containerPort"] == 9090
    assert environment(rendered)["RUST_LOG"] == "drover=debug"


def test_image_is_named_by_tag_or_digest():
    image = {"repository": "registry.example.com/drover", "tag": "test"}
    assert container(render(image=image))["image"] == "registry.example.com/drover:test"
    digest = "sha256:" + "ab" * 32
    assert container(render(image={**image, "digest": digest}))["image"] == f"registry.example.com/drover@{digest}"


def test_aws_settings_reach_the_account_and_the_pod():
    aws = {"roleARN": ROLE, "region": "us-gov-west-1", "credentialsSecret": "keys"}
    rendered = render(aws=aws, serviceAccount={"annotations": {"team": "platform"}})
    [account] = of_kind(rendered, "ServiceAccount")
    assert account["metadata"]["annotations"] == {"eks.amazonaws.com/role-arn": ROLE, "team": "platform"}
    assert environment(rendered)["AWS_REGION"] == "us-gov-west-1"
    assert container(rendered)["envFrom"] == [{"secretRef": {"name": "keys"}}]
    other_role = render(aws={**aws, "roleARN": ROLE + "-2"})
    assert of_kind(other_role, "Deployment") != of_kind(rendered, "Deployment"), "a new role must restart the pods"


def test_proxy_spares_the_management_cluster_and_the_credential_endpoints(defaults):
    url = "http://proxy.example.com:3128"
    variables = environment(render(proxy={"httpProxy": url, "httpsProxy": url, "noProxy": [".example.com"]}))
    assert (variables["HTTP_PROXY"], variables["HTTPS_PROXY"]) == (url, url)
    assert {"$(KUBERNETES_SERVICE_HOST)", "169.254.170.23", ".example.com"} <= set(variables["NO_PROXY"].split(","))
    assert "NO_PROXY" not in environment(defaults)


def test_extra_certificates_are_mounted_where_the_process_looks():
    rendered = render(extraCAConfigMap="company-ca")
    [mount], [volume] = container(rendered)["volumeMounts"], pod(rendered)["volumes"]
    assert volume == {"name": mount["name"], "configMap": {"name": "company-ca"}}
    assert environment(rendered)["SSL_CERT_DIR"] == mount["mountPath"]


def test_pod_settings_pass_through():
    placement = {
        "imagePullSecrets": [{"name": "registry"}],
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}],
    }
    volume, mount = {"name": "scratch", "emptyDir": {}}, {"name": "scratch", "mountPath": "/scratch"}
    rendered = render(
        **placement,
        replicas=3,
        podLabels={"team": "platform", "app.kubernetes.io/name": "would-break-the-selector"},
        podAnnotations={"prometheus.io/scrape": "true"},
        extraArgs=["--namespace=late"],
        extraEnv=[{"name": "AWS_USE_FIPS_ENDPOINT", "value": "true"}],
        extraVolumes=[volume],
        extraVolumeMounts=[mount],
    )
    assert {field: pod(rendered)[field] for field in placement} == placement
    assert (pod(rendered)["volumes"], container(rendered)["volumeMounts"]) == ([volume], [mount])
    assert container(rendered)["args"][-1] == "--namespace=late"
    assert environment(rendered)["AWS_USE_FIPS_ENDPOINT"] == "true"
    spec = of_kind(rendered, "Deployment")[0]["spec"]
    assert spec["replicas"] == 3
    assert spec["template"]["metadata"]["annotations"] == {"prometheus.io/scrape": "true"}
    assert {**spec["selector"]["matchLabels"], "team": "platform"}.items() <= spec["template"]["metadata"][
        "labels"
    ].items()


def test_target_clusters_are_hooks_only_until_their_kind_exists():
    values = {"targetClusters": {"prod": {"labels": {"shard": "a"}, "spec": {"accountID": "012345678901"}}}}
    [first] = of_kind(objects(template(values)), "TargetCluster")
    [later] = of_kind(objects(template(values, "-a", "eks.drover.dev/v1alpha1/TargetCluster")), "TargetCluster")
    assert first["spec"] == later["spec"] == {"accountID": "012345678901"}
    assert later["metadata"]["labels"]["shard"] == "a"
    assert first["metadata"]["annotations"]["helm.sh/hook-delete-policy"] == "hook-failed"
    assert later["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}


def test_argo_cd_component_adds_a_health_check_for_each_kind(tmp_path, defaults):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": {"url": "kept"}}
    (tmp_path / "settings.yaml").write_text(json.dumps(settings))
    (tmp_path / "drover").symlink_to(REPOSITORY / "deploy/argocd")
    (tmp_path / "kustomization.yaml").write_text(json.dumps({"resources": ["settings.yaml"], "components": ["drover"]}))
    script = (REPOSITORY / "deploy/argocd/health.lua").read_text()
    kinds = [crd["spec"]["names"]["kind"] for crd in of_kind(defaults, "CustomResourceDefinition")]
    checks = {f"resource.customizations.health.eks.drover.dev_{kind}": script for kind in kinds}
    built = objects(run("kubectl", "kustomize", tmp_path))
    assert built["ConfigMap", None, "argocd-cm"]["data"] == {"url": "kept", **checks}


def test_gitops_examples_retain_every_group():
    paths = (REPOSITORY / "examples/gitops/capacity").glob("*.yaml")
    found = [each for path in paths for each in yaml.safe_load_all(path.read_text())]
    groups = [each for each in found if f"{each['kind'].lower()}s" in GROUP_KINDS]
    assert [each["spec"]["deletionPolicy"] for each in groups] == ["Retain"] * 3
