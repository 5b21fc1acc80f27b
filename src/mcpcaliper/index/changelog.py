"""What changed in the rules between contests. It is derived from the stored rounds, so it cannot be edited."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from mcpcaliper.index.config import IndexConfig, Question
from mcpcaliper.index.evidence import Edition, Standing, Terms
from mcpcaliper.index.journal import ENRICHED, TERMS
from mcpcaliper.index.listings import Listing
from mcpcaliper.index.rankings import editions_of, held_contests
from mcpcaliper.store.database import Store
from mcpcaliper.store.rounds import all_rounds


@dataclass(frozen=True, kw_only=True)
class Change:
    """`before` is `None` for an addition, and `after` for a removal."""

    kind: Literal["question", "reference", "scale", "model", "count"]
    subject: str
    """A category, a question, an axis with a score, a model's role, or a setting."""
    before: str | None
    after: str | None


@dataclass(frozen=True, kw_only=True)
class OperatorRank:
    name: str
    before: int | None
    after: int | None


@dataclass(frozen=True, kw_only=True)
class Revision:
    """How a ranking's rules differ from those of the one before it."""

    contest: int
    fixed_at: str
    changes: tuple[Change, ...]
    operator_ranks: tuple[OperatorRank, ...]


def is_operators(config: IndexConfig, listing: Listing) -> bool:
    return any(config.server(name).operator for name in (listing.name, *listing.former_names))


def read_changes(store: Store, config: IndexConfig) -> list[Revision]:
    """Oldest first. Only rankings count, and one that changed nothing has no entry."""
    rankings = [
        (contest.id, terms, edition)
        for contest in held_contests(store)
        if (terms := TERMS.get(store, contest.id, ""))
        for edition in editions_of(store, contest)
    ]
    revisions = []
    for (earlier, old, before), (later, new, after) in itertools.pairwise(rankings):
        changes = list(_changes(old, new))
        if before.graders and after.graders and before.graders != after.graders:
            changes.append(Change(kind="model", subject="grade", before=before.graders, after=after.graders))
        if changes:
            ranks = _operator_ranks(store, config, before, after)
            when = after.ranked_at if later == earlier else new.fixed_at
            revisions.append(Revision(contest=later, fixed_at=when, changes=tuple(changes), operator_ranks=ranks))
    return revisions


def _changes(old: Terms, new: Terms) -> Iterator[Change]:
    for category in sorted({*old.questions, *new.questions}):
        yield from _question_changes(category, old.questions.get(category, ()), new.questions.get(category, ()))
    for axis in sorted({*old.scale, *new.scale}):
        for score, (before, after) in enumerate(
            itertools.zip_longest(old.scale.get(axis, ()), new.scale.get(axis, ()))
        ):
            if before != after:
                yield Change(kind="scale", subject=f"{axis} {score}", before=before, after=after)
    if old.answer_model != new.answer_model:
        yield Change(kind="model", subject="answer", before=old.answer_model, after=new.answer_model)
    old_counts, new_counts = _counts(old), _counts(new)
    for name, count in old_counts.items():
        if count != new_counts[name]:
            yield Change(kind="count", subject=name, before=f"{count:g}", after=f"{new_counts[name]:g}")


def _question_changes(category: str, old: Sequence[Question], new: Sequence[Question]) -> Iterator[Change]:
    old_texts, new_texts = Counter(question.text for question in old), Counter(question.text for question in new)
    for text in (old_texts - new_texts).elements():
        yield Change(kind="question", subject=category, before=text, after=None)
    for text in (new_texts - old_texts).elements():
        yield Change(kind="question", subject=category, before=None, after=text)
    references = {question.text: question.reference for question in old}
    for text, reference in {question.text: question.reference for question in new}.items():
        if text in references and references[text] != reference:
            yield Change(kind="reference", subject=text, before=references[text], after=reference)


def _counts(terms: Terms) -> dict[str, float]:
    """The budget of a round is left out: it decides when a round stops, and no score."""
    caps = asdict(terms.caps)
    limits = {f"caps.{name}": caps[name] for name in ("calls", "grader_calls", "bytes", "timeout")}
    return {"schedule.answers": terms.answers, "schedule.gradings": terms.gradings, **limits}


def _operator_ranks(store: Store, config: IndexConfig, earlier: Edition, later: Edition) -> tuple[OperatorRank, ...]:
    before, after = ({one.server: one for one in edition.standings} for edition in (earlier, later))
    surveys = [survey.id for survey in reversed(all_rounds(store, "survey"))]

    def marked(standing: Standing) -> bool:
        # The config knows a server by today's name.
        listing = next(filter(None, (ENRICHED.get(store, survey, standing.server) for survey in surveys)), None)
        return config.server(standing.name).operator or bool(listing and is_operators(config, listing))

    def rank(standing: Standing | None) -> int | None:
        return standing.rank if standing else None

    return tuple(
        OperatorRank(name=standing.name, before=rank(before.get(server)), after=rank(after.get(server)))
        for server, standing in sorted({**before, **after}.items(), key=lambda item: item[1].name)
        if marked(standing)
    )
