"""A run's tool lists: who published which, and what we predict. The tools themselves stay on disk."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcpcaliper.llm.question import CONTROL, PROMPT, as_published
from mcpcaliper.model.hashes import sha256
from mcpcaliper.model.study import Run
from mcpcaliper.model.vocabulary import ProviderVerdict
from mcpcaliper.store.database import Store
from mcpcaliper.store.runs import load_snapshot, results
from mcpcaliper.study.judged import judged

_CHARACTERS_PER_TOKEN = 4
_PROMPT_TOKENS = len(PROMPT) // _CHARACTERS_PER_TOKEN
_CONTROL_TOKENS = len(json.dumps(CONTROL)) // _CHARACTERS_PER_TOKEN


@dataclass(frozen=True)
class Cost:
    requests: int = 0
    tokens: int = 0
    """Input, by our tokenizer and not the provider's."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.requests + other.requests, self.tokens + other.tokens)


@dataclass(frozen=True, kw_only=True)
class Server:
    position: int
    id: str
    name: str
    list: str
    """The hash of what is sent."""
    snapshot: str
    tokens: int
    predicted: Mapping[str, ProviderVerdict]


@dataclass
class Lists:
    store: Store
    servers: list[Server] = field(default_factory=list)
    distinct: dict[str, Server] = field(default_factory=dict)
    """The first server with each list."""
    without_tools: list[str] = field(default_factory=list)
    """Ids. A client sends no `tools` for these, so there is nothing to accept or refuse."""

    def tools(self, list_: str) -> list[Any]:
        return as_published(load_snapshot(self.store, self.distinct[list_].snapshot).tools)

    def cost(self, batches: Sequence[Collection[str]]) -> Cost:
        """Each batch has the control beside its lists."""
        requests = sum(len(batch) + 1 for batch in batches)
        tokens = sum(self.distinct[list_].tokens for batch in batches for list_ in batch)
        return Cost(requests, tokens + requests * _PROMPT_TOKENS + len(batches) * _CONTROL_TOKENS)


def read_lists(store: Store, run: Run, advance: Callable[[], None]) -> Lists:
    lists = Lists(store)
    for result in results(store, run):
        advance()
        if result.attempt.outcome != "listed" or not (snapshot := result.snapshot_sha256):
            continue
        shipped = load_snapshot(store, snapshot).tools
        if not (tools := as_published(shipped)):
            lists.without_tools.append(result.member.id)
            continue
        known = judged(store, result)
        server = Server(
            position=result.position,
            id=result.member.id,
            name=result.member.name,
            list=sha256(tools),
            snapshot=snapshot,
            tokens=_tokens(tools, shipped, known.tokens_shipped if known else None),
            predicted=known.providers if known else {},
        )
        lists.servers.append(server)
        lists.distinct.setdefault(server.list, server)
    return lists


def _tokens(sent: Sequence[Any], shipped: Sequence[Any], counted: int | None) -> int:
    """The sent fields' share of the whole list's count, so that no list is tokenised again."""
    size = len(json.dumps(sent))
    return round(counted * size / len(json.dumps(shipped))) if counted else size // _CHARACTERS_PER_TOKEN
