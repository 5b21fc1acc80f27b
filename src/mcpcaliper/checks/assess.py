"""Runs every rule over one attempt."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from mcpcaliper.checks.annotations import summarise_annotations
from mcpcaliper.checks.catalog import RULES
from mcpcaliper.checks.dialects import DRAFT_7, DRAFT_2020
from mcpcaliper.checks.encoding import preload
from mcpcaliper.checks.result import CheckOptions, ServerReport
from mcpcaliper.checks.rule import Hit, Rule
from mcpcaliper.checks.subject import Subject, ToolView
from mcpcaliper.checks.validity import meta_validator
from mcpcaliper.checks.values import clip
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.vocabulary import SEVERITIES

MAX_HITS = 25
"""Findings of one rule on one tool, or on the server. The last one says so if there are more."""

_DEFAULTS = CheckOptions()
_Judged = TypeVar("_Judged", Subject, ToolView)


def assess(attempt: Attempt, options: CheckOptions = _DEFAULTS) -> ServerReport:
    """Judge an attempt. A failed one still gets its `wire` findings."""
    subject = Subject(attempt, options)
    return ServerReport(
        attempt=attempt,
        tokens=subject.tokens,
        annotations=summarise_annotations(subject.tools) if attempt.snapshot else None,
        findings=run_rules(subject, RULES),
    )


def warm_up(options: CheckOptions) -> None:
    """Load what `assess` will need. Safe in another thread while a server starts."""
    preload(options.tokenizer)
    for dialect in (DRAFT_7, DRAFT_2020):
        meta_validator(dialect)


def run_rules(subject: Subject, rules: Sequence[Rule]) -> tuple[Finding, ...]:
    """Gravest first, then in the order of the rules, then of the tools."""
    findings = (finding for rule in rules for finding in _findings(rule, subject))
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def _findings(rule: Rule, subject: Subject) -> Iterator[Finding]:
    if rule.check_server:
        for hit in _hits(rule.check_server, subject):
            yield _finding(rule, hit, None, hit.pointer)
    if rule.check_tool:
        for tool in subject.tools:
            for hit in _hits(rule.check_tool, tool):
                # Only its place in the list identifies a tool without a name.
                pointer = hit.pointer if tool.name else f"/tools/{tool.index}{hit.pointer or ''}"
                yield _finding(rule, hit, tool.name or None, pointer)


def _hits(check: Callable[[_Judged], Iterable[Hit]], judged: _Judged) -> list[Hit]:
    try:
        hits = list(islice(check(judged), MAX_HITS + 1))
    except Exception as error:  # noqa: BLE001 - our failure on one tool must not cost the others
        cause = clip(f"{type(error).__name__}: {error}")
        return [Hit(f"not checked: this rule failed, which is a bug in mcpcaliper ({cause})", severity="note")]
    if len(hits) > MAX_HITS:
        hits.pop()
        hits[-1] = replace(hits[-1], message=f"{hits[-1].message} (more follow; only the first {MAX_HITS} are shown)")
    return hits


def _finding(rule: Rule, hit: Hit, tool: str | None, pointer: str | None) -> Finding:
    return Finding(
        rule=rule.id,
        category=rule.category,
        severity=hit.severity or rule.severity,
        message=hit.message,
        fix=rule.fix,
        tool=tool,
        pointer=pointer,
        views=hit.views,
    )
