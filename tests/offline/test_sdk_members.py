"""Every member of the SDK's description of a group or a template is accounted for, so a new one cannot be lost."""

import functools
import os
import re
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
TABLE = yaml.safe_load((Path(__file__).parent / "data/members.yaml").read_text())
DESCRIPTIONS = [
    ("eks", "Nodegroup"),
    ("eks", "FargateProfile"),
    ("autoscaling", "AutoScalingGroup"),
    ("ec2", "ResponseLaunchTemplateData"),
]


@functools.cache
def types_folder(service):
    packages = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    (version,) = (each["version"] for each in packages if each["name"] == f"aws-sdk-{service}")
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(home.glob(f"registry/src/*/aws-sdk-{service}-{version}/src/types"))


def members(folder, name):
    """The members of a structure, each with the name of its type. An enum has none."""
    source = (folder / f"_{re.sub(r'(?<!^)(?=[A-Z])', '_', name).lower()}.rs").read_text()
    body = re.search(rf"^pub struct {name} {{$(.*?)^}}", source, re.MULTILINE | re.DOTALL)
    found = re.findall(r"^    pub (?:r#)?(\w+):(.*?),$", body[1] if body else "", re.MULTILINE | re.DOTALL)
    return {member: "".join(re.findall(r"crate::types::(\w+)", kind)[-1:]) for member, kind in found}


def walk(service, name):
    """Yields each structure with its members. What is reported or only describes is taken whole."""
    found = members(types_folder(service), name)
    key = f"{service}.{name}" if f"{service}.{name}" in TABLE else name
    if found:
        yield key, found
    lists = TABLE.get(key, {})
    for member in lists.get("managed", []) + lists.get("carried", []):
        if found.get(member):
            yield from walk(service, found[member])


@pytest.mark.parametrize(("service", "root"), DESCRIPTIONS)
def test_each_member_is_managed_carried_over_or_reported(service, root):
    structures = dict(walk(service, root))
    assert len(structures[root]) >= 10
    for name, found in structures.items():
        listed = [member for names in TABLE.get(name, {}).values() for member in names]
        assert sorted(listed) == sorted(found), f"put each member of {name} in one list of data/members.yaml"


def test_each_setting_in_the_table_is_read():
    words = set(re.findall(r"\w+", "".join(path.read_text() for path in (ROOT / "src/aws").rglob("*.rs"))))
    for name, lists in TABLE.items():
        assert lists.keys() <= {"managed", "carried", "reported", "describes"}
        settings = {member for kind in ("managed", "carried", "reported") for member in lists.get(kind, [])}
        assert settings <= words, name
