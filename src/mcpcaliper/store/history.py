"""Each member through several runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from mcpcaliper.model.vocabulary import Outcome
from mcpcaliper.store.database import Store


@dataclass(frozen=True, slots=True)
class Sighting:
    """A member in one run. `outcome` is `None` if it has not been probed yet."""

    run: int
    outcome: Outcome | None
    snapshot_sha256: str | None
    measured_at: str | None
    version: str | None
    """Of the package that was installed."""


@dataclass(frozen=True, slots=True)
class Timeline:
    id: str
    name: str
    sightings: tuple[Sighting, ...]
    """In the order of the runs, without those whose draw lacks the member."""


def timelines(store: Store, runs: Sequence[int]) -> Iterator[Timeline]:
    """By member id, which also joins the runs of a later draw from the same servers."""
    rows = store.db.execute(
        f"""
        SELECT members.id, members.name, runs.id, outcome, snapshot,
            json_extract(record, '$.measured_at'), json_extract(record, '$.launch.version')
        FROM runs JOIN members ON members.draw = runs.draw
        LEFT JOIN attempts ON attempts.run = runs.id AND attempts.position = members.position AND number = (
            SELECT max(number) FROM attempts AS any_try
            WHERE any_try.run = runs.id AND any_try.position = members.position AND any_try.outcome IS NOT NULL)
        WHERE runs.id IN ({",".join(str(int(run)) for run in runs)}) ORDER BY members.id, runs.id
        """
    )
    for id_, group in groupby(rows, key=lambda row: row[0]):
        seen = list(group)
        yield Timeline(id_, seen[-1][1], tuple(Sighting(*row[2:]) for row in seen))
