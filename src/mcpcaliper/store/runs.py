"""Runs and their attempts. An attempt is on disk before its server is launched, so none is launched twice."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.model.study import Arm, Result, Run
from mcpcaliper.model.vocabulary import OUTCOMES, Outcome
from mcpcaliper.store.database import Store, to_json
from mcpcaliper.store.draws import MEMBER_COLUMNS, member_from
from mcpcaliper.store.records import attempt_from_json, attempt_to_json, snapshot_from_json, snapshot_to_json

_LATEST = """outcome IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM attempts AS later WHERE later.run = attempts.run AND later.position = attempts.position
    AND later.number > attempts.number AND later.outcome IS NOT NULL)"""


def add_run(store: Store, draw: int, arm: Arm, started_at: str, manifest: Mapping[str, Any]) -> Run:
    added = store.db.execute(
        "INSERT INTO runs VALUES (NULL, ?, ?, ?, NULL, ?)", (draw, arm, started_at, to_json(manifest))
    )
    return Run(id=added.lastrowid or 0, draw=draw, arm=arm, started_at=started_at, finished_at=None, manifest=manifest)


def finish_run(store: Store, run: Run, finished_at: str) -> Run:
    store.db.execute("UPDATE runs SET finished_at = ? WHERE id = ? AND finished_at IS NULL", (finished_at, run.id))
    return replace(run, finished_at=run.finished_at or finished_at)


def all_runs(store: Store) -> list[Run]:
    """Oldest first."""
    return [
        Run(id=id_, draw=draw, arm=arm, started_at=started, finished_at=finished, manifest=json.loads(manifest))
        for id_, draw, arm, started, finished, manifest in store.db.execute("SELECT * FROM runs ORDER BY id")
    ]


def get_run(store: Store, id_: int | None = None) -> Run:
    """The run that the user named, or else the last one without placeholders. Raises `InputError`."""
    runs = all_runs(store)
    if not runs:
        raise InputError(f"{store.folder} has no run yet. Start one with `mcpcaliper study probe`")
    if id_ is None:
        return ([run for run in runs if run.arm == "plain"] or runs)[-1]
    if found := [run for run in runs if run.id == id_]:
        return found[0]
    raise InputError(f"{store.folder} has no run {id_}; its runs are 1 to {runs[-1].id}")


def dispatch(store: Store, run: int, position: int, number: int, now: str) -> None:
    """Record that a member is about to be tried. Fails if that attempt was dispatched before."""
    store.db.execute("INSERT INTO attempts VALUES (?, ?, ?, ?, NULL, NULL, NULL)", (run, position, number, now))


def complete(store: Store, run: int, position: int, number: int, attempt: Attempt) -> None:
    """Record how a dispatched attempt ended. One that has ended already is left as it is."""
    with store.transaction():
        snapshot = store.put(snapshot_to_json(attempt.snapshot)) if attempt.snapshot else None
        store.db.execute(
            "UPDATE attempts SET outcome = ?, snapshot = ?, record = ?"
            " WHERE run = ? AND position = ? AND number = ? AND outcome IS NULL",
            (attempt.outcome, snapshot, to_json(attempt_to_json(attempt)), run, position, number),
        )


def results(store: Store, run: Run, *, every_attempt: bool = False) -> Iterator[Result]:
    """In draw order: each member's last finished attempt. A member that has none yet is left out."""
    rows = store.db.execute(
        f"SELECT attempts.position, number, snapshot, record, {MEMBER_COLUMNS} FROM attempts"
        " JOIN members ON members.draw = ? AND members.position = attempts.position"
        f" WHERE run = ? AND {'outcome IS NOT NULL' if every_attempt else _LATEST} ORDER BY attempts.position, number",
        (run.draw, run.id),
    )
    for position, number, snapshot, record, *member in rows:
        yield Result(
            position=position,
            member=member_from(tuple(member)),
            number=number,
            attempt=attempt_from_json(json.loads(record)),
            snapshot_sha256=snapshot,
        )


def count_outcomes(store: Store, run: Run) -> dict[Outcome, int]:
    """Of each member's last finished attempt, in the vocabulary's order and without zeros."""
    counts = dict(
        store.db.execute(f"SELECT outcome, count(*) FROM attempts WHERE run = ? AND {_LATEST} GROUP BY 1", (run.id,))
    )
    return {outcome: counts[outcome] for outcome in OUTCOMES if outcome in counts}


def load_snapshot(store: Store, digest: str) -> Snapshot:
    return snapshot_from_json(store.get(digest))


def whole_attempt(store: Store, result: Result) -> Attempt:
    """The result's attempt with its snapshot."""
    digest = result.snapshot_sha256
    return replace(result.attempt, snapshot=load_snapshot(store, digest)) if digest else result.attempt
