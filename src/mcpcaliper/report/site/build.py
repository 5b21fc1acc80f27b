"""A run as a whole site."""

from collections.abc import Callable
from pathlib import Path

from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.study import Run
from mcpcaliper.report.site.changes import write_changes
from mcpcaliper.report.site.context import Site
from mcpcaliper.report.site.folder import draft_of
from mcpcaliper.report.site.listing import Entry, entry_of, write_listing
from mcpcaliper.report.site.overview import write_overview
from mcpcaliper.report.site.pages import UndatedError
from mcpcaliper.report.site.server import write_server_page
from mcpcaliper.store.database import Store
from mcpcaliper.store.runs import results
from mcpcaliper.study.judged import judged


def build_site(
    store: Store, run: Run, out: Path, *, title: str, language: str, progress: Callable[[], None] = lambda: None
) -> int:
    """Returns how many servers got a page. Raises `InputError`, and then `out` is as it was."""
    built_at = utc_now()
    with draft_of(out, store.folder) as draft:
        site = Site(store=store, run=run, folder=draft, title=title, language=language, built_at=built_at)
        # One read transaction, so that all pages agree although a run may be writing.
        store.db.execute("BEGIN")
        try:
            entries = _write_servers(site, progress)
            write_listing(site, entries)
            write_changes(site)
            write_overview(site)
        finally:
            store.db.rollback()
        site.copy_static("site.css", "servers.js")
    return len(entries)


def _write_servers(site: Site, progress: Callable[[], None]) -> list[Entry]:
    entries = []
    for result in results(site.store, site.run):
        try:
            entries.append(entry_of(result, judged(site.store, result)))
            write_server_page(site, result)
        except UndatedError as error:
            raise UndatedError(f"{result.member.id[:200]}: {error}") from None
        progress()
    return entries
