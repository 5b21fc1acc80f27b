"""What changed between runs. It counts what was seen twice, and says nothing of other servers or other times."""

import statistics
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from mcpcaliper.contract.diff import diff_snapshots
from mcpcaliper.model.change import Change
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.study import Run
from mcpcaliper.model.vocabulary import CHANGE_CLASSES, OUR_OUTCOMES, ChangeClass
from mcpcaliper.store.database import Store
from mcpcaliper.store.draws import get_draw
from mcpcaliper.store.history import Sighting, Timeline, timelines
from mcpcaliper.store.runs import all_runs, get_run, load_snapshot


@dataclass(frozen=True, kw_only=True)
class Step:
    """One server's changes from one sighting of its tools to the next."""

    id: str
    name: str
    before: Sighting
    after: Sighting
    changes: tuple[Change, ...]

    @property
    def classes(self) -> dict[ChangeClass, int]:
        found = Counter(change.class_ for change in self.changes)
        return {class_: found[class_] for class_ in CHANGE_CLASSES if found[class_]}


@dataclass(frozen=True, kw_only=True)
class Restless:
    """A server that changed in more than one of the intervals in which it could be compared."""

    id: str
    name: str
    changed: int
    compared: int


@dataclass(frozen=True, kw_only=True)
class Drift:
    old: Run
    new: Run
    comparable: int
    steps: tuple[Step, ...]
    """Of the servers that changed."""
    excluded: Mapping[str, int]
    """Servers by the reason why they could not be compared."""
    seconds_between: tuple[float, float, float] | None
    """Least, median and greatest, over the comparable servers."""
    runs: int
    """How many runs `restless` looks at."""
    restless: tuple[Restless, ...]
    lower_bound: bool

    @property
    def by_class(self) -> dict[ChangeClass, int]:
        """Servers with a change of each class. One server may count in several."""
        return {class_: sum(class_ in step.classes for step in self.steps) for class_ in CHANGE_CLASSES}


def comparable_runs(store: Store, new: Run) -> list[Run]:
    """The runs up to `new` in its arm: with placeholders a server may list other tools."""
    return [run for run in all_runs(store) if run.arm == new.arm and run.id <= new.id]


def choose_runs(store: Store, ids: Sequence[int] = ()) -> tuple[Run, Run]:
    """The two that the user named, or the last two."""
    if not ids:
        runs = comparable_runs(store, get_run(store))
        if len(runs) < 2:
            raise InputError(f"{store.folder} has only one run. Make another with `mcpcaliper study probe --again`")
        return runs[-2], runs[-1]
    old, new = (get_run(store, id_) for id_ in sorted(ids))
    if old == new or old.arm != new.arm:
        raise InputError("--runs needs two different runs, both with placeholder credentials or both without")
    return old, new


def measure_drift(store: Store, old: Run, new: Run) -> Drift:
    excluded: Counter[str] = Counter()
    steps: list[Step] = []
    restless, gaps = [], array("d")
    runs = [run.id for run in comparable_runs(store, new)]
    for timeline in timelines(store, runs):
        by_run = {sighting.run: sighting for sighting in timeline.sightings}
        before, after = by_run.get(old.id), by_run.get(new.id)
        if before and after and before.snapshot_sha256 and after.snapshot_sha256:
            gaps.append(_seconds(before, after))
            steps += filter(None, [_step(store, timeline, before, after)])
        elif before or after:
            excluded[_why_excluded(before, after)] += 1
        if len(runs) > 2 and (changed := sum(1 for _ in history(store, timeline))) > 1:
            compared = sum(1 for sighting in timeline.sightings if sighting.snapshot_sha256) - 1
            restless.append(Restless(id=timeline.id, name=timeline.name, changed=changed, compared=compared))
    return Drift(
        old=old,
        new=new,
        comparable=len(gaps),
        steps=tuple(sorted(steps, key=lambda step: CHANGE_CLASSES.index(next(iter(step.classes))))),
        excluded=dict(excluded.most_common()),
        seconds_between=(min(gaps), statistics.median(gaps), max(gaps)) if gaps else None,
        runs=len(runs),
        restless=tuple(sorted(restless, key=lambda server: -server.changed)),
        lower_bound=any(get_draw(store, run.draw).manifest.get("lower_bound") for run in (old, new)),
    )


def history(store: Store, timeline: Timeline) -> Iterator[Step]:
    """Every change of one server, oldest first. A run in which it gave no tools is stepped over."""
    listed = (sighting for sighting in timeline.sightings if sighting.snapshot_sha256)
    return filter(None, (_step(store, timeline, before, after) for before, after in pairwise(listed)))


def _step(store: Store, timeline: Timeline, before: Sighting, after: Sighting) -> Step | None:
    if before.snapshot_sha256 == after.snapshot_sha256:
        return None
    old, new = (load_snapshot(store, sighting.snapshot_sha256 or "") for sighting in (before, after))
    changes = diff_snapshots(timeline.name, old, new)
    return Step(id=timeline.id, name=timeline.name, before=before, after=after, changes=changes) if changes else None


def _seconds(before: Sighting, after: Sighting) -> float:
    try:
        start, end = (datetime.fromisoformat(sighting.measured_at or "") for sighting in (before, after))
        return (end - start).total_seconds()
    except (ValueError, TypeError):  # a saved scan may carry any text as its date
        return 0.0


def _why_excluded(before: Sighting | None, after: Sighting | None) -> str:
    if before is None or after is None:
        return "not in both draws"
    if before.outcome is None or after.outcome is None:
        return "not probed yet"
    if ours := [outcome for outcome in (after.outcome, before.outcome) if outcome in OUR_OUTCOMES]:
        return f"not measured by us: {ours[0]}"
    if before.outcome == "listed":
        return f"no tools in the later run: {after.outcome}"
    if after.outcome == "listed":
        return f"no tools in the earlier run: {before.outcome}"
    return f"no tools in either run: {after.outcome}"
