"""The report, in Markdown. Whatever AWS, the cluster or drover wrote is redacted on its way in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from conformance.redaction import redact
from conformance.results import Outcome, Result, Results

MOST_COMPLAINTS = 30


def summary(results: Results) -> str:
    def counts(rows: list[Result]) -> str:
        return ", ".join(f"{count} {outcome}" for outcome, count in Counter(row.outcome for row in rows).items())

    verdict = "Passed" if results.passed else "Interrupted" if results.interrupted else "Not passed"
    text = f"{verdict}. Rules: {counts(results.rules)}. Steps: {counts(results.steps)}."
    if differing := dict.fromkeys(rule.name for rule in results.rules if rule.outcome is Outcome.DIFFERS):
        text += f" Unlike the sandbox: {', '.join(differing)}."
    return f"{text} Left behind: {len(results.leftovers)}."


def render(results: Results, facts: Mapping[str, str], details: Sequence[str]) -> str:
    """`facts` hold nothing of the account. `details` are for `redact`."""

    def quoted(text: str) -> str:
        plain = " ".join(redact(text, details).split()).replace("`", "'").replace("|", r"\|")
        return f"`{plain}`" if plain else ""

    def rows(found: list[Result]) -> list[tuple[str, ...]]:
        return [(row.name, row.subject, row.outcome, quoted(row.detail)) for row in found]

    leftovers = [(each.kind, quoted(each.why)) for each in results.leftovers]
    complaints = [(text,) for text in dict.fromkeys(map(quoted, results.complaints))]
    sections = [
        f"# drover conformance\n\n{summary(results)}",
        _table("Setting", ("Name", "Value"), facts.items()),
        _table("Rules", ("Rule", "Claim", "Outcome", "Detail"), rows(results.rules)),
        _table("Groups", ("Kind", "Step", "Outcome", "Detail"), rows(results.steps)),
        _table("Warnings in drover's log", ("Message",), complaints[:MOST_COMPLAINTS]),
        _table("Left behind", ("Kind", "Why"), leftovers),
    ]
    return "\n\n".join(sections) + "\n"


def _table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows)]
    return f"## {title}\n\n" + ("\n".join(lines) if len(lines) > 2 else "None.")
