"""One server's report, arranged for its page in a site or in a scan."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mcpcaliper.checks.catalog import rule
from mcpcaliper.checks.providers.clients import NAMINGS
from mcpcaliper.checks.providers.rule import Declaration, ProviderRule
from mcpcaliper.checks.providers.rules import LIST_RULES, TOOL_RULES
from mcpcaliper.checks.providers.wording import Objection, finding
from mcpcaliper.checks.result import CheckOptions, ServerReport
from mcpcaliper.checks.rule import CHECKED, Rule
from mcpcaliper.checks.subject import Subject, ToolView
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.vocabulary import DEFAULT_PROVIDERS, OUR_OUTCOMES, ProviderVerdict, Severity
from mcpcaliper.report.escape import visible
from mcpcaliper.report.findings import by_rule
from mcpcaliper.report.site.pages import UndatedError, moment_of
from mcpcaliper.report.site.server_tools import ShownTools, show_tools

TOOL_ROOM = 500_000
_MAX_FAULTS = 20


@dataclass(frozen=True, kw_only=True)
class Group:
    """One rule's findings of one severity. A fault is the findings that differ only in their tool."""

    rule: Rule
    severity: Severity
    count: int
    faults: tuple[tuple[Finding, list[str]], ...]
    left_out: int


@dataclass(frozen=True, kw_only=True)
class Prediction:
    provider: str
    verdict: ProviderVerdict
    opt_in: bool
    reason: Finding | None
    """The first fault that earns the verdict, with this provider's refusal alone."""


@dataclass(frozen=True, kw_only=True)
class ServerView:
    report: ServerReport
    ours: bool
    """Whether the outcome is ours, and so says nothing about the server."""
    command: str
    severities: Counter[Severity]
    groups: list[Group]
    excused: list[tuple[str, list[Group]]]
    """By reason."""
    predictions: list[Prediction]
    tools: ShownTools
    rules_checked: str = CHECKED.isoformat()


def view_of(report: ServerReport, tool_room: int = TOOL_ROOM) -> ServerView:
    """Raises `UndatedError`."""
    try:
        moment_of(report.attempt.measured_at)
    except UndatedError as error:
        raise UndatedError(f"{visible(report.name[:200])}: {error}") from None
    launch = report.attempt.launch
    excused: dict[str, list[Finding]] = {}
    for entry in report.excused:
        excused.setdefault(entry.reason, []).append(entry.finding)
    return ServerView(
        report=report,
        ours=report.outcome in OUR_OUTCOMES,
        command=shlex.join(launch.command) if launch else "",
        severities=Counter(each.severity for each in report.findings),
        groups=grouped(report.findings),
        excused=[(reason, grouped(findings)) for reason, findings in excused.items()],
        predictions=_predictions(report),
        tools=show_tools(report.tools, tool_room),
    )


def grouped(findings: Iterable[Finding]) -> list[Group]:
    groups = []
    for (severity, id_), members in by_rule(findings).items():
        alike: dict[tuple[object, ...], list[Finding]] = {}
        for each in members:
            alike.setdefault((each.pointer, each.message, each.views, each.tool is None), []).append(each)
        shown = list(alike.values())[:_MAX_FAULTS]
        faults = tuple((fault[0], list(dict.fromkeys(each.tool for each in fault if each.tool))) for fault in shown)
        left_out = len(members) - sum(map(len, shown))
        groups.append(Group(rule=rule(id_), severity=severity, count=len(members), faults=faults, left_out=left_out))
    return groups


def _predictions(report: ServerReport) -> list[Prediction]:
    subject = Subject(report.attempt, CheckOptions())
    return [
        Prediction(
            provider=provider,
            verdict=verdict,
            opt_in=provider not in DEFAULT_PROVIDERS,
            reason=None if verdict == "accepted" else _first_reason(subject, provider, verdict),
        )
        for provider, verdict in report.providers.items()
    ]


def _first_reason(subject: Subject, provider: str, verdict: ProviderVerdict) -> Finding | None:
    """Sought anew, because an opt-in provider's refusal is no finding."""
    try:
        for tool, judged, each in _trials(subject, provider):
            for breach in each.find(judged):
                if answers := [answer for answer in each.answers(breach, [provider]) if answer.verdict == verdict]:
                    place = (tool.name or None, tool.index) if tool else (None, 0)
                    return finding([Objection(each, breach, answers)], [provider], [provider], *place)
    except Exception:  # noqa: BLE001 - `assess` has met the same failure, and made it a note and `may-refuse`
        return None
    return None


def _trials(subject: Subject, provider: str) -> Iterator[tuple[ToolView | None, Any, ProviderRule[Any]]]:
    yield from ((None, subject, each) for each in LIST_RULES if provider in each.providers)
    rules = [each for each in TOOL_RULES if provider in each.providers]
    for tool in subject.tools:
        if isinstance(tool.raw, dict):
            sent = Declaration(tool, subject.name, [provider] if provider in NAMINGS else [])
            yield from ((tool, sent, each) for each in rules)
