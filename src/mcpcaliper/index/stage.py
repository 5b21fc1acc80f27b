"""What a stage is given. Each has a `plan`, which contacts nothing, and a `run`, which may be killed and repeated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mcpcaliper.index.config import IndexConfig
from mcpcaliper.store.database import Store
from mcpcaliper.store.rounds import Round


@dataclass(frozen=True, kw_only=True)
class Work:
    config: IndexConfig
    store: Store
    round: Round
    allow_private: bool = False
    say: Callable[[str], None] = lambda text: None
    progress: Callable[[int, int | None], None] = lambda done, total: None


@dataclass(frozen=True)
class Stage:
    plan: Callable[[Work], Sequence[str]]
    """The hosts, packages and spending that `run` needs consent for. Empty if there are none left."""
    run: Callable[[Work], str]
    """Returns one line on what it did. Raises `UnfinishedError` if it had to stop."""
