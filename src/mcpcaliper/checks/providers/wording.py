"""Turns the breaches at one place into one finding, with each API's message filled in."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from mcpcaliper.checks.providers.rule import Answer, Breach, ProviderRule
from mcpcaliper.checks.values import clip, quote, quote_some
from mcpcaliper.model.finding import Finding, Refusal
from mcpcaliper.model.jsontext import pointer
from mcpcaliper.model.vocabulary import PROVIDERS

_MAX_PATH = 200


class Objection(NamedTuple):
    """A breach, and those who refuse it."""

    rule: ProviderRule[Any]
    breach: Breach
    answers: Sequence[Answer]

    def concerns(self, providers: Collection[str]) -> bool:
        return any(answer.provider in providers for answer in self.answers)

    def is_certain(self, providers: Collection[str]) -> bool:
        return any(answer.provider in providers and answer.verdict == "refused" for answer in self.answers)


class _Placeholders(dict[str, Any]):
    """Works a placeholder out when a message asks for it."""

    def __init__(self, breach: Breach, name: str | None, index: int) -> None:
        details = {key: clip(str(value)) for key, value in (breach.details or {}).items()}
        super().__init__(details, name=clip(name or "", 130), index=index, size=breach.size)
        self._breach = breach

    def __missing__(self, key: str) -> str:
        self[key] = text = _FILLERS[key](self._breach)
        return text


def _steps(breach: Breach) -> list[str]:
    """From the root of the schema to the node."""
    steps = []
    trail = breach.node.trail if breach.node else None
    while trail:
        trail, step = trail
        steps.append(clip(str(step)))
    return steps[-2::-1]


def _dotted(steps: Iterable[str]) -> str:
    return clip("".join(f".{clip(step)}" for step in steps), _MAX_PATH)


_FILLERS: dict[str, Callable[[Breach], str]] = {
    "key": lambda breach: clip(breach.steps[-1]) if breach.steps else "the schema",
    "json": lambda breach: quote(breach.value),
    "some": lambda breach: quote_some(breach.value),
    "value": lambda breach: clip(repr(breach.value), 120),  # OpenAI's messages come from Python
    "text": lambda breach: clip(str(breach.value)),
    "context": lambda breach: clip(repr(tuple(_steps(breach))), _MAX_PATH),
    "place": lambda breach: _dotted(_steps(breach))[1:] or "top-level",
    "path": lambda breach: "parameters" + _dotted(_steps(breach)),
    "dotted": lambda breach: _dotted([*_steps(breach), *breach.steps]),
    "dotted_field": lambda breach: ".input_schema.type" if breach.node else ".input_schema",
}


def finding(
    objections: Sequence[Objection],
    counting: Collection[str],
    failing: Collection[str],
    name: str | None = None,
    index: int = 0,
) -> Finding:
    """`counting` providers are worth a finding, and `failing` ones an error. One objection must concern the former."""
    ranked = sorted(objections, key=lambda each: (not each.is_certain(counting), not each.concerns(counting)))
    problems: dict[str, None] = {}
    fixes: dict[str, None] = {}
    refusals: dict[str, Refusal] = {}
    for objection in ranked:
        values = _Placeholders(objection.breach, name, index)
        if objection.concerns(counting):
            problems[objection.breach.problem.format_map(values)] = fixes[objection.rule.rule.fix] = None
        for provider, verdict, limit in objection.answers:
            if provider not in refusals or (verdict == "refused" != refusals[provider].verdict):
                values["most"] = limit.most
                message = limit.message and limit.message.format_map(values)
                refusals[provider] = Refusal(
                    provider=provider, verdict=verdict, api_message=message, source=limit.source, date=limit.date
                )
    lead = ranked[0]
    ordered = tuple(refusals[provider] for provider in PROVIDERS if provider in refusals)
    return Finding(
        rule=lead.rule.rule.id,
        category="provider",
        severity="error" if any(each.is_certain(failing) for each in ranked) else "warning",
        message=f"{', and '.join(problems)}; {_who(ordered, counting)}",
        fix=" ".join(fixes),
        tool=name,
        pointer=lead.breach.node.pointer(*lead.breach.steps) if lead.breach.node else pointer(*lead.breach.steps),
        refusals=ordered,
    )


def _who(refusals: Sequence[Refusal], counting: Collection[str]) -> str:
    """Quotes the providers that count, and only names the others."""
    clauses = []
    for verdict, verb in (("refused", "refused by"), ("may-refuse", "may be refused by")):
        by_message: dict[str | None, list[str]] = {}
        for refusal in sorted(refusals, key=lambda refusal: refusal.provider not in counting):
            if refusal.verdict == verdict:
                message = refusal.api_message if refusal.provider in counting else None
                by_message.setdefault(message, []).append(refusal.provider)
        parts = [", ".join(names) + (f' ("{message}")' if message else "") for message, names in by_message.items()]
        if parts:
            clauses.append((not any(r.verdict == verdict and r.provider in counting for r in refusals), verb, parts))
    return "; ".join(f"{verb} {', '.join(parts)}" for _, verb, parts in sorted(clauses, key=lambda clause: clause[0]))
