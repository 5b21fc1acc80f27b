"""index.json and the tables, from which a reader can recount the site's figures."""

import json
from dataclasses import asdict
from typing import Any

from mcpcaliper.index.evidence import AXES
from mcpcaliper.index.view import ServerView
from mcpcaliper.report.site.index.context import IndexSite
from mcpcaliper.report.study.tabular import write_table
from mcpcaliper.study.export import Columns, Row

FORMAT = 1
_COLUMNS: Columns = {
    **dict.fromkeys(("name", "page", "category", "labelled_by", "labelled_at", "status"), str),
    "operator": bool,
    "rank": int,
    **dict.fromkeys(("score", "standard_error", *AXES), float),
    **dict.fromkeys(("server_mistakes", "model_mistakes"), int),
    **dict.fromkeys(("graded_at", "unranked", "basis", "endpoint", "provenance", "outcome"), str),
    **dict.fromkeys(("tools", "described", "annotated", "read_only"), int),
    **dict.fromkeys(("warm_ms", "cold_ms"), float),
    **dict.fromkeys(("self_hosting", "measured_at", "place", "repository", "licence"), str),
}


def write_data(site: IndexSite) -> None:
    view = site.view
    rows = [_row(site, server) for server in view.servers]
    document = {
        "format": FORMAT,
        "title": site.title,
        "operator": view.config.operator,
        "generated_at": site.built_at,
        "measured_at": view.measured_at,
        "graded_at": view.graded_at,
        "ranked_at": view.ranked_at,
        "counts": site.counts,
        "collected": view.collected if view.survey else None,
        "filter": view.counts,
        "terms": view.terms and asdict(view.terms),
        "variances": view.variances and asdict(view.variances),
        "categories": [
            {"name": each.name, "title": each.title, "page": site.category_page(each.name)} for each in view.categories
        ],
        "servers": [row | {"marks": _marks(site, server)} for row, server in zip(rows, view.servers, strict=True)],
        "not_seen": [asdict(blind) for blind in view.blinds],
        "changes": [asdict(revision) for revision in view.changes],
    }
    site.file("index.json").write_text(json.dumps(document, indent=1) + "\n", encoding="ascii", newline="")
    write_table(site.file("servers.csv"), _COLUMNS, rows)
    dropped = (
        {"name": site.mask(listing.name), "code": decision.code, "reason": site.mask(decision.reason)}
        for listing, decision in view.dropped()
        if not (listing.repository and listing.repository.public is False)
    )
    write_table(site.file("dropped.csv"), dict.fromkeys(("name", "code", "reason"), str), dropped)


def _row(site: IndexSite, server: ServerView) -> Row:
    measurement, repository = server.measurement, server.listing.repository
    endpoint = measurement.endpoint if measurement else None
    # A server that was not scored has no count of mistakes, which is not a count of none.
    standing = server.standing if server.rank is not None else None
    values = {
        "name": server.name,
        "page": site.page_of(server),
        "category": server.category,
        "labelled_by": server.label and server.label.by,
        "status": site.status(server),
        "operator": server.operator,
        "rank": server.rank,
        "graded_at": standing and site.scored_at,
        "unranked": server.unranked and server.unranked.code,
        "basis": server.unranked and server.unranked.basis,
        "endpoint": endpoint and endpoint.url,
        "repository": (repository and repository.url) or None,
        **_of(server.label, "labelled_at"),
        **_of(standing, "score", "standard_error", "server_mistakes", "model_mistakes"),
        **((standing.axes or {}) if standing else {}),
        **_of(endpoint, "provenance"),
        **_of(measurement, "outcome", "warm_ms", "cold_ms", "self_hosting", "measured_at", "place"),
        **_of(measurement and measurement.quality, "tools", "described", "annotated", "read_only"),
        **_of(repository, "licence"),
    }
    return {name: values.get(name) for name in _COLUMNS}


def _of(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names} if record else {}


def _marks(site: IndexSite, server: ServerView) -> list[dict[str, Any]]:
    """What a score is computed from."""
    return [
        {**_of(grading, "question", "repeat", "graded_at"), **_of(mark, "run", "fault"), "scores": dict(mark.scores)}
        for grading in site.view.gradings(server.id)
        for mark in grading.marks
    ]
