"""What `lock` did with each server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from mcpcaliper.checks.result import ScanResult, ServerReport
from mcpcaliper.model.text import plural
from mcpcaliper.report.document import dumps, scan_document
from mcpcaliper.report.findings import add_findings
from mcpcaliper.report.layout import Page, Span, Style, Text, clip

Action = Literal["added", "updated", "unchanged", "removed", "skipped", "refused", "not-measured"]
_STYLES: dict[Action, Style] = {"added": "good", "updated": "good", "refused": "error", "not-measured": "warning"}


@dataclass(frozen=True, kw_only=True)
class Approval:
    """`moved` says that the way to reach the server is another than before."""

    name: str
    action: Action
    report: ServerReport | None = None
    changes: Mapping[str, int] = field(default_factory=dict)
    moved: bool = False


def approval_document(lock_path: str, approvals: Sequence[Approval], result: ScanResult) -> str:
    actions = [{"server": entry.name, "action": entry.action, "changes": {**entry.changes}} for entry in approvals]
    return dumps({**scan_document(result), "lock": lock_path, "approvals": actions})


def approval_text(lock_path: str, approvals: Sequence[Approval], width: int, color: bool, verbose: bool) -> str:
    page = Page(width, color=color)
    page.line(Span(lock_path, "strong"))
    page.divider()
    for entry in approvals:
        lead = Span(entry.action.replace("-", " ").ljust(14), _STYLES.get(entry.action, "faint"))
        page.facts([Span(clip(entry.name, 60), "strong"), *_facts(entry)], lead)
        if entry.report:
            _add_details(page, entry.action, entry.report, verbose)
    return page.text()


def _facts(entry: Approval) -> list[Text]:
    if entry.report is None:
        return []
    if entry.report.outcome != "listed":
        return [entry.report.outcome]
    changes = [f"{count:,} {class_}" for class_, count in entry.changes.items()]
    moved = ["its command or address was replaced"] if entry.moved else []
    return [plural(len(entry.report.tools), "tool"), *changes, *moved]


def _add_details(page: Page, action: Action, report: ServerReport, verbose: bool) -> None:
    if report.outcome != "listed":
        page.paragraph(clip(report.attempt.evidence, 600), 2)
        if report.attempt.advice:
            page.paragraph(clip(report.attempt.advice, 600), 2, Span("Try: ", "good"))
        return
    # Whoever approves a server should see what is plainly wrong with it.
    everything = verbose or action == "refused"
    if shown := [finding for finding in report.findings if everything or finding.severity == "error"]:
        add_findings(page, shown, verbose=verbose, note_lines=len(shown) + 1)
        page.blank()
