"""Findings for a terminal, grouped by rule."""

from collections.abc import Iterable, Sequence

from mcpcaliper.model.finding import Finding
from mcpcaliper.model.vocabulary import SEVERITIES, Severity
from mcpcaliper.report.layout import Page, Span, clip, plural

_EXAMPLES = 3
_MESSAGE_CELLS, _VERBOSE_MESSAGE_CELLS = 400, 4000
_SEVERITY_WIDTH = 9


def by_rule(findings: Iterable[Finding]) -> dict[tuple[Severity, str], list[Finding]]:
    """The gravest first, and within a severity the most frequent."""
    groups: dict[tuple[Severity, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.rule), []).append(finding)
    return dict(sorted(groups.items(), key=lambda group: (SEVERITIES.index(group[0][0]), -len(group[1]), group[0][1])))


def add_findings(page: Page, findings: Sequence[Finding], *, verbose: bool, note_lines: int) -> None:
    """Errors and warnings with a few examples each, then notes in at most `note_lines` lines. Verbose shows all."""
    groups = list(by_rule(findings).values())
    folded = [] if verbose else [group for group in groups if group[0].severity == "note"]
    for group in groups[: len(groups) - len(folded)]:
        page.blank()
        _add_group(page, group, verbose)
    if not folded:
        return
    page.blank()
    shown = folded[: max(note_lines - 1, 1)]
    for group in shown:
        page.line([_severity(page, group[0]), *_title(group), Span("  " + clip(_gist(group), page.width), "faint")])
    hidden = sum(len(group) for group in folded[len(shown) :])
    more = f"and {plural(hidden, 'more note')}; " if hidden else ""
    page.line(Span(f"{more}-v shows notes in full", "faint"), _indent(page))


def _add_group(page: Page, group: list[Finding], verbose: bool) -> None:
    from mcpcaliper.checks.catalog import rule

    about, indent = rule(group[0].rule), _indent(page)
    limit = _VERBOSE_MESSAGE_CELLS if verbose else _MESSAGE_CELLS
    page.paragraph(_title(group), lead=_severity(page, group[0]))
    page.paragraph(about.summary, indent)
    shown = group if verbose else _examples(group)
    for finding in shown:
        page.paragraph([*_place(finding, verbose), clip(finding.message, limit)], indent, Span("- ", "faint"))
    if len(shown) < len(group):
        page.paragraph(Span(f"and {len(group) - len(shown):,} more (-v)", "faint"), indent + 2)
    for fix in dict.fromkeys(finding.fix for finding in shown):
        page.paragraph(clip(fix, limit), indent, Span("Fix: ", "good"))
    if verbose:
        page.paragraph(Span(about.source, "faint"), indent, Span("Source: ", "faint"))


def _examples(group: list[Finding]) -> list[Finding]:
    """From different tools where possible: three faults of one tool say less about a server."""
    if len(group) <= _EXAMPLES:
        return group
    first_of_tool: dict[str | None, Finding] = {}
    for finding in group:
        first_of_tool.setdefault(finding.tool, finding)
    return (list(first_of_tool.values()) if len(first_of_tool) >= _EXAMPLES else group)[:_EXAMPLES]


def _indent(page: Page) -> int:
    return 2 if page.narrow else _SEVERITY_WIDTH


def _severity(page: Page, finding: Finding) -> Span:
    return Span(f"{finding.severity} ".ljust(_indent(page)), finding.severity)


def _title(group: list[Finding]) -> list[Span]:
    title = [Span(group[0].rule, "strong")]
    return [*title, Span(f" ×{len(group):,}")] if len(group) > 1 else title


def _gist(group: list[Finding]) -> str:
    from mcpcaliper.checks.catalog import rule

    return group[0].message if len(group) == 1 and group[0].tool is None else rule(group[0].rule).summary


def _place(finding: Finding, verbose: bool) -> list[Span]:
    spans = []
    if finding.tool is not None:
        spans.append(Span(clip(finding.tool or '""', 200 if verbose else 64) + " ", "accent"))
    if finding.pointer:
        spans.append(Span(clip(finding.pointer, 1000 if verbose else 160) + " ", "faint"))
    return [*spans[:-1], Span(spans[-1].text.rstrip() + ": ", spans[-1].style)] if spans else []
