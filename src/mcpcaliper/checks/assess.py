"""Runs every rule over one attempt."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from mcpcaliper.checks.annotations import summarise_annotations
from mcpcaliper.checks.catalog import RULES
from mcpcaliper.checks.dialects import DRAFT_7, DRAFT_2020
from mcpcaliper.checks.encoding import preload
from mcpcaliper.checks.grades import grade
from mcpcaliper.checks.providers.verdicts import judge_providers
from mcpcaliper.checks.result import CheckOptions, ServerReport
from mcpcaliper.checks.rule import MAX_HITS, MORE_FOLLOW, Condition, Hit, Rule, ToolCheck, rule_failure
from mcpcaliper.checks.subject import Subject, ToolView
from mcpcaliper.checks.validity import meta_validator
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.vocabulary import SEVERITIES

_DEFAULTS = CheckOptions()
_Judged = TypeVar("_Judged", Subject, ToolView)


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
    groups: dict[Condition | None, list[tuple[Rule, ToolCheck, list[Finding]]]] = {}
    for rule, own in zip(rules, found, strict=True):
        if rule.check_tool:
            groups.setdefault(rule.only_if, []).append((rule, rule.check_tool, own))
    # Tool by tool and not rule by rule, so that a long list is walked once while each tool is still in the cache.
    for tool in subject.tools:
        for condition, group in groups.items():
            for rule, check, own in group if _holds(condition, tool) else ():
                for hit in _hits(check, tool):
                    own.append(_finding(rule, hit, tool.name or None, tool.locate(hit.pointer)))
    for rule, own in zip(rules, found, strict=True):
        if rule.check_server and (hits := _hits(rule.check_server, subject)):
            own[:0] = [_finding(rule, hit, None, hit.pointer) for hit in hits]
    return _gravest_first(chain.from_iterable(found))


def _gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def _holds(condition: Condition | None, tool: ToolView) -> bool:
    try:
        return condition is None or bool(condition(tool))
    except Exception:  # noqa: BLE001 - the rules then run, and each that fails says so
        return True


def _hits(check: Callable[[_Judged], Iterable[Hit]], judged: _Judged) -> list[Hit]:
    hits: list[Hit] = []
    try:
        for hit in check(judged):
            if len(hits) == MAX_HITS:
                hits[-1] = replace(hits[-1], message=f"{hits[-1].message} {MORE_FOLLOW}")
                break
            hits.append(hit)
    except Exception as error:  # noqa: BLE001 - our failure on one tool must not cost the others
        return [Hit(rule_failure(error), severity="note")]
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
