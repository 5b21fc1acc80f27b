"""Ranks the servers of a contest within their categories."""

from mcpcaliper.analysis.ranking import Variances
from mcpcaliper.index.evidence import Edition, Standing
from mcpcaliper.index.journal import EDITIONS, ENTRANTS, GRADINGS, STANDINGS, TERMS, TRANSCRIPTS, Kind
from mcpcaliper.index.rank.standings import standings
from mcpcaliper.index.stage import Stage, Work
from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.errors import InputError
from mcpcaliper.store.database import Store

VARIANCES = Kind("variances", Variances)
"""Pooled over the contest, under the empty key."""
_NOT_THE_SERVERS_DOING = {"round-unmeasured", "too-little-evidence"}


def is_void(store: Store, contest: int) -> bool:
    """Whether it ranked nobody, for reasons that may be ours or the models'."""
    results = list(STANDINGS.values(store, contest))
    codes = {standing.unranked.code for standing in results if standing.unranked}
    return all(standing.rank is None for standing in results) and bool(codes & _NOT_THE_SERVERS_DOING)


def graders_of(store: Store, contest: int) -> str:
    return ", ".join(sorted({grading.model for grading in GRADINGS.values(store, contest)}))


def _keep_edition(store: Store, contest: int, results: list[Standing]) -> None:
    editions, graders, when = list(EDITIONS.values(store, contest)), graders_of(store, contest), utc_now()
    if editions and editions[-1].graders == graders:
        when = editions.pop().ranked_at
    elif editions and all(standing.rank is None for standing in editions[-1].standings):
        editions.pop()
    edition = Edition(graders=graders, ranked_at=when, standings=tuple(results))
    EDITIONS.put(store, contest, f"{len(editions):04}", edition)


def _run(work: Work) -> str:
    store, contest = work.store, work.round.id
    terms = TERMS.get(store, contest, "")
    if terms is None:
        raise InputError("there is nothing to rank, as no question was asked: run the answer and grade stages first")
    results, pooled = standings(
        terms, ENTRANTS.values(store, contest), TRANSCRIPTS.values(store, contest), GRADINGS.values(store, contest)
    )
    with store.transaction():
        STANDINGS.clear(store, contest)
        for standing in results:
            STANDINGS.put(store, contest, standing.server, standing)
        VARIANCES.put(store, contest, "", pooled)
        _keep_edition(store, contest, results)
    ranked = sum(standing.rank is not None for standing in results)
    return f"{ranked} ranked, {len(results) - ranked} unranked"


STAGE = Stage(plan=lambda work: [], run=_run)
