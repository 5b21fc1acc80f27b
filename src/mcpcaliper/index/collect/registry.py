"""The whole registry, through the study's census. Its own search matches names only."""

from dataclasses import dataclass
from typing import Any

from mcpcaliper.index.collect.harvest import Harvest, is_web_address, without_tracking
from mcpcaliper.index.identity import distinct, new_id, repository_at
from mcpcaliper.index.journal import Kind
from mcpcaliper.index.listings import Endpoint, Listing, PackageName
from mcpcaliper.index.stage import Work
from mcpcaliper.index.web import shown
from mcpcaliper.registry.inputs import SLOT, fill, known_values
from mcpcaliper.registry.rows import Remote, read_row
from mcpcaliper.store.census import Census, all_censuses, latest_rows
from mcpcaliper.study.census import take_census


@dataclass(frozen=True)
class _Taken:
    census: int


_TAKEN = Kind("census", _Taken)


def finished_census(work: Work, url: str) -> Census | None:
    taken = _TAKEN.get(work.store, work.round.id, shown(url))
    return next((each for each in all_censuses(work.store) if taken and each.id == taken.census), None)


def read_registry(work: Work, url: str) -> Harvest:
    census = finished_census(work, url) or take_census(
        work.store, registry=url, warn=work.say, progress=lambda so_far: work.progress(so_far.rows, None)
    )
    harvest = Harvest("registry", answered=census.complete or census.pages > 0, failed=not census.complete)
    harvest.listings = [_listing(value, work.store.put(value)) for value in latest_rows(work.store, census.id)]
    if census.complete:
        _TAKEN.put(work.store, work.round.id, shown(url), _Taken(census.id))
    else:
        # The list is in the order of names, so a part of it is no sample: whole countries are missing.
        harvest.misleading = not any(
            each.complete and each.source == census.source for each in all_censuses(work.store)
        )
        lost = "Servers later in the alphabet are" if harvest.misleading else "Recent changes may be"
        harvest.unseen.append(f"The census stopped after {census.pages:,} pages: {census.stopped}. {lost} missing.")
    if census.skipped:
        harvest.unseen.append(f"Rows that name no server were skipped: {census.skipped:,}.")
    return harvest


def _listing(value: dict[str, Any], blob: str) -> Listing:
    row = read_row(value)
    server = value["server"] if isinstance(value.get("server"), dict) else value
    website = server.get("websiteUrl", server.get("website_url"))
    endpoints = sorted(filter(None, map(_endpoint, row.remotes)), key=lambda each: bool(SLOT.search(each.url)))
    return Listing(
        id=new_id("registry", row.name),
        name=row.name,
        title=row.title,
        description=row.description,
        website=website if isinstance(website, str) and is_web_address(website) else None,
        sources=("registry",),
        repository=repository_at(row.repository) if row.repository else None,
        endpoints=distinct(endpoints, lambda each: each.url),
        packages=tuple(
            PackageName(ecosystem=each.registry_type, name=each.identifier, version=each.version, provenance="registry")
            for each in row.packages
            if each.identifier
        ),
        row=blob,
    )


def _endpoint(remote: Remote) -> Endpoint | None:
    """A slot without a default stays in the address: such a server needs setting up, and is not dead."""
    url = without_tracking(fill(remote.url, known_values(remote.variables)))
    if not is_web_address(url) and not SLOT.match(url):
        return None
    return Endpoint(url=url, provenance="registry", transport="sse" if remote.transport == "sse" else "auto")
