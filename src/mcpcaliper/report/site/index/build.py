"""An index as a whole site."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from mcpcaliper.analysis import ranking
from mcpcaliper.index.answer.terms import SCALE
from mcpcaliper.index.config import IndexConfig
from mcpcaliper.index.view import read_index
from mcpcaliper.model.clock import utc_now
from mcpcaliper.report.site.changes import write_changes, write_no_changes
from mcpcaliper.report.site.context import Site
from mcpcaliper.report.site.folder import draft_of
from mcpcaliper.report.site.index.context import IndexSite
from mcpcaliper.report.site.index.data import write_data
from mcpcaliper.report.site.index.masking import Masker
from mcpcaliper.report.site.index.server import Probe, probes_of, write_servers
from mcpcaliper.report.site.language import LANGUAGES
from mcpcaliper.report.site.paths import server_path
from mcpcaliper.store.database import Store

_LISTS = ("servers", "unranked", "unverified", "install-only", "not-measured", "review", "not-seen")


def build_index_site(
    store: Store,
    config: IndexConfig,
    progress: Callable[[], None] = lambda: None,
    say: Callable[[str], None] = lambda text: None,
) -> int:
    """Returns how many servers got a page. Raises `InputError`, and then `config.site` is as it was."""
    language = config.lang.lower().replace("_", "-").partition("-")[0]
    foreign = language not in LANGUAGES
    if foreign:
        say(f"The site has no words for lang = {config.lang!r}, so its own words are English.")
    with draft_of(config.site, store.folder) as draft:
        # One read transaction, so that all pages agree although a stage may be writing.
        store.db.execute("BEGIN")
        try:
            site = _open_site(store, config, draft, "en" if foreign else language)
            probes = probes_of(site)
            write_servers(site, probes, progress)
            site.write("index.html", "home.html", here="index", foreign=foreign)
            for category in site.view.categories:
                site.write(site.category_page(category.name), "category.html", here="index", category=category)
            for name in _LISTS:
                site.write(f"{name}.html", f"{name}.html", here="servers", page=name)
            _write_method(site)
            site.write("log.html", "log.html", here="log")
            _write_changes(site, probes)
            write_data(site)
        finally:
            store.db.rollback()
        site.copy_static("site.css", "index.css")
    return len(site.view.servers)


def _open_site(store: Store, config: IndexConfig, folder: Path, language: str) -> IndexSite:
    view = read_index(store, config)
    mask = Masker(config, filter(None, (server.listing.repository for server in view.servers)))
    return IndexSite(
        store=store,
        folder=folder,
        title=config.title,
        language=language,
        built_at=utc_now(),
        view=replace(
            view,
            servers=mask(view.servers),
            categories=mask(view.categories),
            blinds=mask(view.blinds),
            terms=mask(view.terms),
            changes=mask(view.changes),
        ),
        mask=mask,
    )


def _write_method(site: IndexSite) -> None:
    view = site.view
    graders = {grading.model for server in view.servers for grading in view.gradings(server.id)}
    scale = view.terms.scale if view.terms else SCALE
    site.write(
        "method.html", "method.html", here="method", ranking=ranking, scale=scale, graders=site.mask(sorted(graders))
    )


def _write_changes(site: IndexSite, probes: Mapping[str, Probe]) -> None:
    if not probes:
        write_no_changes(site)
        return
    pages = {result.member.id: server_path(id_) for id_, (_, result) in probes.items()}
    ours = {server.id for server in site.view.servers if server.operator}
    of_run = Site(
        store=site.store,
        run=max((run for run, _ in probes.values()), key=lambda run: run.id),
        folder=site.folder,
        title=site.title,
        language=site.language,
        built_at=site.built_at,
        menu=site.menu,
    )
    write_changes(of_run, pages.get, operators_pages={server_path(id_) for id_ in ours})
