"""The word that opens a report, and the counts behind it."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from mcpcaliper.checks.result import ServerReport
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.vocabulary import SEVERITIES, Severity
from mcpcaliper.report.layout import Span, Style, plural

Verdict = Literal["PASS", "FAIL", "NOT MEASURED"]

BADGES: dict[Verdict, Style] = {"PASS": "pass", "FAIL": "fail", "NOT MEASURED": "unmeasured"}


def verdict(report: ServerReport, fail_on: Severity | None) -> Verdict:
    if report.outcome != "listed":
        return "NOT MEASURED"
    return "FAIL" if fail_on and any(finding.reaches(fail_on) for finding in report.findings) else "PASS"


def counts(findings: Iterable[Finding], fail_on: Severity | None) -> list[Span]:
    """Findings by severity, and the threshold where it is not the usual one, because it explains the verdict."""
    found = Counter(finding.severity for finding in findings)
    if not found:
        return [Span("no findings", "good")]
    spans = [Span(plural(found[severity], severity), severity) for severity in SEVERITIES if found[severity]]
    if not found["error"]:
        spans.insert(0, Span("no errors", "good"))
    if fail_on != "error":
        spans.append(Span(f"--fail-on {fail_on or 'never'}", "faint"))
    return spans
