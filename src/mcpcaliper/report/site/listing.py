"""The list of servers: servers.html with the data for its script, and plain pages for readers without one."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from mcpcaliper.model.study import MemberKind, Result
from mcpcaliper.model.vocabulary import DEFAULT_PROVIDERS, OUR_OUTCOMES, OUTCOMES, Liveness, ProviderVerdict
from mcpcaliper.report.escape import visible
from mcpcaliper.report.site.context import Site
from mcpcaliper.report.site.language import label, translate
from mcpcaliper.report.site.pages import dated
from mcpcaliper.report.site.paths import server_path
from mcpcaliper.study.judged import Judged

PLAIN_PAGE = 1000
_LONGEST_TEXT = 160
_VERDICTS: tuple[ProviderVerdict, ...] = get_args(ProviderVerdict)
_GOOD, _WARN, _BAD = ("listed", "live", "accepted", "A", "B"), ("may-refuse", "C"), ("down", "refused", "D", "F")
_TONES = {word: tone for tone, words in (("good", _GOOD), ("warn", _WARN), ("bad", _BAD)) for word in words}


class Entry(NamedTuple):
    """A row. `None` means not seen."""

    name: str
    also: str
    """What else a search looks in."""
    page: str
    kind: MemberKind
    outcome: str
    liveness: Liveness | None
    tools: int | None
    tokens: int | None
    errors: int | None
    provider: tuple[tuple[str, ProviderVerdict], ...] | None
    safety: str | None
    measured: str


class Word(NamedTuple):
    """A value that many rows share. A filter finds it by any of its `keys`."""

    text: str
    keys: tuple[str, ...]
    tone: str = ""


def entry_of(result: Result, verdict: Judged | None) -> Entry:
    """Raises `UndatedError`."""
    member, attempt = result.member, result.attempt
    others = [text[:_LONGEST_TEXT] for text in (member.id, member.publisher) if text not in member.name]
    contacted = member.kind != "saved" and attempt.outcome not in OUR_OUTCOMES
    providers = verdict.providers if verdict else {}
    return Entry(
        name=member.name[:_LONGEST_TEXT] + "…" * (len(member.name) > _LONGEST_TEXT) if member.name.strip() else "?",
        also=" ".join(others),
        page=server_path(member.id).removeprefix("servers/").removesuffix(".html"),
        kind=member.kind,
        outcome=attempt.outcome,
        liveness=attempt.liveness if contacted else None,
        tools=verdict.tools if verdict else None,
        tokens=verdict.tokens_shipped if verdict else None,
        errors=verdict.severities.get("error") if verdict else None,
        provider=tuple((name, providers[name]) for name in DEFAULT_PROVIDERS if name in providers) or None,
        safety=verdict.grades.safety if verdict and verdict.grades else None,
        measured=dated(attempt.measured_at).striptags(),
    )


def write_listing(site: Site, entries: Sequence[Entry]) -> None:
    entries = sorted(entries, key=lambda entry: (entry.name.casefold(), entry.name, entry.page))
    words = _words(site.language, entries)
    _write_data(site, entries, words)
    pages = [entries[start : start + PLAIN_PAGE] for start in range(0, len(entries), PLAIN_PAGE)]
    for number, page in enumerate(pages, 1):
        values = {"entries": page, "number": number, "pages": len(pages), "words": words}
        site.write_page(f"servers/list-{number}.html", "servers_plain.html", here="servers", **values)
    site.write_page(
        "servers.html",
        "servers.html",
        here="servers",
        pages=pages,
        words=words,
        providers=DEFAULT_PROVIDERS,
        verdicts=_VERDICTS,
    )


def _words(language: str, entries: Sequence[Entry]) -> dict[str, dict[Any, Word]]:
    """By field, the values that occur, in the order in which they sort."""

    def seen(field: str) -> set[Any]:
        return {getattr(entry, field) for entry in entries} - {None}

    def named(field: str, order: Sequence[str]) -> dict[Any, Word]:
        present = sorted(seen(field), key=lambda word: (order.index(word) if word in order else len(order), word))
        return {word: Word(_text(language, word), (word,), _TONES.get(word, "")) for word in present}

    by_gravity = sorted(seen("provider"), key=lambda pairs: (_gravity(pairs), pairs))
    return {
        "kind": named("kind", get_args(MemberKind)),
        "outcome": named("outcome", OUTCOMES),
        "liveness": named("liveness", get_args(Liveness)),
        "provider": {pairs: _provider_word(language, pairs) for pairs in by_gravity},
        "safety": named("safety", ()),
        "measured": named("measured", ()),
    }


def _text(language: str, word: str) -> str:
    if word in OUR_OUTCOMES:
        return translate(language, "{outcome} (on our side)").format(outcome=label(language, word))
    return label(language, word)


def _gravity(pairs: Sequence[tuple[str, ProviderVerdict]]) -> list[int]:
    return sorted((_VERDICTS.index(verdict) for _, verdict in pairs), reverse=True)


def _provider_word(language: str, pairs: Sequence[tuple[str, ProviderVerdict]]) -> Word:
    """Shows the gravest verdict, and who gave it unless all did."""
    gravest = _VERDICTS[_gravity(pairs)[0]]
    who = [provider for provider, verdict in pairs if verdict == gravest]
    text = label(language, gravest) + (f": {', '.join(who)}" if len(who) < len(pairs) else "")
    return Word(text, (gravest, *map(":".join, pairs)), _TONES[gravest])


def _write_data(site: Site, entries: Sequence[Entry], words: dict[str, dict[Any, Word]]) -> None:
    """A script, since a page opened from a file may not fetch. It is ASCII without `<`, so no text can end it."""
    ranks = {field: {value: rank for rank, value in enumerate(values)} for field, values in words.items()}

    def row(entry: Entry) -> list[Any]:
        values = entry._asdict() | {"name": visible(entry.name), "also": visible(entry.also)}
        return [ranks[field].get(value) if field in ranks else value for field, value in values.items()]

    data = {
        "fields": Entry._fields,
        "words": {field: [word._asdict() for word in values.values()] for field, values in words.items()},
        "rows": [row(entry) for entry in entries],
    }
    text = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")
    site.file("servers/list.js").write_text(f"window.mcpcaliperServers = {text};\n", encoding="ascii")
