"""What earlier surveys knew: it gives a server its id again, and keeps one that no source gives any more."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from mcpcaliper.index.collect.harvest import some_of
from mcpcaliper.index.github import GitHub, GitHubError
from mcpcaliper.index.identity import age, endpoint_keys, merge, new_id, repository_key
from mcpcaliper.index.journal import DECIDED, ENRICHED, LABELS, Kind
from mcpcaliper.index.listings import Listing, in_population
from mcpcaliper.index.stage import Work
from mcpcaliper.store.rounds import all_rounds


@dataclass(frozen=True)
class Missing:
    """A carried server that has no endpoint, and whose repository answered 404."""

    retired: bool


MISSING = Kind("missing", Missing)


@dataclass
class Ledger:
    known: dict[str, Listing] = field(default_factory=dict)
    listed: set[str] = field(default_factory=set)
    """The ids that were ever in a population."""
    missing_last_time: set[str] = field(default_factory=set)


@dataclass
class Reconciled:
    listings: list[Listing] = field(default_factory=list)
    missing: dict[str, Missing] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)


def read_ledger(work: Work) -> Ledger:
    ledger, store = Ledger(), work.store
    for survey in (each.id for each in all_rounds(store, "survey") if each.id < work.round.id):
        for id_, listing in ENRICHED.items(store, survey):
            earlier = ledger.known.get(id_, listing)
            ledger.known[id_] = replace(listing, since=earlier.since or survey)
            decision = DECIDED.get(store, survey, id_)
            if decision and in_population(decision, LABELS.get(store, survey, id_)):
                ledger.listed.add(id_)
        missing = dict(MISSING.items(store, survey))
        ledger.missing_last_time = set(missing)
        ledger.listed -= {id_ for id_, each in missing.items() if each.retired}
    return ledger


def reconcile(given: list[Listing], ledger: Ledger, hub: GitHub | None) -> Reconciled:
    """Merges what the sources gave with what was known. Without `hub`, no server retires."""
    if not ledger.known:
        return Reconciled(merge(given))
    # Who gets a contested name is settled below, when it is known who had it before.
    names = {each.id: each.name for each in sorted(given, key=lambda each: each.name, reverse=True)}
    fresh = [each if each.name == names[each.id] else replace(each, name=names[each.id]) for each in merge(given)]
    finder, result = _Finder(fresh, ledger.known.values()), Reconciled()
    pasts: dict[str, list[Listing]] = defaultdict(list)
    unchecked: dict[str, list[str]] = defaultdict(list)
    carried = []
    for old in sorted(ledger.known.values(), key=lambda each: (age(each), each.id)):
        now, gone = finder.find(old), False
        if now is None and old.id in ledger.listed and hub and old.repository and old.repository.github:
            try:
                repository = hub.repository(old.repository.github)
            except GitHubError as error:
                unchecked[str(error)].append(old.name)
            else:
                old = _moved(replace(old, repository=repository), old.repository.github)
                now, gone = finder.find(old), not repository.public and not old.endpoints
        if now:
            pasts[now.id].append(old)
        elif old.id in ledger.listed:
            if gone:
                result.missing[old.id] = Missing(retired=old.id in ledger.missing_last_time)
            if not (gone and result.missing[old.id].retired):
                carried.append(replace(old, carried=True))
    taken = {past[0].id for past in pasts.values()} | {each.id for each in carried}
    continued = (each for now in fresh for each in _continued(now, pasts.get(now.id, []), ledger, taken))
    result.listings = _without_names_in_use(merge([*continued, *carried]))
    result.unseen = [f"The repository of {some_of(lost)} was not checked: {why}." for why, lost in unchecked.items()]
    return result


class _Finder:
    """Which of this round's listings an earlier one has become."""

    def __init__(self, fresh: Sequence[Listing], known: Iterable[Listing]) -> None:
        self._by_key: dict[str, Listing] = {}
        for listing in sorted(fresh, key=lambda each: bool(each.endpoints)):
            for key in _keys(listing, by_repository=True):
                self._by_key.setdefault(key, listing)
        found = {now.id for old in known if (now := self._surely(old))}
        self._newcomers: dict[tuple[str, str | None], list[Listing]] = defaultdict(list)
        for listing in fresh:
            if listing.id not in found and listing.endpoints and repository_key(listing):
                self._newcomers[listing.name, repository_key(listing)].append(listing)

    def find(self, old: Listing) -> Listing | None:
        # The only new address under its name in its repository is where it has moved to.
        moved = self._newcomers.get((old.name, repository_key(old)), [])
        return self._surely(old) or (moved[0] if len(moved) == 1 else None)

    def _surely(self, old: Listing) -> Listing | None:
        declared = tuple(each for each in old.endpoints if each.provenance != "readme")
        keys = _keys(replace(old, endpoints=declared), by_repository=not declared)
        return next(filter(None, map(self._by_key.get, keys)), None)


def _keys(listing: Listing, *, by_repository: bool) -> Iterator[str]:
    """The surest first."""
    if "registry" in listing.sources:
        yield f"name {listing.name}"
    yield from (f"endpoint {key}" for key in endpoint_keys(listing))
    yield f"id {listing.id}"
    if by_repository and (key := repository_key(listing)):
        yield f"repository {key}"


def _moved(listing: Listing, old_slug: str) -> Listing:
    """A server that is named after its repository is renamed with it."""
    slug = listing.repository and listing.repository.github
    if not slug or slug == old_slug or listing.name != old_slug:
        return listing
    return replace(listing, name=slug, former_names=(*listing.former_names, old_slug))


def _continued(now: Listing, past: list[Listing], ledger: Ledger, taken: set[str]) -> Iterator[Listing]:
    if not past:
        while now.id in taken:
            now = replace(now, id=new_id(now.id))
        yield now
        return
    old = past[0]
    names = dict.fromkeys(name for each in past for name in (*each.former_names, each.name) if name != now.name)
    yield replace(now, id=old.id, since=old.since, former_names=tuple(names))
    if old.id in ledger.listed and not set(old.sources) <= set(now.sources):
        # One of its sources is silent, and may be the only one that had its address or tied it to the topic.
        endpoints, packages = () if now.endpoints else old.endpoints, () if now.packages else old.packages
        yield replace(old, carried=True, endpoints=endpoints, packages=packages)


def _without_names_in_use(listings: list[Listing]) -> list[Listing]:
    """Or a setting for a name would reach two servers."""
    in_use = {each.name for each in listings}
    return [
        replace(each, former_names=tuple(name for name in each.former_names if name not in in_use))
        if each.former_names
        else each
        for each in listings
    ]
