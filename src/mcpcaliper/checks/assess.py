"""Runs every rule over one attempt."""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from mcpcaliper.checks.annotations import summarise_annotations
from mcpcaliper.checks.catalog import RULES
from mcpcaliper.checks.dialects import DRAFT_7, DRAFT_2020
from mcpcaliper.checks.encoding import preload
from mcpcaliper.checks.grades import grade
from mcpcaliper.checks.providers.verdicts import judge_providers
from mcpcaliper.checks.result import CheckOptions, ServerReport
from mcpcaliper.checks.rule import MAX_HITS, MORE_FOLLOW, Hit, Rule, rule_failure
from mcpcaliper.checks.subject import Subject, ToolView
from mcpcaliper.checks.validity import meta_validator
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.vocabulary import SEVERITIES

_DEFAULTS = CheckOptions()
_Judged = TypeVar("_Judged", Subject, ToolView)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The views of a list live until it is judged, so collecting meanwhile walks them again and again for nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def assess(attempt: Attempt, options: CheckOptions = _DEFAULTS) -> ServerReport:
    """Judge an attempt. A failed one still gets its `wire` findings."""
    subject = Subject(attempt, options)
    findings = run_rules(subject, RULES)
    providers, refused = judge_providers(subject, findings)
    report = ServerReport(
        attempt=attempt,
        tokens=subject.tokens,
        annotations=summarise_annotations(subject.tools) if attempt.snapshot else None,
        findings=_gravest_first([*findings, *refused]),
        providers=providers,
    )
    if report.tokens is None or report.annotations is None:
        return report
    return replace(report, grades=grade(report.findings, report.tokens, report.annotations, len(report.tools)))


def warm_up(options: CheckOptions) -> None:
    """Load what `assess` will need. Safe in another thread while a server starts."""
    preload(options.tokenizer)
    for dialect in (DRAFT_7, DRAFT_2020):
        meta_validator(dialect)


def run_rules(subject: Subject, rules: Sequence[Rule]) -> tuple[Finding, ...]:
    """Gravest first, then in the order of the rules, then of the tools."""
    found: list[list[Finding]] = [[] for _ in rules]
    tool_checks = [(rule, rule.check_tool, own) for rule, own in zip(rules, found, strict=True) if rule.check_tool]
    # Tool by tool and not rule by rule, so that a long list is walked once while each tool is still in the cache.
    for tool in subject.tools:
        for rule, check, own in tool_checks:
            if hits := _hits(check, tool):
                own += [_finding(rule, hit, tool.name or None, tool.locate(hit.pointer)) for hit in hits]
    for rule, own in zip(rules, found, strict=True):
        if rule.check_server:
            own[:0] = [_finding(rule, hit, None, hit.pointer) for hit in _hits(rule.check_server, subject)]
    return _gravest_first(finding for own in found for finding in own)


def _gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def _hits(check: Callable[[_Judged], Iterable[Hit]], judged: _Judged) -> list[Hit]:
    try:
        found: Iterator[Hit] = iter(check(judged))
        if (first := next(found, None)) is None:  # nearly always, for every rule on every tool
            return []
        hits = [first, *islice(found, MAX_HITS)]
    except Exception as error:  # noqa: BLE001 - our failure on one tool must not cost the others
        return [Hit(rule_failure(error), severity="note")]
    if len(hits) > MAX_HITS:
        hits.pop()
        hits[-1] = replace(hits[-1], message=f"{hits[-1].message} {MORE_FOLLOW}")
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
