"""Enough of PowerShell's grammar to find the commands in a script and the text of their arguments.

Nothing is run: the statements inside a block are taken to run once, and variables are known only from plain
assignments.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sandbox.kube.userdata.join import BootError

# PowerShell takes typographic quotes for plain ones.
SINGLE = "'\u2018\u2019\u201a\u201b"
DOUBLE = '"\u201c\u201d\u201e'
TOKEN = re.compile(
    rf"""
      (?P<space>[ \t]+ | `\r?\n | <\#.*?\#> | \#[^\r\n]* | [\d*]>&\d)
    | (?P<end>[\r\n;|{{}}])
    | @'[ \t]*\r?\n (?P<here_literal>.*?) \r?\n'@
    | @"[ \t]*\r?\n (?P<here_expanding>.*?) \r?\n"@
    | [{SINGLE}] (?P<literal>(?:[^{SINGLE}] | [{SINGLE}]{{2}})*+) [{SINGLE}]
    | [{DOUBLE}] (?P<expanding>(?:\$\([^()\r\n]*\) | [^{DOUBLE}`] | `. | [{DOUBLE}]{{2}})*+) [{DOUBLE}]
    | (?P<operator>[&()])
    | (?P<bare>(?!<\#)(?:\$\{{[^}}]*\}} | `[^\r\n] | [^ \t\r\n;|{{}}&()`{SINGLE}{DOUBLE}])+)
    """,
    re.VERBOSE | re.DOTALL,
)
EXPANSION = re.compile(rf"`(.)|([{DOUBLE}])[{DOUBLE}]|\$\{{([^}}]*)\}}|\$((?:env:)?\w+)", re.DOTALL | re.IGNORECASE)
ASSIGNMENT = re.compile(r"(?:\[\w+\])?\s*\$((?:env:)?\w+)\s*=\s*", re.IGNORECASE)
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}


@dataclass(frozen=True)
class Word:
    text: str
    quoted: bool
    bare_name: bool
    """Whether it was written with no quotes and no variable, so that it runs as a command without `&`."""


def commands(script: str, variables: dict[str, str]) -> Iterator[list[Word]]:
    """Each command up to an unconditional `exit`. `variables`, with names in lower case, is updated on the way."""
    position = depth = 0
    while position < len(script):
        position += len(script[position:]) - len(script[position:].lstrip(" \t"))
        assignment = ASSIGNMENT.match(script, position)
        words, position, ending = _statement(script, assignment.end() if assignment else position, variables)
        if assignment and len(words) == 1 and not words[0].bare_name:
            variables[assignment[1].lower()] = words[0].text
        elif words and words[0].bare_name and words[0].text.lower() in ("exit", "return", "throw") and depth == 0:
            return
        elif len(words) > 1 and words[0].bare_name and words[0].text in ("&", "."):
            yield words[1:]
        elif words and words[0].bare_name:
            yield words
        depth += {"{": 1, "}": -1}.get(ending, 0)


def check_syntax(script: str) -> None:
    """PowerShell parses all of a script first, so an open string or block at its end keeps its start from running."""
    position = depth = 0
    while position < len(script) and depth >= 0:
        _, position, ending = _statement(script, position, {})
        depth += {"{": 1, "}": -1}.get(ending, 0)
    if depth:
        raise BootError("its PowerShell does not parse: the braces do not match")


def _statement(script: str, position: int, variables: dict[str, str]) -> tuple[list[Word], int, str]:
    words: list[Word] = []
    while position < len(script):
        token = TOKEN.match(script, position)
        if token is None or token.lastgroup is None:
            raise BootError("its PowerShell does not parse: a string or comment is not closed")
        position, kind, text = token.end(), token.lastgroup, token[token.lastgroup]
        if kind == "end":
            return words, position, text
        if kind == "literal":
            words.append(Word(re.sub(f"[{SINGLE}]([{SINGLE}])", r"\1", text), quoted=True, bare_name=False))
        elif kind == "here_literal":
            words.append(Word(text, quoted=True, bare_name=False))
        elif kind != "space":
            quoted = kind.endswith("expanding")
            words.append(Word(_expand(text, variables), quoted, bare_name=not quoted and not text.startswith("$")))
    return words, position, ""


def _expand(text: str, variables: dict[str, str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        escaped, quote, braced, plain = match.groups()
        if escaped:
            return ESCAPES.get(escaped, escaped)
        return quote or variables.get((braced or plain or "").lower(), "")

    return EXPANSION.sub(replacement, text)
