"""Finds the names of a release that have gone with no upgrade step in CHANGELOG.md."""

import re
from collections.abc import Iterable

from upgrade.names import Name

HOW_TO_FIX = "these are gone; bring each back, or name it in backticks under '### Upgrade steps' in CHANGELOG.md"


def steps_since(version: str, changelog: str) -> list[str]:
    """The list items under "Upgrade steps" in the sections above the release's own."""
    later, *rest = re.split(rf"^## {re.escape(version)}(?= |$)", changelog, flags=re.M)
    assert rest, f"CHANGELOG.md has no section '## {version}'"
    sections = re.findall(r"^### Upgrade steps\n(.*?)(?=^##+ |\Z)", later, re.M | re.DOTALL)
    return [step for section in sections for step in re.split(r"^(?:-|\d+\.) ", section, flags=re.M)[1:]]


def unexplained(before: Iterable[Name], now: set[Name], steps: list[str]) -> list[str]:
    """What went with its parent, such as a flag with its command, needs no step of its own."""
    gone = set(before) - now
    quoted = [set(re.findall(r"[\w./\[\]-]+", " ".join(re.findall(r"`([^`]+)`", step)))) for step in steps]
    return sorted(
        str(name) for name in gone if _parent(name) not in gone and not any(_is_named(name, each) for each in quoted)
    )


def _parent(name: Name) -> Name:
    if name.kind in ("field", "key", "value") and "." in name.name:
        return name._replace(name=name.name.rpartition(".")[0].removesuffix("[]"))
    owner, _, command = name.owner.rpartition(" ")
    return Name("command", owner, command)


def _is_named(name: Name, words: set[str]) -> bool:
    """A flag or a key counts only beside its command. A field may be written as docs/fields.md does."""
    if name.kind == "field":
        return bool(words & {name.name, re.sub(r"^spec\.(defaults\.\w+\.)?", "", name.name)})
    return {*name.owner.split(), name.name} <= words
