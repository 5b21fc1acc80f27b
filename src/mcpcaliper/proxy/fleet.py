"""All upstreams together: keeping them running, and the catalog in step with them and with the lock."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.model.target import Target
from mcpcaliper.probe.descriptors import room_for
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.proxy.approvals import Approvals
from mcpcaliper.proxy.catalog import Catalog, prefixes
from mcpcaliper.proxy.errors import UnavailableError
from mcpcaliper.proxy.review import Review, Withheld, review
from mcpcaliper.proxy.search import Embedder
from mcpcaliper.proxy.upstream import Upstream

_GRACE_SECONDS = 4.0  # how long the others wait for a slow server, after the last one that came up
_REFRESH_SECONDS = 1.0  # how long a search waits for lists that are being fetched again
# A server may change its list and not say so. Under a lock that must be noticed before the next call.
_MAX_AGE_LOCKED, _MAX_AGE = 1.0, 60.0


class Fleet:
    def __init__(
        self,
        targets: Sequence[Target],
        options: ProbeOptions,
        *,
        approvals: Approvals | None,
        embedder: Embedder | None,
        say: Callable[[str], None],
    ) -> None:
        self.upstreams = {target.name: Upstream(target, options, self._on_change, say) for target in targets}
        self.prefixes = prefixes(list(self.upstreams))
        self.locked = approvals is not None
        self.listeners: list[Callable[[], None]] = []
        """Called after any list has changed."""
        self._approvals, self._embedder, self._say = approvals, embedder, say
        self._max_age = _MAX_AGE_LOCKED if approvals else _MAX_AGE
        self._reviewed: dict[str, tuple[Snapshot, Snapshot | None, Review]] = {}
        self._catalog = Catalog({}, self.prefixes, embedder)
        self._started = asyncio.Event()
        self._background: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Returns at once; the servers start meanwhile. On leaving, all of them have ended."""
        if (room := room_for(len(self.upstreams))) < len(self.upstreams):
            self._say(f"The limit on open files may leave room for only {room:,} servers. Raise `ulimit -n`.")
        tasks = [asyncio.create_task(upstream.run()) for upstream in self.upstreams.values()]
        tasks.append(asyncio.create_task(self._await_start()))
        try:
            yield
        finally:
            tasks += self._background
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def catalog(self) -> Catalog:
        """Of all the servers that are up. One that is slow is left out, and joins when it can."""
        await self._started.wait()
        fetching = [
            asyncio.create_task(self._refresh(upstream)) for upstream in self.upstreams.values() if upstream.snapshot
        ]
        for task in fetching:
            self._background.add(task)
            task.add_done_callback(self._background.discard)
        if fetching:
            await asyncio.wait(fetching, timeout=_REFRESH_SECONDS)
        return self._current()

    async def catalog_with(self, server: str) -> Catalog:
        """With this server's present list. Raises `UnavailableError`, and waits for no other server."""
        await self.upstreams[server].refresh(self._max_age)
        return self._current()

    def server_of(self, name: str) -> str | None:
        """Whose prefix a tool's or prompt's name has."""
        return next((server for server, prefix in self.prefixes.items() if name.startswith(prefix)), None)

    def absent(self) -> Mapping[str, str]:
        """The servers that have no tools in the catalog because they are not up, and why."""
        return {name: up.problem or "still starting" for name, up in self.upstreams.items() if up.snapshot is None}

    async def _refresh(self, upstream: Upstream) -> None:
        with contextlib.suppress(UnavailableError):
            await upstream.refresh(self._max_age)

    async def _await_start(self) -> None:
        waiting = {asyncio.create_task(upstream.settled.wait()) for upstream in self.upstreams.values()}
        try:
            while waiting:
                any_up = any(upstream.snapshot for upstream in self.upstreams.values())
                done, waiting = await asyncio.wait(
                    waiting, timeout=_GRACE_SECONDS if any_up else None, return_when=asyncio.FIRST_COMPLETED
                )
                if not done:
                    break
        finally:
            self._started.set()
            for task in waiting:
                task.cancel()

    def _on_change(self) -> None:
        self._current()

    def _current(self) -> Catalog:
        approved = self._approvals.current() if self._approvals else {}
        stale = False
        for name, upstream in self.upstreams.items():
            snapshot, pinned, known = upstream.snapshot, approved.get(name), self._reviewed.get(name)
            if snapshot is None or (known and known[0] is snapshot and known[1] is pinned):
                continue
            now = review(snapshot, locked=self.locked, approved=pinned)
            self._tell(name, now.withheld, known[2].withheld if known else ())
            self._reviewed[name] = (snapshot, pinned, now)
            stale = stale or not known or known[2] != now
        if stale:
            reviews = {name: self._reviewed[name][2] for name in self.upstreams if name in self._reviewed}
            self._catalog = Catalog(reviews, self.prefixes, self._embedder)
            for listener in self.listeners:
                listener()
        return self._catalog

    def _tell(self, server: str, withheld: Sequence[Withheld], told: Sequence[Withheld]) -> None:
        known = set(told)
        for entry in (entry for entry in withheld if entry not in known):
            what = f"{entry.part.removesuffix('s').replace('_', ' ')} {entry.name}" if entry.name else entry.part
            detail = f" ({entry.detail[:300]})" if entry.detail else ""
            how = f" Review it with `mcpcaliper check`; `mcpcaliper lock --server {server}` approves it."
            self._say(f"Withheld {what} of {server}: {entry.reason}{detail}.{how * ('lock' in entry.reason)}")
