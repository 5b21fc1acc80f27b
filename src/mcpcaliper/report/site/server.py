"""A server's page in a site: what one run saw of it, and its history."""

from dataclasses import dataclass, replace
from typing import Any

from mcpcaliper.checks.assess import assess
from mcpcaliper.model.change import Change
from mcpcaliper.model.study import Result, Run
from mcpcaliper.model.vocabulary import OUR_OUTCOMES
from mcpcaliper.report.changes import gravity, witness_text
from mcpcaliper.report.site.context import Site
from mcpcaliper.report.site.paths import server_path
from mcpcaliper.report.site.server_view import view_of
from mcpcaliper.report.words import Piece, compare
from mcpcaliper.store.database import Store
from mcpcaliper.store.history import timeline_of
from mcpcaliper.store.runs import whole_attempt
from mcpcaliper.study.drift import history
from mcpcaliper.study.stats.answered import answered

_MAX_RUNS = 60
_MAX_CHANGES = 100  # of one step
_CHANGE_ROOM = 300  # of all steps; past it, each shows only its gravest few
_FEW_CHANGES = 3
_MAX_PIECES = 60
_CONTEXT = 120


@dataclass(frozen=True)
class ShownChange:
    change: Change
    witness: str
    pieces: tuple[Piece, ...]
    more_edits: int


def write_server_page(site: Site, result: Result) -> None:
    # A saved list's address says only where it lay on this machine.
    address = None if result.member.kind == "saved" else result.attempt.address
    view = view_of(assess(replace(whole_attempt(site.store, result), name=result.member.name, address=address)))
    site.write_page(
        server_path(result.member.id),
        "server.html",
        view=view,
        answers=list(answered(site.store, site.submissions, result)),
        member=result.member,
        **history_values(site.store, site.run, result),
    )


def history_values(store: Store, run: Run, result: Result) -> dict[str, Any]:
    """What server_history.html shows."""
    timeline = timeline_of(store, result, run)
    recent = replace(timeline, sightings=timeline.sightings[-_MAX_RUNS:])
    steps, room = [], _CHANGE_ROOM
    for step in reversed(list(history(store, recent))):
        shown = sorted(step.changes, key=gravity)[: max(min(room, _MAX_CHANGES), _FEW_CHANGES)]
        steps.append((step, [_show(change) for change in shown]))
        room -= len(shown)
    return {
        "sightings": recent.sightings[::-1],
        "earlier_runs": len(timeline.sightings) - len(recent.sightings),
        "compared": sum(1 for sighting in recent.sightings if sighting.snapshot_sha256) > 1,
        "steps": steps,
        "our_outcomes": OUR_OUTCOMES,
    }


def _show(change: Change) -> ShownChange:
    pieces = compare(*change.texts) if change.texts else ()
    shown = tuple(
        Piece(fate, f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}" if fate == "kept" and len(text) > 3 * _CONTEXT else text)
        for fate, text in pieces[:_MAX_PIECES]
    )
    return ShownChange(change, witness_text(change), shown, sum(each.fate != "kept" for each in pieces[_MAX_PIECES:]))
