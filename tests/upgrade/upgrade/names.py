"""The names that users depend on, read from a binary and its checkout. `live_names` has those that need a cluster."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from upgrade.releases import HOME

KINDS = ("field", "command", "flag", "annotation", "reason", "value")
LIVE_KINDS = ("key", "metric")


class Name(NamedTuple):
    kind: str
    owner: str
    """The resource that has the field, or the command that has the flag or prints the key. Otherwise empty."""
    name: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def recorded(version: str) -> set[Name]:
    lines = (HOME / f"names/{version}.txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {Name(kind, " ".join(owner), name) for kind, *owner, name in rows}


def record(version: str, names: Iterable[Name]) -> None:
    header = f"# The public names of release {version}. `make record-names RELEASE={version}` wrote this file."
    (HOME / f"names/{version}.txt").write_text("\n".join([header, *map(str, sorted(names)), ""]))


def offered(binary: Path, checkout: Path) -> set[Name]:
    schema = json.loads((checkout / "charts/drover/values.schema.json").read_text())
    values = {Name("value", "", path) for path in _paths(schema)}
    return {*_fields(binary), *_command_line(binary, ()), *_in_source(binary, checkout), *values}


def _paths(schema: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, child in schema.get("properties", {}).items():
        yield prefix + key
        yield from _paths(child, f"{prefix}{key}.")
        for members in (child.get("items"), child.get("additionalProperties")):
            if isinstance(members, dict):
                yield from _paths(members, f"{prefix}{key}[].")


def _fields(binary: Path) -> Iterator[Name]:
    for crd in yaml.load_all(subprocess.check_output([binary, "crds"]), yaml.CSafeLoader):
        for version in crd["spec"]["versions"]:
            for path in _paths(version["schema"]["openAPIV3Schema"]):
                yield Name("field", crd["spec"]["names"]["kind"], path)


def _command_line(binary: Path, command: tuple[str, ...]) -> Iterator[Name]:
    text = subprocess.check_output([binary, *command, "--help"], text=True)
    owner = " ".join(["drover", *command])
    for flags in re.findall(r"^ {2,6}(?:(-\w), )?(--?\w[\w-]*)", text, re.M):
        yield from (Name("flag", owner, flag) for flag in flags if flag)
    listing = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in set(re.findall(r"^  (\w[\w-]*)", listing, re.M)) - {"help"}:
        yield Name("command", owner, name)
        yield from _command_line(binary, (*command, name))


def _in_source(binary: Path, checkout: Path) -> Iterator[Name]:
    """No command lists the reasons and annotations. These are in the manual, in the code and in the binary."""
    manual = "\n".join(page.read_text() for page in (checkout / "docs").rglob("*.md"))
    files = [file for file in (checkout / "src").rglob("*.rs") if not _is_test(file.relative_to(checkout))]
    code = re.sub(r"(?m)^\s*//.*", "", "\n".join(file.read_text() for file in files))
    compiled = binary.read_bytes()
    in_code = {
        "reason": _reasons(code),
        "annotation": re.findall(r'"(drover\.dev/[\w-]+)"', code),
    }
    for kind, names in in_code.items():
        for name in set(names):
            if re.search(rf"\b{re.escape(name)}(?![\w-])", manual) and name.encode() in compiled:
                yield Name(kind, "", name)


def _reasons(code: str) -> list[str]:
    """Those that the code gives. A variant is shown under its own name, unless the enum spells another."""
    spelled = dict(re.findall(r'(\w+) = "(\w+)"', "".join(re.findall(r"enum Reason \{[^}]*", code))))
    return [spelled.get(variant, variant) for variant in re.findall(r"\bReason::([A-Z]\w+)", code)]


def _is_test(path: Path) -> bool:
    return "tests" in path.with_suffix("").parts
