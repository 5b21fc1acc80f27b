"""The method page, made from what the census, the draw and the run recorded of themselves."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from mcpcaliper.analysis.intervals import ALPHA, RESAMPLES, SEED
from mcpcaliper.model.version import VERSION
from mcpcaliper.report.document import FORMAT
from mcpcaliper.report.site.context import Site
from mcpcaliper.report.site.downloads import write_downloads
from mcpcaliper.store.census import all_censuses
from mcpcaliper.study.stats.records import Statistics

_CENSUS_FIELDS = ("id", "source", "mode", "sha256", "started_at", "finished_at", "complete", "versions", "servers")
_USER_IN_URL = re.compile(r"(?<=://)[^/]*@")


def write_method(site: Site, statistics: Statistics) -> None:
    """method.html, and the files under data/ that it offers."""
    manifest = _manifest(site, statistics)
    downloads = write_downloads(site, statistics, {"manifest.json": manifest})
    site.write_page("method.html", "method.html", here="method", stats=statistics, downloads=downloads, **manifest)


def _manifest(site: Site, statistics: Statistics) -> dict[str, Any]:
    draw, run = asdict(statistics.draw), asdict(statistics.run)
    census = next((each for each in all_censuses(site.store) if each.id == draw["census"]), None)
    submissions = [_public(asdict(each)) for each in site.submissions]
    return {
        "format": FORMAT,
        "mcpcaliper": VERSION,
        "census": census and _public({name: getattr(census, name) for name in _CENSUS_FIELDS}),
        "draw": _public(draw),
        "run": _public(run),
        **({"submissions": submissions} if submissions else {}),
        "analysis": {
            "rule_set": statistics.rule_set,
            "tokenizer": statistics.figures.contents.encoding,
            "confidence": 1 - ALPHA,
            "resamples": RESAMPLES,
            "seed": SEED,
        },
    }


def _public(record: Mapping[str, Any]) -> dict[str, Any]:
    """Without the folders lent to a sandbox, or the user and password in a registry's address."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, Mapping):
            return _public(value)
        return _USER_IN_URL.sub("", value) if isinstance(value, str) else value

    return {name: cleaned(value) for name, value in record.items() if name != "mounts"}
