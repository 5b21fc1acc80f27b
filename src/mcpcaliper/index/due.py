"""Which stages of which rounds are due. Nothing is contacted here."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from pathlib import Path

from mcpcaliper.index.config import IndexConfig
from mcpcaliper.index.journal import Kind
from mcpcaliper.index.stage import Work
from mcpcaliper.index.stages import CONTEST, SITE, SURVEY, stages_of
from mcpcaliper.store.database import Store
from mcpcaliper.store.rounds import Round, RoundKind, all_rounds

# A weekly job starts a little earlier one week than the last, and a monthly one meets February.
_SLACK = 1 / 12
_DAY = 86_400
_KNOW_WHEN_OUTDATED = ("classify", "answer", "grade")


@dataclass(frozen=True)
class Inputs:
    """The settings that a stage last ran under. Empty once an earlier stage has run again."""

    digest: str


INPUTS = Kind("inputs", Inputs)
"""By stage. The site's is in the last survey."""


@dataclass(frozen=True)
class Task:
    kind: RoundKind
    round: Round | None
    """`None` is a new one."""
    stages: tuple[str, ...]


def last_round(store: Store, kind: RoundKind) -> Round | None:
    return next(reversed(all_rounds(store, kind)), None)


def measured_survey(store: Store) -> Round | None:
    return next((survey for survey in reversed(all_rounds(store, "survey")) if SURVEY[-1] in survey.finished), None)


def due(config: IndexConfig, store: Store, kind: RoundKind, now: str, *, again: bool = False) -> Task:
    stages, last = stages_of(kind), last_round(store, kind)
    days = config.schedule.measure_days if kind == "survey" else config.schedule.grade_days
    # Repeating an `--again` that was stopped must not pay for its answers twice.
    resumes = kind == "contest" and last is not None and stages[-1] not in last.finished
    if (again and not resumes) or last is None or _has_had_its_time(last, now, days):
        return Task(kind, None, stages)
    work = Work(config=config, store=store, round=last)
    first = next((index for index, stage in enumerate(stages) if not _is_current(work, stage)), len(stages))
    return Task(kind, last, stages[first:])


def _has_had_its_time(round_: Round, now: str, days: float) -> bool:
    def since(moment: str) -> float:
        return (datetime.fromisoformat(now) - datetime.fromisoformat(moment)).total_seconds() / _DAY

    # An unfinished round is resumed however old it is: its answers were paid for.
    ended = round_.finished.get(stages_of(round_.kind)[-1])
    return ended is not None and since(round_.started_at) >= days * (1 - _SLACK) and since(ended) >= days / 2


def _is_current(work: Work, stage: str) -> bool:
    if stage not in work.round.finished:
        return False
    if INPUTS.get(work.store, work.round.id, stage) not in (None, _inputs(work.config, stage)):
        return False
    return not (stage in _KNOW_WHEN_OUTDATED and import_module(f"mcpcaliper.index.{stage}").is_outdated(work))


def has_ended(store: Store, round_: Round, stage: str) -> bool:
    """And neither it nor an earlier stage has been started since."""
    return stage in round_.finished and INPUTS.get(store, round_.id, stage) != Inputs("")


def site_is_due(config: IndexConfig, store: Store) -> bool:
    survey = last_round(store, "survey")
    built = survey and INPUTS.get(store, survey.id, SITE)
    return built != _inputs(config, SITE) or not (config.site / "index.html").is_file()


def note_start(store: Store, round_: Round, stage: str) -> None:
    """Whatever follows from a stage is out of date from the moment that it starts, since it may be killed."""
    stages = stages_of(round_.kind)
    outdated = [(round_.id, later) for later in stages[stages.index(stage) :]]
    if survey := last_round(store, "survey"):
        outdated.append((survey.id, SITE))
    contest = last_round(store, "contest")
    if contest and contest.survey == round_.id:
        outdated.append((contest.id, CONTEST[-1]))
    with store.transaction():
        for id_, name in outdated:
            INPUTS.put(store, id_, name, Inputs(""))


def note_end(config: IndexConfig, store: Store, round_: Round, stage: str) -> None:
    INPUTS.put(store, round_.id, stage, _inputs(config, stage))


def _inputs(config: IndexConfig, stage: str) -> Inputs:
    settings = {
        "collect": config.sources,
        "filter": config.filter,
        "classify": ([(each.name, each.title, each.terms) for each in config.categories], config.models.classify),
        "measure": config.run_packages,
        # Without the paths, which depend on where the command was typed.
        SITE: [value for value in vars(config).values() if not isinstance(value, Path)],
    }
    return Inputs(hashlib.sha256(ascii(settings.get(stage)).encode()).hexdigest())
