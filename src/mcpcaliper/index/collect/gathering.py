"""Reading the sources one after another, and storing what they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcpcaliper.index.collect.feeds import is_read, read_feed
from mcpcaliper.index.collect.harvest import Harvest
from mcpcaliper.index.collect.ledger import MISSING, Reconciled, read_ledger, reconcile
from mcpcaliper.index.collect.registry import finished_census, read_registry
from mcpcaliper.index.collect.search import read_search, search_terms
from mcpcaliper.index.github import GitHub, open_github
from mcpcaliper.index.identity import new_id
from mcpcaliper.index.journal import BLIND, COLLECTED, Kind
from mcpcaliper.index.listings import Blind
from mcpcaliper.index.stage import Work
from mcpcaliper.index.web import shown
from mcpcaliper.model.errors import InputError, UnfinishedError

_NAME = "collect"


@dataclass(frozen=True)
class _Settled:
    """With these sources and terms, no request failed."""

    settings: str


_SETTLED = Kind("collect-settled", _Settled)


def plan(work: Work) -> list[str]:
    sources, lines = work.config.sources, []
    if sources.registry and not finished_census(work, sources.registry):
        lines.append(f"Read the registry at {shown(sources.registry)}")
    if sources.github and _SETTLED.get(work.store, work.round.id, "") != _settings(work):
        terms = len(search_terms(work.config))
        lines.append(
            f"Search GitHub at {shown(sources.github.api)} for {terms:,} term{'' if terms == 1 else 's'},"
            " and check the repositories of servers listed before"
        )
    return lines + [f"Read the feed {shown(url)}" for url in dict.fromkeys(sources.feeds) if not is_read(work, url)]


def run(work: Work) -> str:
    sources = work.config.sources
    if not (sources.registry or sources.github or sources.feeds):
        raise InputError(f"{work.config.path} names no source: give registry, github or feeds under [sources]")
    with open_github(work) as hub:
        harvests = list(_harvests(work, hub))
        given = [listing for harvest in harvests for listing in harvest.listings]
        result = reconcile(given, read_ledger(work), hub if sources.github else None)
    blinds = [Blind(stage=_NAME, source=each.source, text=text) for each in harvests for text in each.unseen]
    blinds += [Blind(stage=_NAME, source="github", text=text) for text in result.unseen]
    _save(work, result, blinds, settled=not result.unseen and not any(each.failed for each in harvests))
    for blind in blinds:
        work.say(f"{blind.source}: {blind.text}")
    _stop_if_misleading(harvests)
    return _summary(harvests, result, blinds)


def _harvests(work: Work, hub: GitHub) -> Iterator[Harvest]:
    sources = work.config.sources
    if sources.registry:
        yield read_registry(work, sources.registry)
    if sources.github:
        yield read_search(work, hub)
    for url in dict.fromkeys(sources.feeds):
        yield read_feed(work, url)


def _settings(work: Work) -> _Settled:
    return _Settled(new_id(repr(work.config.sources), *search_terms(work.config)))


def _save(work: Work, result: Reconciled, blinds: list[Blind], *, settled: bool) -> None:
    store, round_ = work.store, work.round.id
    with store.transaction():
        notes = {key: blind for key, blind in BLIND.items(store, round_) if blind.stage != _NAME}
        notes |= {f"{_NAME}/{number:05}": blind for number, blind in enumerate(blinds)}
        for kind in (COLLECTED, BLIND, MISSING, _SETTLED):
            kind.clear(store, round_)
        for listing in result.listings:
            COLLECTED.put(store, round_, listing.id, listing)
        for key, blind in notes.items():
            BLIND.put(store, round_, key, blind)
        for id_, missing in result.missing.items():
            MISSING.put(store, round_, id_, missing)
        if settled:
            _SETTLED.put(store, round_, "", _settings(work))


def _stop_if_misleading(harvests: list[Harvest]) -> None:
    if causes := [each for each in harvests if each.misleading]:
        problem = "the registry was not read to its end"
    elif not any(each.answered for each in harvests):
        problem, causes = "no source answered", harvests
    else:
        return
    reasons = " ".join(each.unseen[0] for each in causes if each.unseen)
    raise UnfinishedError(f"{problem}. {reasons} What was read is kept: run the command again to go on")


def _summary(harvests: list[Harvest], result: Reconciled, blinds: list[Blind]) -> str:
    counts = [f"{each.source} {len(each.listings):,}" for each in harvests]
    others = {
        "carried over": sum(each.carried for each in result.listings),
        "retired": sum(each.retired for each in result.missing.values()),
        f"note{'' if len(blinds) == 1 else 's'} on what was not seen": len(blinds),
    }
    servers = f"{len(result.listings):,} server{'' if len(result.listings) == 1 else 's'} ({', '.join(counts)})"
    return ", ".join([servers, *(f"{count:,} {what}" for what, count in others.items() if count)])
