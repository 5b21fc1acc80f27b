"""Running an index's stages: all that are due, or one alone."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Protocol

from mcpcaliper.index.config import IndexConfig
from mcpcaliper.index.due import Task, due, has_ended, last_round, measured_survey, note_end, note_start, site_is_due
from mcpcaliper.index.rankings import is_void
from mcpcaliper.index.readiness import check_ready, why_no_contest
from mcpcaliper.index.stage import Stage, Work
from mcpcaliper.index.stages import CONTEST, SITE, STAGES, SURVEY, stages_of
from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.errors import InputError, UnfinishedError, was_interrupted
from mcpcaliper.store.database import Store
from mcpcaliper.store.rounds import Round, RoundKind, add_round, set_finished


class Keeper(Protocol):
    """Whoever runs the index."""

    def consent(self, stage: str, plan: Sequence[str]) -> None:
        """Refuses by raising `InputError`."""

    def say(self, text: str) -> None: ...

    def watch(self, stage: str) -> contextlib.AbstractContextManager[Callable[[int, int | None], None]]: ...

    def build_site(self) -> str:
        """Returns one line on what it did."""


@dataclass(frozen=True)
class Step:
    stage: str
    summary: str = ""
    plan: tuple[str, ...] = ()
    """In a dry run, where it is known already."""


@dataclass
class Sitting:
    """What one command did, or in a dry run would do."""

    dry: bool = False
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: InputError | UnfinishedError | None = None


class Scheduler:
    def __init__(
        self, config: IndexConfig, store: Store, keeper: Keeper, *, allow_private: bool = False, dry: bool = False
    ) -> None:
        self._config, self._store, self._keeper, self._allow_private = config, store, keeper, allow_private
        self._sitting = Sitting(dry=dry)

    def run_due(self, until: str | None = None, *, again: bool = False) -> Sitting:
        """The survey comes first and the site last, whatever becomes of the contest."""
        wanted = STAGES[: STAGES.index(until or SITE) + 1]
        survey, contest = self._due("survey", wanted, again), self._due("contest", wanted, again)
        check_ready(self._config, survey.stages)
        if contest.stages and not self._can_hold(contest, asked=until in CONTEST):
            contest = replace(contest, stages=())
        if again and contest.round and contest.stages:
            self._sitting.notes.append("The unfinished contest is resumed. `index answer --again` starts a new one.")
        with self._noting_errors():
            self._run(survey)
            # The survey may have put the ranking out of date.
            reranking = self._due("contest", wanted, again=False)
            self._run(reranking if not contest.stages and reranking.stages == CONTEST[-1:] else contest)
        self._note_if_void()
        if SITE in wanted and self._site_is_due():
            with self._noting_errors():
                self._build_site()
        return self._sitting

    def run_alone(self, stage: str, *, again: bool = False) -> Sitting:
        """On the last round. With `again`, a round's first stage starts a new one."""
        kind: RoundKind = "contest" if stage in CONTEST else "survey"
        round_ = None if again else last_round(self._store, kind)
        check_ready(self._config, [stage])
        if stage in (CONTEST[0], SITE):
            before, ready = SURVEY[-1], measured_survey(self._store) is not None
        else:
            before = STAGES[STAGES.index(stage) - 1]
            ready = stage == SURVEY[0] or bool(round_ and before in round_.finished)
            if round_ and stage == CONTEST[-1]:  # or it might rank on the marks of two graders
                ready = has_ended(self._store, round_, before)
        if not ready:
            raise InputError(
                f"{stage} comes after {before}, which has not finished. "
                f"Run `mcpcaliper index run {self._config.path} --until {before}` first"
            )
        with self._noting_errors():
            if stage == SITE:
                self._build_site()
            else:
                self._run(Task(kind, round_, (stage,)))
        return self._sitting

    def _due(self, kind: RoundKind, wanted: Sequence[str], again: bool) -> Task:
        task = due(self._config, self._store, kind, utc_now(), again=again)
        return replace(task, stages=tuple(stage for stage in task.stages if stage in wanted))

    def _can_hold(self, contest: Task, *, asked: bool) -> bool:
        if not asked and (reason := why_no_contest(self._config, contest.stages)):
            self._sitting.notes.append(f"Servers are measured but not questioned: {reason}.")
            return False
        try:
            check_ready(self._config, contest.stages)
        except InputError as error:
            if asked or not measured_survey(self._store):
                raise
            # A key that has gone missing must not stop an index that is in service from being measured.
            self._keeper.say(f"The contest cannot be held: {error}")
            self._sitting.notes.append("The contest was not held.")
            self._sitting.error = error
            return False
        return True

    def _note_if_void(self) -> None:
        if (contest := last_round(self._store, "contest")) and is_void(self._store, contest.id):
            self._sitting.notes.append(
                "The last contest ranked nobody, since no server was reached or too few answers counted."
                " Any earlier ranking stays."
            )

    def _site_is_due(self) -> bool:
        if self._sitting.dry and self._sitting.steps:
            return True
        return measured_survey(self._store) is not None and site_is_due(self._config, self._store)

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, UnfinishedError) as error:
            if was_interrupted(error):  # no later stage may start
                raise
            if self._sitting.error:
                self._keeper.say(f"Error: {self._sitting.error}")
            self._sitting.error = error

    def _run(self, task: Task) -> None:
        round_ = task.round
        for name in task.stages:
            if self._sitting.dry:
                # What a later stage contacts depends on what an earlier one finds.
                plan = () if self._sitting.steps else self._plan(name, task.kind, round_)
                self._sitting.steps.append(Step(name, plan=plan))
                continue
            if plan := self._plan(name, task.kind, round_):
                self._keeper.consent(name, plan)
            round_ = self._run_stage(name, round_ or self._new_round(task.kind))

    def _plan(self, name: str, kind: RoundKind, round_: Round | None) -> tuple[str, ...]:
        """Leaves no trace, so that a refusal starts no round."""
        self._store.db.execute("BEGIN IMMEDIATE")
        try:
            return tuple(_stage(name).plan(self._work(round_ or self._new_round(kind))))
        finally:
            self._store.db.rollback()

    def _run_stage(self, name: str, round_: Round) -> Round:
        note_start(self._store, round_, name)
        with self._keeper.watch(name) as progress:
            summary = _stage(name).run(replace(self._work(round_), progress=progress))
        with self._store.transaction():
            note_end(self._config, self._store, round_, name)
            # The first date stays, or correcting a label would put off the next round.
            dates = {name: utc_now(), **round_.finished}
            round_ = set_finished(self._store, round_, {s: dates[s] for s in stages_of(round_.kind) if s in dates})
        self._done(name, summary)
        return round_

    def _build_site(self) -> None:
        if self._sitting.dry:
            self._sitting.steps.append(Step(SITE))
            return
        summary = self._keeper.build_site()
        if survey := last_round(self._store, "survey"):
            note_end(self._config, self._store, survey, SITE)
        self._done(SITE, summary)

    def _done(self, name: str, summary: str) -> None:
        self._sitting.steps.append(Step(name, summary))
        self._keeper.say(f"{name}: {summary}")

    def _new_round(self, kind: RoundKind) -> Round:
        among = measured_survey(self._store) if kind == "contest" else None
        return add_round(self._store, kind, utc_now(), among.id if among else None)

    def _work(self, round_: Round) -> Work:
        return Work(
            config=self._config,
            store=self._store,
            round=round_,
            allow_private=self._allow_private,
            say=self._keeper.say,
        )


def _stage(name: str) -> Stage:
    stage: Stage = import_module(f"mcpcaliper.index.{name}").STAGE
    return stage
