"""The statistics of a stored run."""

import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile

from mcpcaliper.model.study import SAMPLE_NOTICE, Draw, Run
from mcpcaliper.store.answers import last_submissions
from mcpcaliper.store.database import Store
from mcpcaliper.store.draws import get_draw
from mcpcaliper.store.runs import all_runs, results
from mcpcaliper.study.judged import judged, rule_set
from mcpcaliper.study.stats.answered import answered, sent_list
from mcpcaliper.study.stats.answers import AnswerCounter
from mcpcaliper.study.stats.features import features_of
from mcpcaliper.study.stats.observe import observe
from mcpcaliper.study.stats.records import Figures, Observation, Statistics
from mcpcaliper.study.stats.summarise import summarise


def collect(store: Store, run: Run, on_result: Callable[[], None] = lambda: None) -> Statistics:
    """Writes nothing to the study. `on_result` is called for each server of `run`."""
    draw = get_draw(store, run.draw)
    submissions = last_submissions(store, run.id)
    counters = {submission.id: AnswerCounter(submission) for submission in submissions}

    def observations() -> Iterator[Observation]:
        for result in results(store, run):
            yield observe(result, judged(store, result))
            for seen in answered(store, submissions, result):
                counters[seen.submission.id].add(result.member, seen)
            on_result()

    @functools.cache
    def features(snapshot: str) -> tuple[str, ...]:
        # Models share their lists, and lists most of their features.
        return tuple(map(sys.intern, features_of(sent_list(store, snapshot).tools)))

    figures = summarise(observations(), draw.size)
    with_tools = figures.contents.tools_per_server.count if figures.contents.tools_per_server else 0
    lower_bound = bool(draw.manifest.get("lower_bound"))
    statistics = Statistics(
        run=run,
        draw=draw,
        lower_bound=lower_bound,
        rule_set=rule_set(),
        caveats=tuple(_caveats(run, draw, figures, lower_bound)),
        figures=figures,
        answers=tuple(counter.result(with_tools, features) for counter in counters.values()),
    )
    second_arm = _second_arm(store, run) if run.arm == "plain" else None
    return replace(statistics, placeholders=collect(store, second_arm)) if second_arm else statistics


def _second_arm(store: Store, run: Run) -> Run | None:
    later = (other for other in all_runs(store) if other.draw == run.draw and other.id > run.id)
    arms = list(takewhile(lambda other: other.arm == "placeholders", later))
    return arms[-1] if arms else None


def _caveats(run: Run, draw: Draw, figures: Figures, lower_bound: bool) -> Iterator[str]:
    if draw.of_samples:
        yield SAMPLE_NOTICE
    if run.finished_at is None:
        yield (
            f"Run {run.id} is unfinished: {figures.not_probed:,} of {figures.drawn:,} have no result yet. "
            "Slow servers end last, so these figures are provisional."
        )
    if lower_bound:
        yield (
            f"The census was cut off. The frame of {draw.frame_size:,} is a lower bound, "
            "and the rates describe only the part of the registry that was read."
        )
    if run.arm == "placeholders":
        yield "Servers were given placeholder credentials. Do not pool these figures with those of a plain run."
    if saved := figures.kinds.get("saved"):
        yield f"Saved tool lists were read, not probed ({saved:,}). `listed` does not say that their servers start."
    if draw.size == draw.frame_size:
        yield "The whole frame was drawn, so there is no sampling error. Intervals speak of servers like these."
