"""The site's first page: a run's figures, each with its denominator, interval and date."""

from mcpcaliper.checks import catalog
from mcpcaliper.report.site.charts import bins, share
from mcpcaliper.report.site.context import Site
from mcpcaliper.report.site.method import write_method
from mcpcaliper.report.study.stats_tables import interval_text, percent_text
from mcpcaliper.study.drift import Drift, comparable_runs, measure_drift
from mcpcaliper.study.stats.collect import collect


def write_overview(site: Site) -> None:
    """index.html, method.html and data/."""
    statistics = collect(site.store, site.run)
    site.write_page(
        "index.html",
        "overview.html",
        here="index",
        stats=statistics,
        drift=_drift(site),
        rule=catalog.rule,
        bins=bins,
        share=share,
        percent=percent_text,
        interval=interval_text,
    )
    write_method(site, statistics)


def _drift(site: Site) -> Drift | None:
    runs = comparable_runs(site.store, site.run)
    return measure_drift(site.store, runs[-2], site.run) if len(runs) > 1 else None
