"""The generated CRDs and JSON Schemas, and the manifests that the docs and examples show."""

import json
import re
import textwrap
from pathlib import Path

import jsonschema
import pytest
import yaml

REPOSITORY = Path(__file__).resolve().parents[2]
API_VERSION = "eks.drover.dev/v1alpha1"
SCHEMAS = {schema["title"]: schema for schema in (json.loads(it.read_text()) for it in REPOSITORY.glob("schemas/*"))}
CRDS = {path.stem: yaml.load(path.read_text(), yaml.CSafeLoader) for path in sorted(REPOSITORY.glob("crds/*.yaml"))}
PAGES = [
    REPOSITORY / "README.md",
    *sorted(REPOSITORY.glob("docs/**/*.md")),
    *sorted(REPOSITORY.glob("examples/**/*.md")),
]


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("*.*")}


@pytest.mark.parametrize(("folder", "flags"), [("crds", []), ("schemas", ["--json-schema"])])
def test_generated_files_are_current(drover, tmp_path, folder, flags):
    assert drover("crds", "--output-dir", tmp_path, *flags).returncode == 0
    is_current = contents(tmp_path) == contents(REPOSITORY / folder)
    assert is_current, f"{folder}/ is stale: run `make crds`"


def test_the_printed_crds_are_the_committed_ones(drover):
    printed = yaml.load_all(drover("crds").stdout, yaml.CSafeLoader)
    assert {crd["spec"]["names"]["plural"]: crd for crd in printed} == CRDS
    assert len(CRDS) == len(SCHEMAS) == 4


def fields(schema, path):
    for name, field in schema.get("items", schema).get("properties", {}).items():
        yield f"{path}{name}", field
        yield from fields(field, f"{path}{name}.")


@pytest.mark.parametrize("kind", SCHEMAS)
def test_every_spec_field_is_described_and_none_has_a_default(kind):
    spec = dict(fields(SCHEMAS[kind]["properties"]["spec"], ""))
    assert [path for path, field in spec.items() if not field.get("description") or "default" in field] == []


def manifest(kind, spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "example"}, "spec": spec}


@pytest.mark.parametrize(
    ("spec", "is_valid"),
    [
        ({"rollout": {"maxUnavailable": 2}}, True),
        ({"rollout": {"maxUnavailable": "25%"}}, True),
        ({"bootstrap": {"nodeConfig": {"kubelet": {"config": {"maxPods": 58}}}}}, True),
        ({"rollout": {"maxUnavailable": "25"}}, False),
        ({"instanceType": "m5.large"}, False),
        ({"kubernetesVersion": 1.3}, False),
        ({"taints": [{"key": "a"}]}, False),
        ({"spot": {}}, False),
    ],
)
def test_the_json_schema_and_validate_agree(drover, spec, is_valid):
    group = manifest("NodeGroup", spec)
    assert jsonschema.Draft7Validator(SCHEMAS["NodeGroup"]).is_valid(group) == is_valid
    assert (drover("validate", "-f", "-", stdin=json.dumps(group)).returncode == 0) == is_valid


def shown_yaml():
    """Each example file, and each YAML block or here-document of a page."""
    for path in sorted(REPOSITORY.glob("examples/**/*.y*ml")):
        if API_VERSION in path.read_text():
            yield pytest.param(path.read_text(), id=str(path.relative_to(REPOSITORY)))
    for page in PAGES:
        blocks = re.findall(r"(?ms)(?:```ya?ml|<<-? ?'?EOF'?[^\n]*)\n(.*?)^ *(?:```|EOF)$", page.read_text())
        for index, block in enumerate(map(textwrap.dedent, blocks)):
            if f"apiVersion: {API_VERSION}" in block or block.startswith("spec:"):
                yield pytest.param(block, id=f"{page.relative_to(REPOSITORY)}-{index}")


@pytest.mark.parametrize("text", list(shown_yaml()))
def test_what_the_docs_and_examples_show_is_valid(drover, text):
    if text.startswith("spec:"):
        # A spec on its own must suit some kind.
        candidates = [json.dumps(manifest(kind, yaml.safe_load(text)["spec"])) for kind in SCHEMAS]
        results = [drover("validate", "-f", "-", stdin=candidate) for candidate in candidates]
        assert any(done.returncode == 0 for done in results), [done.stderr for done in results]
        return
    done = drover("validate", "-f", "-", stdin=text)
    assert done.returncode == 0, done.stderr
    for document in yaml.safe_load_all(text):
        if document and document.get("apiVersion") == API_VERSION:
            jsonschema.validate(document, SCHEMAS[document["kind"]])


def test_the_terraform_page_names_real_fields():
    known = {path for schema in SCHEMAS.values() for path, _ in fields(schema["properties"]["spec"], "")}
    rows = [line.split("|") for line in (REPOSITORY / "docs/terraform-inputs.md").read_text().splitlines()]
    named = {field for row in rows if len(row) == 5 for field in re.findall(r"`(.+?)`", row[2])}
    assert len(named) > 50
    assert named - known == set()
