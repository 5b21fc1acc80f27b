"""Trying each server's ways in turn, through the study's probing.

Each turn is a run in a scratch study, so that the index's own study gets one run a survey and its drift means weeks.
"""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mcpcaliper.index.journal import Kind
from mcpcaliper.index.measure.publish import MANIFEST, Manifest, draw_of
from mcpcaliper.index.measure.reading import Try, as_read
from mcpcaliper.index.measure.ways import Way
from mcpcaliper.index.stage import Work
from mcpcaliper.model.errors import UnfinishedError
from mcpcaliper.model.vocabulary import OUR_OUTCOMES
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.store import runs
from mcpcaliper.store.database import Store, open_study, storable
from mcpcaliper.store.draws import add_draw, all_draws, member_ids
from mcpcaliper.store.records import attempt_from_json, attempt_to_json
from mcpcaliper.study.probing.plan import ProbePlan
from mcpcaliper.study.probing.run import probe_draw

_SCRATCH = "measuring"
_KNOWN_LIVE = 4


@dataclass(frozen=True)
class _Tried:
    attempt: dict[str, Any]
    snapshot: str | None
    allow_private: bool


_TRIED = Kind("tried", _Tried)


class _Watcher:
    def __init__(self, work: Work) -> None:
        self.say, self.progress = work.say, work.progress


def tries(work: Work, ways: Sequence[Way]) -> list[Try]:
    stored = ((way, _TRIED.get(work.store, work.round.id, way.key)) for way in ways)
    return [Try(way, as_read(way, attempt_from_json(one.attempt)), one.snapshot) for way, one in stored if one]


def still_to_try(work: Work, ways: Sequence[Way], spent: Collection[str] = ()) -> list[Way]:
    """Of one server: those without a result of the server's own, up to the first that gave tools."""
    left = []
    declared_is_live = False
    for way in ways:
        if way.guessed and declared_is_live:
            break
        tried = _TRIED.get(work.store, work.round.id, way.key)
        if tried and tried.snapshot:
            break
        if way.key not in spent and (tried is None or _is_worth_repeating(work, tried)):
            left.append(way)
        declared_is_live |= bool(tried and not way.guessed and tried.attempt["liveness"] == "live")
    return left


def _is_worth_repeating(work: Work, tried: _Tried) -> bool:
    if tried.attempt["outcome"] == "skipped":
        return work.allow_private and not tried.allow_private
    return tried.attempt["outcome"] in OUR_OUTCOMES


def try_all(work: Work, servers: Sequence[Sequence[Way]]) -> None:
    """Raises `UnfinishedError` if the probing had to stop, as in an outage of ours."""
    folder = work.store.folder / _SCRATCH
    if folder.is_dir():  # left by a sitting that was killed
        with open_study(folder, "create") as scratch:
            _keep_results(work, scratch)
    spent: set[str] = set()
    while turn := [left[0] for ways in servers if (left := still_to_try(work, ways, spent))]:
        spent.update(way.key for way in turn)
        live = [one.way.target.address for ways in servers for one in tries(work, ways) if one.is_live_remote]
        _take_turn(work, turn, live)
    shutil.rmtree(folder, ignore_errors=True)


def _take_turn(work: Work, turn: Sequence[Way], live: Sequence[str]) -> None:
    options = ProbeOptions(timeout=work.config.caps.timeout, allow_private=work.allow_private)
    known_live = tuple(live[:: max(1, len(live) // _KNOWN_LIVE)][:_KNOWN_LIVE])
    all_repeated = len(tries(work, turn)) == len(turn)
    with open_study(work.store.folder / _SCRATCH, "create") as scratch:
        if not _can_resume(work, scratch, turn):
            members = [replace(way.member, id=way.key) for way in turn]
            add_draw(scratch, draw_of(work, members), members)
        try:
            plan = ProbePlan(options=options, retry_lost=True, known_live=known_live)
            probe_draw(scratch, plan, watcher=_Watcher(work))
        except UnfinishedError as error:
            reason = str(error).partition("\n")[0].partition(": ")[2] or str(error)
            # What fails on our side twice while others answer would hold up the survey for ever.
            if not (all_repeated and live and "on our side" in reason):
                advice = "What was measured is kept. Run the command again to go on"
                raise UnfinishedError(f"measure stopped: {reason}\n{advice}") from None
        finally:
            _keep_results(work, scratch)


def _can_resume(work: Work, scratch: Store, turn: Sequence[Way]) -> bool:
    """A run that is taken up again remembers which hosts asked for a pause."""
    run = next(reversed(runs.all_runs(scratch)), None)
    if run is None or run.finished_at or run.manifest["allow_private"] != work.allow_private:
        return False
    draw = all_draws(scratch)[-1]
    if run.draw != draw.id or draw.manifest["round"] != work.round.id:
        return False
    ended = {one.member.id for one in runs.results(scratch, run) if one.attempt.outcome not in OUR_OUTCOMES}
    return set(member_ids(scratch, draw.id)) - ended == {storable(way.key) for way in turn}


def _keep_results(work: Work, scratch: Store) -> None:
    store, round_ = work.store, work.round.id
    run = next(reversed(runs.all_runs(scratch)), None)
    if run is None or all_draws(scratch)[run.draw - 1].manifest["round"] != round_:
        return
    with store.transaction():
        for result in runs.results(scratch, run):
            snapshot = result.snapshot_sha256 and store.put(scratch.get(result.snapshot_sha256))
            tried = _Tried(attempt_to_json(result.attempt), snapshot, run.manifest["allow_private"])
            _TRIED.put(store, round_, result.member.id, tried)
        first = MANIFEST.get(store, round_, "")
        if first is None or run.manifest.get("sandbox"):
            MANIFEST.put(store, round_, "", Manifest(first.started_at if first else run.started_at, dict(run.manifest)))
