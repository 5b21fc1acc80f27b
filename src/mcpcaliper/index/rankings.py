"""Which contests count, and the rankings that each has had."""

from mcpcaliper.index.evidence import Edition, Standing
from mcpcaliper.index.journal import EDITIONS, GRADINGS, STANDINGS
from mcpcaliper.model.clock import utc_now
from mcpcaliper.store.database import Store
from mcpcaliper.store.rounds import Round, all_rounds

_NOT_THE_SERVERS_DOING = {"round-unmeasured", "too-little-evidence"}


def is_void(store: Store, contest: int) -> bool:
    """Whether it ranked nobody, for reasons that may be ours or the models'."""
    results = list(STANDINGS.values(store, contest))
    codes = {standing.unranked.code for standing in results if standing.unranked}
    return all(standing.rank is None for standing in results) and bool(codes & _NOT_THE_SERVERS_DOING)


def held_contests(store: Store) -> list[Round]:
    """Those that were ranked and are not void. Oldest first."""
    return [each for each in all_rounds(store, "contest") if "rank" in each.finished and not is_void(store, each.id)]


def editions_of(store: Store, contest: Round) -> list[Edition]:
    """Of a ranked contest. Where the study holds none, its standings are the only one."""
    if stored := list(EDITIONS.values(store, contest.id)):
        return stored
    standings = tuple(STANDINGS.values(store, contest.id))
    return [Edition(graders=_graders(store, contest.id), ranked_at=contest.finished["rank"], standings=standings)]


def keep_edition(store: Store, contest: int, results: list[Standing]) -> None:
    editions, graders, when = list(EDITIONS.values(store, contest)), _graders(store, contest), utc_now()
    if editions and editions[-1].graders == graders:
        when = editions.pop().ranked_at
    elif editions and all(standing.rank is None for standing in editions[-1].standings):
        editions.pop()
    edition = Edition(graders=graders, ranked_at=when, standings=tuple(results))
    EDITIONS.put(store, contest, f"{len(editions):04}", edition)


def _graders(store: Store, contest: int) -> str:
    return ", ".join(sorted({grading.model for grading in GRADINGS.values(store, contest)}))
