"""The verdicts that open a report: the word, the counts behind it, the grades and the providers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

from mcpcaliper.checks.result import Asked, Grades, ScanResult, ServerReport
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.text import plural
from mcpcaliper.model.vocabulary import DEFAULT_PROVIDERS, SEVERITIES, ProviderVerdict, Severity
from mcpcaliper.report.layout import Page, Span, Style, Text, clip

Verdict = Literal["NOT MEASURED", "FAIL", "PASS", "SKIPPED"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""Gravest first, as with the exit codes: a server that was not seen outweighs a finding."""

BADGES: dict[Verdict, Style] = {"PASS": "pass", "FAIL": "fail", "NOT MEASURED": "unmeasured", "SKIPPED": "faint"}
_PROVIDER_STYLES: dict[ProviderVerdict, Style] = {"accepted": "good", "may-refuse": "warning", "refused": "error"}
_CALLS = {
    "valid": "made a valid call",
    "not-checked": "made a call that could not be checked",
    "invalid-arguments": "made a call with invalid arguments",
    "unlisted-tool": "called a tool that is not listed",
    "no-call": "made no call",
}
_GRADE_STYLES: dict[str, Style] = {"A": "good", "B": "good", "C": "warning", "D": "warning", "F": "error"}


def verdict(report: ServerReport, fail_on: Severity | None) -> Verdict:
    if report.outcome != "listed":
        return absence(report.attempt)
    if report.unanswered:
        return "NOT MEASURED"
    return "FAIL" if fail_on and any(finding.reaches(fail_on) for finding in report.findings) else "PASS"


def absence(attempt: Attempt) -> Verdict:
    """For a server that gave no tools. Only a disabled entry is harmless: any other skip fails the run."""
    return "SKIPPED" if attempt.disabled else "NOT MEASURED"


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=VERDICTS.index, default="SKIPPED")


def scan_verdict(result: ScanResult) -> Verdict:
    clashes: list[Verdict] = ["FAIL" for group in result.combined if result.fails(group.findings)]
    return overall([*(verdict(report, result.fail_on) for report in result.servers), *clashes])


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


def letter(grade: str) -> Span:
    return Span(grade, _GRADE_STYLES[grade])


def add_grades(page: Page, grades: Grades) -> None:
    page.row("Grades", ["safety ", letter(grades.safety)], ["efficiency ", letter(grades.efficiency)])


def add_providers(page: Page, verdicts: Mapping[str, ProviderVerdict], label: str = "Providers") -> None:
    """The default three on one line, and the opt-in ones below it."""
    usual: list[Text] = []
    others: list[Text] = []
    for name, word in verdicts.items():
        if name in DEFAULT_PROVIDERS:
            usual.append([f"{name} ", Span(word, _PROVIDER_STYLES[word])])
        else:
            others.append(Span(f"{'' if others else 'opt-in: '}{name} {word}", "faint"))
    if usual:
        page.row(label, *usual)
    if others:
        page.row("", *others)


def answer_facts(asked: Asked) -> list[Span]:
    """A real answer in our own words, without the provider's message."""
    answer = asked.dated.answer
    if answer.verdict == "no-answer":
        facts = [Span(f"no answer ({answer.cause})", "warning"), Span("not held against the server", "faint")]
    elif asked.disagreement:
        facts = [
            Span(answer.verdict, _PROVIDER_STYLES[answer.verdict]),
            Span(f"disagrees with the prediction ({asked.predicted})", "warning"),
        ]
    else:
        said = "as predicted" if asked.predicted == answer.verdict else f"predicted {asked.predicted}"
        facts = [Span(answer.verdict, _PROVIDER_STYLES[answer.verdict]), Span(said, "faint")]
    if asked.request_tokens is not None:
        share = "" if asked.tool_tokens is None else f", {asked.tool_tokens:,} for the tools"
        facts.append(Span(f"counts {asked.request_tokens:,} tokens{share}"))
    return [*facts, Span(_CALLS[asked.call], "faint")] if asked.call else facts


def add_answers(page: Page, answers: Iterable[Asked]) -> None:
    """The message of a refusal is left to its finding."""
    for index, asked in enumerate(answers):
        page.row("" if index else "Asked", Span(clip(asked.label, 100), "strong"), *answer_facts(asked))
        if asked.dated.answer.cause and asked.dated.answer.message:
            page.row("", clip(asked.dated.answer.message, 600))
