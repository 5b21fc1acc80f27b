"""Runs the provider rules over one server: a verdict for each provider, and a finding for each fault."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from mcpcaliper.checks.providers.clients import NAMINGS
from mcpcaliper.checks.providers.rule import Declaration, Judged, ProviderRule
from mcpcaliper.checks.providers.rules import LIST_RULES, TOOL_RULES
from mcpcaliper.checks.providers.wording import Objection, finding
from mcpcaliper.checks.result import CheckOptions
from mcpcaliper.checks.rule import MAX_HITS, MORE_FOLLOW, rule_failure
from mcpcaliper.checks.subject import Subject, ToolView
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.vocabulary import DEFAULT_PROVIDERS, PROVIDERS, REPORTED_PROVIDERS, ProviderVerdict

Verdicts = dict[str, ProviderVerdict]


def reported_providers(options: CheckOptions) -> tuple[str, ...]:
    """Those that get a verdict."""
    return tuple(name for name in PROVIDERS if name in REPORTED_PROVIDERS or name in options.providers)


def counting_providers(options: CheckOptions) -> frozenset[str]:
    """Those whose refusals are findings."""
    asked = frozenset(options.providers)
    return asked.union(DEFAULT_PROVIDERS) if asked.isdisjoint(DEFAULT_PROVIDERS) else asked


def worsen(verdicts: Verdicts, provider: str, verdict: ProviderVerdict) -> None:
    if provider in verdicts and verdict != "accepted" and verdicts[provider] != "refused":
        verdicts[provider] = verdict


def judge_providers(subject: Subject, others: Iterable[Finding] = ()) -> tuple[Verdicts, list[Finding]]:
    """`others` are the findings of the other rules, so that a fault reported twice can say so."""
    if not subject.snapshot:
        return {}, []
    judge = _Judge(subject.options, others)
    findings = judge.findings(list(_objections(LIST_RULES, subject, judge.verdicts)), None)
    for sent in _declarations(subject):
        try:
            findings += judge.tool(sent)
        except Exception as error:  # noqa: BLE001 - our failure on one tool must not cost the others
            findings.append(judge.unjudged(sent.tool, error))
    return judge.verdicts, findings


def tally_refusals(subject: Subject) -> Counter[tuple[str, str, ProviderVerdict]]:
    """Breaches by rule, provider and verdict, for every reported provider. None is merged or left out."""
    providers = reported_providers(subject.options)
    objections = list(_objections(LIST_RULES, subject, providers)) if subject.snapshot else []
    for sent in _declarations(subject):
        objections += _objections(TOOL_RULES, sent, providers)
    return Counter(
        (objection.rule.rule.id, provider, verdict)
        for objection in objections
        # Reversed, so that the graver of a provider's two limits stays.
        for provider, verdict in {answer.provider: answer.verdict for answer in reversed(objection.answers)}.items()
    )


def _declarations(subject: Subject) -> Iterator[Declaration]:
    clients = [client for client in NAMINGS if client in subject.options.providers]
    # An entry that is no object is no tool: a client has nothing to send.
    return (Declaration(tool, subject.name, clients) for tool in subject.tools if isinstance(tool.raw, dict))


def _objections(
    rules: Iterable[ProviderRule[Judged]], judged: Judged, providers: Collection[str]
) -> Iterator[Objection]:
    for rule in rules:
        for breach in rule.find(judged):
            if answers := list(rule.answers(breach, providers)):
                yield Objection(rule, breach, answers)


class _Judge:
    """The verdicts on one list so far."""

    def __init__(self, options: CheckOptions, others: Iterable[Finding]) -> None:
        self.verdicts: Verdicts = dict.fromkeys(reported_providers(options), "accepted")
        self._counting = counting_providers(options)
        self._reported = {(other.rule, other.tool, other.pointer) for other in others if other.category == "schema"}
        rules = [rule for rule in TOOL_RULES if not rule.providers.isdisjoint(self.verdicts)]
        self._counted = [rule for rule in rules if not rule.providers.isdisjoint(self._counting)]
        self._quiet = [rule for rule in rules if rule.providers.isdisjoint(self._counting)]
        self._undecided = self._quiet
        """The quiet rules that could still change a verdict."""

    def tool(self, sent: Declaration) -> list[Finding]:
        objections = list(_objections(self._counted, sent, self.verdicts))
        if any(objection.breach.node and objection.concerns(self._counting) for objection in objections):
            # A finding lists everyone who refuses its place, and the quiet rules are all about schemas.
            objections += _objections(self._quiet, sent, self.verdicts)
        else:
            for rule in self._undecided:
                if first := next(_objections((rule,), sent, self.verdicts), None):
                    self._record(first)
        return self.findings(objections, sent.tool) if objections else []

    def findings(self, objections: Sequence[Objection], tool: ToolView | None) -> list[Finding]:
        places: dict[tuple[Any, ...], list[Objection]] = {}
        for objection in objections:
            self._record(objection)
            places.setdefault((objection.breach.node, objection.breach.steps), []).append(objection)
        by_rule: dict[str, list[list[Objection]]] = {}
        for place in places.values():
            if first := next((each for each in place if each.concerns(self._counting)), None):
                by_rule.setdefault(first.rule.rule.id, []).append(place)
        findings = []
        for faults in by_rule.values():
            # A flood of warnings must not push an error out.
            faults.sort(key=lambda place: not any(each.is_certain(self._counting) for each in place))
            findings += [self._finding(place, tool) for place in faults[:MAX_HITS]]
            if len(faults) > MAX_HITS:
                findings[-1] = replace(findings[-1], message=f"{findings[-1].message} {MORE_FOLLOW}")
        return findings

    def unjudged(self, tool: ToolView, error: Exception) -> Finding:
        """A tool that was not checked cannot be called accepted."""
        for provider in self.verdicts:
            worsen(self.verdicts, provider, "may-refuse")
        return Finding(
            rule="invalid-schema",
            category="provider",
            severity="note",
            message=rule_failure(error),
            fix="Report this, with the tool's definition.",
            tool=tool.name or None,
            pointer=tool.locate(None),
        )

    def _is_open(self, rule: ProviderRule[Declaration]) -> bool:
        return any(self.verdicts.get(provider, "refused") != "refused" for provider in rule.providers)

    def _record(self, objection: Objection) -> None:
        for answer in objection.answers:
            if self.verdicts[answer.provider] not in (answer.verdict, "refused"):
                worsen(self.verdicts, answer.provider, answer.verdict)
                self._undecided = list(filter(self._is_open, self._undecided))

    def _finding(self, place: Sequence[Objection], tool: ToolView | None) -> Finding:
        if tool is None:
            return finding(place, self._counting, self._counting)
        found = finding(place, self._counting, self._counting, tool.name or None, tool.index)
        pointer = tool.locate(found.pointer)
        twins = (twin for each in place for twin in each.rule.twins if (twin, found.tool, pointer) in self._reported)
        remark = f" (the same fault as {twin})" if (twin := next(twins, None)) else ""
        return replace(found, pointer=pointer, message=found.message + remark)
