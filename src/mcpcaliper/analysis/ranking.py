"""From graded answers to scores, variances and shared ranks."""

from dataclasses import dataclass

FEW_SERVERS = 3
"""With no more than these in a category, the servers are merely ordered."""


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
