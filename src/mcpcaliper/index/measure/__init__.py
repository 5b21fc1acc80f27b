"""The measure stage: the population goes through the study's probing, and each server's package is looked up."""

from collections import Counter
from collections.abc import Iterator

from mcpcaliper.index import journal
from mcpcaliper.index.listings import Blind, Listing, Measurement, in_population
from mcpcaliper.index.measure import packages, probing
from mcpcaliper.index.measure.publish import publish
from mcpcaliper.index.measure.reading import chosen, measurement_of
from mcpcaliper.index.measure.ways import Way, ways_of
from mcpcaliper.index.stage import Stage, Work
from mcpcaliper.model.secrets import Redactor
from mcpcaliper.model.target import HttpTarget, PackageTarget
from mcpcaliper.model.vocabulary import OUR_OUTCOMES
from mcpcaliper.study.probing.places import place_of

_NAMED = 10


def _population(work: Work) -> list[Listing]:
    store, round_ = work.store, work.round.id
    return [
        listing
        for id_, decision in journal.DECIDED.items(store, round_)
        if in_population(decision, journal.LABELS.get(store, round_, id_))
        and (listing := journal.ENRICHED.get(store, round_, id_))
    ]


def _ways(work: Work, population: list[Listing]) -> dict[str, list[Way]]:
    return {listing.id: ways_of(work, listing, packages.stored_check(work, listing)) for listing in population}


def _plan(work: Work) -> list[str]:
    population = _population(work)
    targets = [way.target for ways in _ways(work, population).values() for way in probing.still_to_try(work, ways)]
    lines = []
    if remote := [target for target in targets if isinstance(target, HttpTarget)]:
        hosts = [place.host for target in remote if (place := place_of(target))]
        private = "private addresses included" if work.allow_private else "refusing private addresses"
        lines.append(f"list the tools at up to {len(remote):,} of the servers' addresses, {private}: {_some(hosts)}")
    if names := [f"{package.ecosystem}:{package.name}" for package in packages.unchecked(work, population)]:
        lines.append(f"look up, where your npm and pip are set to look: {_some(names)}")
    if installs := [Redactor.for_target(one).text(one.address) for one in targets if isinstance(one, PackageTarget)]:
        lines.append(f"install and run, in the sandbox: {_some(installs)}")
    return lines


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(name[:200] for name in names))
    more = f" and {len(distinct) - _NAMED:,} more" if len(distinct) > _NAMED else ""
    return ", ".join(distinct[:_NAMED]) + more


def _run(work: Work) -> str:
    store, round_ = work.store, work.round.id
    population = _population(work)
    failures = packages.look_up(work, population)
    ways = _ways(work, population)
    probing.try_all(work, list(ways.values()))
    best = {id_: found for id_, own in ways.items() if (found := chosen(probing.tries(work, own)))}
    with store.transaction():
        places = publish(work, list(best.values()))
        journal.MEASURED.clear(store, round_)
        for listing in population:
            check = packages.check_of(work, listing)
            measurement = measurement_of(work, listing, best.get(listing.id), places.get(listing.id), check)
            journal.MEASURED.put(store, round_, listing.id, measurement)
        measurements = list(journal.MEASURED.values(store, round_))
        _replace_blinds(work, list(_blinds(measurements, failures)))
    seen = Counter(measurement.liveness for measurement in measurements)
    return f"{seen['live']:,} live, {seen['unverified']:,} unverified, {seen['down']:,} down"


def _blinds(measurements: list[Measurement], failures: list[str]) -> Iterator[Blind]:
    if ours := [one.evidence for one in measurements if one.outcome in OUR_OUTCOMES]:
        text = f"{len(ours):,} not measured, for a reason on our side. The first: {ours[0]}"
        yield Blind(stage="measure", source="servers", text=text)
    if failures:
        text = f"{len(failures):,} could not be looked up. The first: {failures[0]}"
        yield Blind(stage="measure", source="packages", text=text)


def _replace_blinds(work: Work, blinds: list[Blind]) -> None:
    store, round_ = work.store, work.round.id
    others = [(key, blind) for key, blind in journal.BLIND.items(store, round_) if blind.stage != "measure"]
    journal.BLIND.clear(store, round_)
    for key, blind in [*others, *((f"measure/{blind.source}", blind) for blind in blinds)]:
        journal.BLIND.put(store, round_, key, blind)


STAGE = Stage(_plan, _run)
