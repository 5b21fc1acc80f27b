"""The site's first page: a run's figures, each with its denominator, interval and date."""

from mcpcaliper.analysis.rates import share
from mcpcaliper.analysis.redundancy import measure
from mcpcaliper.checks import catalog
from mcpcaliper.report.site.charts import bins
from mcpcaliper.report.site.context import Site
from mcpcaliper.report.site.method import write_method
from mcpcaliper.report.site.paths import server_path
from mcpcaliper.report.study.stats_answers import p_text, settings_text
from mcpcaliper.report.study.stats_tables import interval_text, percent_text
from mcpcaliper.store.draws import members
from mcpcaliper.study.corpora import study_corpus
from mcpcaliper.study.drift import Drift, comparable_runs, measure_drift
from mcpcaliper.study.stats.collect import collect


def write_overview(site: Site) -> None:
    """index.html, method.html and data/."""
    statistics = collect(site.store, site.run)
    corpus = study_corpus(site.store, site.run)
    names = {member.id: member.name for _, member in members(site.store, site.run.draw)}
    site.write_page(
        "index.html",
        "overview.html",
        here="index",
        stats=statistics,
        drift=_drift(site),
        redundancy=measure(corpus, checks=False),
        page_of=lambda unit: server_path(corpus.member_ids[unit]),
        name_of=lambda unit: names[corpus.member_ids[unit]],
        rule=catalog.rule,
        server_path=server_path,
        p_text=p_text,
        settings_text=settings_text,
        bins=bins,
        share=share,
        percent=percent_text,
        interval=interval_text,
    )
    write_method(site, statistics)


def _drift(site: Site) -> Drift | None:
    runs = comparable_runs(site.store, site.run)
    return measure_drift(site.store, runs[-2], site.run) if len(runs) > 1 else None
