"""From the attempts of one run to its result, under the user's settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from mcpcaliper.checks.assess import assess
from mcpcaliper.checks.excuses import Excuses
from mcpcaliper.checks.result import CheckOptions, Combined, ScanResult, ServerReport
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.settings import Settings
from mcpcaliper.model.vocabulary import Severity

ALL_SERVERS = "all servers"


def check_options(settings: Settings) -> CheckOptions:
    return CheckOptions(
        tokenizer=settings.tokenizer,
        context_window=settings.context_window,
        max_tokens=settings.max_tokens,
        providers=settings.providers,
    )


def judge(
    attempts: Sequence[Attempt],
    settings: Settings,
    baseline: Sequence[Attempt] = (),
    groups: Mapping[str, Sequence[str]] | None = None,
    on_report: Callable[[], None] = lambda: None,
) -> ScanResult:
    """`groups` names the servers that one client loads together; by default that is all of them.

    The baseline is judged afresh, so that a rule or an option added since does not make an old fault new.
    """
    options = check_options(settings)
    reports = []
    for attempt in attempts:
        reports.append(assess(attempt, options))
        on_report()
    earlier = _pair(attempts, baseline, options)
    excuses = Excuses(settings.suppressions)
    if groups is None:
        groups = {ALL_SERVERS: [attempt.name for attempt in attempts]} if len(attempts) > 1 else {}
    combined = [_combine(label, names, reports, earlier, excuses, options) for label, names in groups.items()]
    servers = tuple(_excuse(report, earlier.get(report.name), excuses) for report in reports)

    listed = [report.name for report in reports if report.outcome == "listed"]
    unmeasured = [report.name for report in reports if report.outcome != "listed"]
    notices = [f"{settings.origin or 'settings'}: {notice}" for notice in excuses.stale(listed, unmeasured)]
    if baseline:
        notices += [f"the baseline has no tools of {name}, so all is new" for name in listed if name not in earlier]
    return ScanResult(
        servers=servers,
        combined=tuple(group for group in combined if group),
        notices=tuple(notices),
        fail_on=None if settings.fail_on == "never" else cast(Severity, settings.fail_on),
    )


def _pair(attempts: Sequence[Attempt], baseline: Sequence[Attempt], options: CheckOptions) -> dict[str, ServerReport]:
    if len(attempts) == len(baseline) == 1:  # the same server, whatever its file or command is called
        baseline = [replace(baseline[0], name=attempts[0].name)]
    names = {attempt.name for attempt in attempts}
    return {old.name: assess(old, options) for old in baseline if old.snapshot and old.name in names}


def _excuse(report: ServerReport, before: ServerReport | None, excuses: Excuses) -> ServerReport:
    known: Sequence[Finding] = before.findings if before else ()
    shipped = before.tokens.shipped if before and before.tokens else None
    if shipped is not None and report.tokens and report.tokens.shipped > shipped:
        known = [finding for finding in known if finding.rule != "token-budget"]  # over budget, and growing
    findings, excused = excuses.sort(report.name, report.findings, known)
    return replace(report, findings=findings, excused=excused, baseline_tokens=shipped)


def _combine(
    label: str,
    names: Sequence[str],
    reports: Sequence[ServerReport],
    earlier: Mapping[str, ServerReport],
    excuses: Excuses,
    options: CheckOptions,
) -> Combined | None:
    from mcpcaliper.checks.providers.combined import judge_combined

    wanted = set(names)
    members = [report for report in reports if report.name in wanted and report.outcome == "listed"]
    if len(members) < (2 if label == ALL_SERVERS else 1):
        return None
    now = judge_combined(label, members, options)
    before = [earlier[name] for name in names if name in earlier]
    known = judge_combined(label, before, options).findings if before else ()
    findings, excused = excuses.sort(label, now.findings, known)
    return replace(now, findings=findings, excused=excused)
