"""Judges the tools of several servers as the one list that a client would send."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcpcaliper.checks.providers.clients import NAMINGS
from mcpcaliper.checks.providers.names import duplicate_name, name_clash, tool_count
from mcpcaliper.checks.providers.rule import Breach
from mcpcaliper.checks.providers.verdicts import Verdicts, counting_providers, reported_providers, worsen
from mcpcaliper.checks.providers.wording import Objection, finding
from mcpcaliper.checks.result import CheckOptions, Combined, ServerReport
from mcpcaliper.checks.rule import MAX_HITS, MORE_FOLLOW
from mcpcaliper.model.snapshot import tool_name

_USUAL_CLIENT = "claude-code"
"""Stands in when the client is unknown, since its prefix is the only documented one."""


class _Entry(NamedTuple):
    position: int
    """Of the server. Two servers may have one name."""
    server: str
    tool: str


def judge_combined(label: str, reports: Sequence[ServerReport], options: CheckOptions) -> Combined:
    """A `label` that names a client, such as "Claude Code", brings in that client's prefix and limits."""
    listed = [report for report in reports if report.attempt.snapshot]
    verdicts: Verdicts = dict.fromkeys(reported_providers(options), "accepted") if listed else {}
    for report in listed:
        for provider, verdict in report.providers.items():
            worsen(verdicts, provider, verdict)

    plain_label = "".join(filter(str.isalnum, label.lower()))
    clients = [name for name in NAMINGS if name in options.providers or plain_label.startswith(name.replace("-", ""))]
    providers, counting = {*verdicts, *clients}, counting_providers(options).union(clients)
    faults = [(None, [objection]) for objection in _too_many(listed, providers)]
    clashes = _name_faults(listed, clients, providers, options.providers)
    for _, objections in [*faults, *clashes]:
        for objection in objections:
            for answer in objection.answers:
                worsen(verdicts, answer.provider, answer.verdict)

    findings = [
        replace(finding(objections, counting, options.providers), pointer=None)
        for _, objections in faults
        if objections[0].concerns(counting)
    ]
    naming = counting if clients else counting | {_USUAL_CLIENT}
    shown = [(entry, objections) for entry, objections in clashes if any(each.concerns(naming) for each in objections)]
    findings += [finding(objections, naming, options.providers, entry.tool) for entry, objections in shown[:MAX_HITS]]
    if len(shown) > MAX_HITS:
        findings[-1] = replace(findings[-1], message=f"{findings[-1].message} {MORE_FOLLOW}")
    return Combined(
        label=label,
        servers=tuple(report.name for report in listed),
        tool_count=sum(len(report.tools) for report in listed),
        tokens=sum(report.tokens.shipped for report in listed if report.tokens),
        providers=verdicts,
        findings=tuple(sorted(findings, key=lambda found: found.severity != "error")),
    )


def _too_many(listed: Sequence[ServerReport], providers: Collection[str]) -> Iterator[Objection]:
    """Leaves out the limits that one server breaks alone."""
    sizes = [len(report.tools) for report in listed]
    breach = Breach(f"the {len(sizes)} servers have {{size}} tools in all", size=sum(sizes))
    alone = set(tool_count.answers(breach._replace(size=max(sizes, default=0)), providers))
    if answers := [answer for answer in tool_count.answers(breach, providers) if answer not in alone]:
        yield Objection(tool_count, breach, answers)


def _name_faults(
    listed: Sequence[ServerReport], clients: Sequence[str], providers: Collection[str], asked: Collection[str]
) -> list[tuple[_Entry, list[Objection]]]:
    entries = [
        _Entry(position, report.name, name)
        for position, report in enumerate(listed)
        for name in dict.fromkeys(map(tool_name, report.tools))
        if name
    ]
    faults: dict[_Entry, list[Objection]] = {}
    for client in clients or [_USUAL_CLIENT]:
        naming = NAMINGS[client]
        for first, entry, sent in _clashes(entries, naming.sent):
            details = {"one": f"{first.tool} of {first.server}", "other": f"{entry.tool} of {entry.server}"}
            problem = f"{naming.title} sends both {{one}} and {{other}} as {{json}}"
            breach = Breach(problem, None, ("name",), sent, details=details)
            faults.setdefault(entry, []).append(Objection(name_clash, breach, [*name_clash.answers(breach, [client])]))
    for first, entry, _ in () if clients else _clashes(entries, lambda _, tool: tool):
        problem = "{one} and {other} both have this tool, which matters if the client adds no prefix"
        breach = Breach(problem, None, ("name",), details={"one": first.server, "other": entry.server})
        # Most clients do add one. Who asks for an API by name is taken to send it the names as they are.
        answers = [
            answer if answer.provider in asked else answer._replace(verdict="may-refuse")
            for answer in duplicate_name.answers(breach, providers)
        ]
        faults.setdefault(entry, []).append(Objection(duplicate_name, breach, answers))
    return list(faults.items())


def _clashes(entries: Sequence[_Entry], rename: Callable[[str, str], str]) -> Iterator[tuple[_Entry, _Entry, str]]:
    """Each tool that is sent under the name of an earlier server's tool."""
    firsts: dict[str, _Entry] = {}
    for entry in entries:
        sent = rename(entry.server, entry.tool)
        if (first := firsts.setdefault(sent, entry)).position != entry.position:
            yield first, entry, sent
