"""The exit codes of every command. The highest that applies wins."""

from collections.abc import Iterable

from mcpcaliper.checks.result import ServerReport
from mcpcaliper.model.vocabulary import Severity

OK = 0
FINDINGS = 1
BAD_INPUT = 2
NOT_MEASURED = 3


def for_reports(reports: Iterable[ServerReport], fail_on: Severity | None) -> int:
    return max((_for_report(report, fail_on) for report in reports), default=OK)


def _for_report(report: ServerReport, fail_on: Severity | None) -> int:
    if report.outcome != "listed":
        return NOT_MEASURED
    return FINDINGS if fail_on and any(finding.reaches(fail_on) for finding in report.findings) else OK
