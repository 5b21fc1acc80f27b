"""The files under data/, from which a reader can recount the site's figures."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mcpcaliper.report.site.context import Site
from mcpcaliper.report.study.stats_json import stats_document
from mcpcaliper.report.study.tabular import write_table
from mcpcaliper.study.export import Row, Table, table_for
from mcpcaliper.study.stats.records import Statistics

_TABLE_FILES = {"servers.csv": "servers", "servers.jsonl": "servers", "tools.jsonl": "tools"}


@dataclass(frozen=True, kw_only=True)
class Download:
    name: str
    size: int
    sha256: str


def write_downloads(site: Site, statistics: Statistics, documents: Mapping[str, Any]) -> list[Download]:
    """The tables, the statistics, and `documents` as JSON under their file names."""
    for name, kind in _TABLE_FILES.items():
        table = table_for(kind, site.store, [site.run])
        write_table(site.file(f"data/{name}"), table.columns, _rows(site, table))
    documents = {"statistics.json": stats_document(statistics), **documents}
    for name, document in documents.items():
        site.file(f"data/{name}").write_text(json.dumps(document, indent=2) + "\n", encoding="ascii", newline="")
    return [_describe(site, name) for name in (*_TABLE_FILES, *documents)]


def _rows(site: Site, table: Table) -> Iterator[Row]:
    for row in table.rows(site.store, [site.run]):
        # A saved list's address says only where it lay on this machine.
        yield row | {"address": None} if row.get("kind") == "saved" else row


def _describe(site: Site, name: str) -> Download:
    path = site.file(f"data/{name}")
    with path.open("rb") as file:
        return Download(name=name, size=path.stat().st_size, sha256=hashlib.file_digest(file, "sha256").hexdigest())
