"""Ranks the servers of a contest within their categories."""

from mcpcaliper.analysis.ranking import Variances
from mcpcaliper.index.journal import ENTRANTS, GRADINGS, STANDINGS, TERMS, TRANSCRIPTS, Kind
from mcpcaliper.index.rank.standings import standings
from mcpcaliper.index.rankings import keep_edition
from mcpcaliper.index.stage import Stage, Work
from mcpcaliper.model.errors import InputError

VARIANCES = Kind("variances", Variances)
"""Pooled over the contest, under the empty key."""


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
        keep_edition(store, contest, results)
    ranked = sum(standing.rank is not None for standing in results)
    return f"{ranked} ranked, {len(results) - ranked} unranked"


STAGE = Stage(plan=lambda work: [], run=_run)
