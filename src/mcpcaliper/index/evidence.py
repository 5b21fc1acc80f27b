"""What a contest finds out about a server. The field names are part of the stored format, and text is untrusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from mcpcaliper.index.config import Caps, Question
from mcpcaliper.index.listings import Endpoint

AXES = ("accuracy", "grounding", "completeness")
TOP_SCORE = 2


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The rules of a contest, fixed before its first answer."""

    fixed_at: str
    questions: Mapping[str, tuple[Question, ...]]
    """By category."""
    scale: Mapping[str, tuple[str, ...]]
    """By axis: what each score from 0 up stands for."""
    answer_model: str
    answers: int
    gradings: int
    caps: Caps


@dataclass(frozen=True, kw_only=True)
class Unranked:
    code: str
    basis: str = ""
    """What was seen. It may quote the server."""


@dataclass(frozen=True, kw_only=True)
class Entrant:
    """A server that was live in a category with questions when the contest began."""

    server: str
    """Its listing's id."""
    name: str
    former_names: tuple[str, ...] = ()
    category: str
    endpoint: Endpoint
    offered: tuple[str, ...] = ()
    """The tools that the models may call."""
    over_limit: int = 0
    """How many more they might have called, had the provider taken that many."""
    left_out: Unranked | None = None


@dataclass(frozen=True, kw_only=True)
class Call:
    """One tool call, as we logged it."""

    tool: str
    arguments: Any
    outcome: Literal["reply", "tool-error", "server-fault", "not-sent", "our-fault"]
    """`not-sent`: the model asked for a tool that is not offered, past the cap, or with arguments that are junk."""
    result: str
    """As the model got it."""
    cut_bytes: int = 0
    called_at: str
    ms: float | None = None


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """One answer to one question. With a `failure`, which is ours or the model's, it counts for nothing."""

    server: str
    question: int
    run: int
    """Like `question`, from 0."""
    model: str
    answered_at: str
    calls: tuple[Call, ...] = ()
    answer: str = ""
    failure: str | None = None


@dataclass(frozen=True, kw_only=True)
class Mistake:
    quote: str
    """Checked to be in the answer."""
    origin: Literal["server", "model"]
    basis: str


@dataclass(frozen=True, kw_only=True)
class Mark:
    """The grader's view of one run. A score of `None` is not judged, which is not zero."""

    run: int
    scores: Mapping[str, int | None]
    """By axis."""
    reason: str
    fault: Literal["server", "model", "none"] = "none"
    """Whose doing the lost points are. A run that the model spoilt says nothing of the server."""
    mistakes: tuple[Mistake, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Grading:
    """One grading of all the runs of one question. With a `failure` it has no marks, and counts for nothing."""

    server: str
    question: int
    repeat: int
    model: str
    graded_at: str
    marks: tuple[Mark, ...] = ()
    differences: str = ""
    """What differed between the runs."""
    calls: tuple[Call, ...] = ()
    """The grader's own."""
    off_category: bool = False
    needs_key: bool = False
    """The tools answer only with a key of the user's."""
    failure: str | None = None


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Has a `rank` or is `unranked`."""

    server: str
    name: str
    """At the time of the contest."""
    category: str
    rank: int | None = None
    unranked: Unranked | None = None
    score: float | None = None
    """From 0 to 100."""
    standard_error: float | None = None
    axes: Mapping[str, float | None] | None = None
    answerer_variance: float | None = None
    grader_variance: float | None = None
    server_mistakes: int = 0
    model_mistakes: int = 0


@dataclass(frozen=True, kw_only=True)
class Edition:
    """A contest's ranking under one grader."""

    graders: str
    ranked_at: str
    standings: tuple[Standing, ...]
