"""From graded answers to scores, variances and shared ranks."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

WEIGHTS = {"accuracy": 2, "grounding": 1, "completeness": 1}
POINTS_A_STEP = 50
"""An axis is scored 0, 1 or 2."""
REFUSAL_POINTS = 25.0
"""Above an invention that helps nobody, and below any answer whose main fact is right."""
LEAST_VARIANCE = POINTS_A_STEP**2 / 12 * sum(weight**2 for weight in WEIGHTS.values()) / sum(WEIGHTS.values()) ** 2
"""That of rounding each axis to a whole score. Gradings that agree are still no finer than the scale."""
APART = 2
"""Standard errors of a difference."""
FEW_SERVERS = 3
"""With no more than these in a category, the servers are merely ordered."""

Scores = Mapping[str, int | None]
"""By axis. `None` is not judged."""
Evidence = Mapping[int, Sequence[Sequence[Scores]]]
"""Of one server: by question, its runs, and of each run its gradings. None of them is empty."""


@dataclass(frozen=True, kw_only=True)
class Variances:
    """Of one run's points, which go from 0 to 100. `None` where nothing was repeated."""

    answerer: float | None
    """Between the runs of a question, without the grader's share."""
    grader: float | None
    """Between the gradings of a run."""
    answerer_freedom: int
    """Degrees of freedom."""
    grader_freedom: int


@dataclass(frozen=True)
class Estimate:
    score: float
    standard_error: float


def points(scores: Scores) -> float:
    """From 0 to 100: the weighted mean of the axes that were judged."""
    judged = {axis: score for axis in WEIGHTS if (score := scores.get(axis)) is not None}
    if judged.keys() <= {"completeness"}:
        return REFUSAL_POINTS
    mean = POINTS_A_STEP * fmean(judged.values(), [WEIGHTS[axis] for axis in judged])
    # To say nothing is to say nothing wrong, which would otherwise get high marks.
    return min(mean, REFUSAL_POINTS) if judged.get("completeness") == 0 else mean


def compared_questions(servers: Iterable[Evidence]) -> set[int]:
    """Those for which at least half of the servers with any evidence have some."""
    graded = [evidence for evidence in servers if evidence]
    counts = Counter(question for evidence in graded for question in evidence)
    return {question for question, count in counts.items() if 2 * count >= len(graded)}


def is_enough(evidence: Evidence, questions: set[int], runs_asked: int) -> bool:
    """Every question, so that to miss a hard one is no gain, and half of the runs."""
    if not questions or not questions <= evidence.keys():
        return False
    return 2 * sum(len(evidence[question]) for question in questions) >= runs_asked * len(questions)


def axis_means(evidence: Evidence) -> dict[str, float | None]:
    """On the axis's own scale, weighted as the score is."""

    def mean(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return fmean(known) if known else None

    return {
        axis: mean(mean(mean(scores.get(axis) for scores in run) for run in runs) for runs in evidence.values())
        for axis in WEIGHTS
    }


def variances(servers: Iterable[Evidence]) -> Variances:
    """Of one server, or pooled over several."""
    questions = [runs for evidence in servers for runs in _points(evidence)]
    grader, grader_freedom = _within(run for runs in questions for run in runs)
    answerer, answerer_freedom = _within([fmean(run) for run in runs] for runs in questions)
    if answerer is not None and grader is not None:
        share = fmean(1 / len(run) for runs in questions if len(runs) > 1 for run in runs)
        answerer = max(0.0, answerer - grader * share)
    return Variances(answerer=answerer, grader=grader, answerer_freedom=answerer_freedom, grader_freedom=grader_freedom)


def estimate(evidence: Evidence, pooled: Variances) -> Estimate:
    # A server's own few runs may agree by luck, and the pool hides an erratic server, so the larger one counts.
    own = variances([evidence])
    answerer = max(own.answerer or 0, pooled.answerer or 0, LEAST_VARIANCE if pooled.answerer is None else 0)
    grader = max(own.grader or 0, pooled.grader or 0, LEAST_VARIANCE)
    questions = _points(evidence)
    score = fmean(fmean(fmean(run) for run in runs) for runs in questions)
    # One grading marks all the runs of a question in the same mood, so more runs do not average the grader out.
    spread = math.fsum(answerer / len(runs) + grader / fmean(len(run) for run in runs) for runs in questions)
    return Estimate(round(score, 9), math.sqrt(spread) / len(questions))


def shared_ranks(estimates: Mapping[str, Estimate]) -> dict[str, int]:
    """From the top, servers share a rank until one is apart from the best of them. After 1, 1 comes 3."""
    ranks: dict[str, int] = {}
    leader, rank = None, 0
    best_first = sorted(estimates, key=lambda server: -estimates[server].score)
    for score, equal in itertools.groupby(best_first, key=lambda server: estimates[server].score):
        servers = list(equal)
        together = Estimate(score, max(estimates[server].standard_error for server in servers))
        if leader is None or leader.score - score > APART * math.hypot(leader.standard_error, together.standard_error):
            leader, rank = together, len(ranks) + 1
        ranks.update(dict.fromkeys(servers, rank))
    return ranks


def _points(evidence: Evidence) -> list[list[list[float]]]:
    return [[[points(scores) for scores in run] for run in runs] for runs in evidence.values()]


def _within(groups: Iterable[Sequence[float]]) -> tuple[float | None, int]:
    """The pooled variance within groups, and its degrees of freedom."""
    repeated = [group for group in groups if len(group) > 1]
    freedom = [len(group) - 1 for group in repeated]
    return fmean([variance(group) for group in repeated], freedom) if repeated else None, sum(freedom)
