"""The filter stage: which of the collected servers belong to the topic."""

from collections import Counter
from collections.abc import Iterable

from mcpcaliper.index.filter.sieve import Sieve
from mcpcaliper.index.journal import COLLECTED, FILTERED
from mcpcaliper.index.listings import Decision
from mcpcaliper.index.stage import Stage, Work


def tally(decisions: Iterable[Decision]) -> str:
    counts = Counter(decision.verdict for decision in decisions)
    return f"{counts['keep']:,} kept, {counts['review']:,} to review, {counts['drop']:,} dropped"


def _run(work: Work) -> str:
    sieve = Sieve(work.config)
    decisions = {}
    for key, listing in COLLECTED.items(work.store, work.round.id):
        decisions[key] = sieve.decide(listing)
        if len(decisions) % 1000 == 0:
            work.progress(len(decisions), None)
    with work.store.transaction():
        FILTERED.clear(work.store, work.round.id)
        for key, decision in decisions.items():
            FILTERED.put(work.store, work.round.id, key, decision)
    return tally(decisions.values())


STAGE = Stage(lambda work: (), _run)
