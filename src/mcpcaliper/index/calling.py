"""Tool calls on a model's behalf: read-only, one at a time for a host, and within the caps on bytes and time."""

import asyncio
import contextlib
import json
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any, Literal

from mcpcaliper.index.config import Caps
from mcpcaliper.index.evidence import Call, Entrant
from mcpcaliper.index.stage import Work
from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.jsontext import compact
from mcpcaliper.model.snapshot import Snapshot, is_read_only, tool_name
from mcpcaliper.model.target import HttpTarget
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.proxy.errors import ProxyError, UnavailableError
from mcpcaliper.proxy.upstream import Upstream
from mcpcaliper.wire.failures import ConnectError, StatusError, WireError

Json = dict[str, Any]
_RATE_LIMITED = re.compile(r"rate.?limit(ed| exceeded| reached)|too many requests", re.IGNORECASE)


class UnreachedError(Exception):
    """The server cannot be asked now, which says nothing of its answers. The text may quote it."""


def allowed_tools(work: Work, entrant: Entrant) -> tuple[str, ...]:
    return work.config.server(entrant.name, entrant.former_names).allow_tools


def callable_tools(tools: Sequence[Any], allowed: Collection[str]) -> list[Json]:
    """One for each name. A call names a tool, so a twin that may write rules out the name."""
    named = [(name, tool) for tool in tools if (name := tool_name(tool))]
    doubtful = Counter(name for name, tool in named if not is_read_only(tool))
    chosen: dict[str, Json] = {}
    for name, tool in named:
        if name in allowed or not doubtful[name]:
            chosen.setdefault(name, tool)
    return list(chosen.values())


def not_sent(tool: str, arguments: Any, why: str) -> Call:
    return Call(tool=tool, arguments=arguments, outcome="not-sent", result=f"Not sent: {why}", called_at=utc_now())


class Caller:
    """Connects at the first need, so that a conversation replayed from the store contacts no server."""

    def __init__(self, work: Work, entrant: Entrant, caps: Caps, host: asyncio.Lock) -> None:
        endpoint = entrant.endpoint
        target = HttpTarget(
            name="The server",  # models read the errors, which hold this name
            url=endpoint.url,
            headers=dict(endpoint.headers),
            transport=endpoint.transport,
            supplied_by_user=False,
        )
        options = ProbeOptions(timeout=caps.timeout, allow_private=work.allow_private)
        self._notes: list[str] = []
        self._upstream = Upstream(target, options, lambda: None, self._notes.append)
        self._allowed = allowed_tools(work, entrant)
        self._caps, self._host = caps, host
        self._running: asyncio.Task[None] | None = None
        self._given_up: str | None = None

    async def close(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.gather(self._running, return_exceptions=True)

    async def listing(self) -> Snapshot:
        """Raises `UnreachedError`."""
        async with self._turn():
            return await self._list()

    async def call(self, name: str, arguments: Any) -> Call:
        """Raises `UnreachedError`."""
        if not isinstance(arguments, dict):
            return not_sent(name, arguments, "the arguments must be a JSON object.")
        async with self._turn():
            # Listed again, since few servers announce that a tool has changed.
            tools = callable_tools((await self._list()).tools, self._allowed)
            if (tool := next((tool for tool in tools if tool["name"] == name), None)) is None:
                return not_sent(name, arguments, "this tool is no longer listed as read-only.")
            called_at, start = utc_now(), time.monotonic()
            outcome, text = await self._send(tool, arguments)
            ms = round((time.monotonic() - start) * 1000, 1)
            if outcome != "reply" and _RATE_LIMITED.search(text[:500]):
                raise UnreachedError(f"It limited our rate: {text[:500]}")
        result, cut = _cut(text, self._caps.bytes)
        return Call(
            tool=name, arguments=arguments, outcome=outcome, result=result, cut_bytes=cut, called_at=called_at, ms=ms
        )

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        if self._given_up:
            raise UnreachedError(self._given_up)
        async with self._host:
            try:
                yield
            except UnreachedError as error:
                self._given_up = str(error)
                await self.close()  # else it goes on reconnecting
                raise

    async def _list(self) -> Snapshot:
        first = self._running is None
        self._running = self._running or asyncio.create_task(self._upstream.run())
        try:
            await self._upstream.refresh(float("inf") if first else 0)
        except ProxyError as error:
            raise UnreachedError(self._notes[-1] if self._notes and self._upstream.problem else error.message) from None
        assert self._upstream.snapshot
        return self._upstream.snapshot

    async def _send(self, tool: Json, arguments: Json) -> tuple[Literal["reply", "tool-error", "server-fault"], str]:
        try:
            async with asyncio.timeout(self._caps.timeout):
                params = {"name": tool["name"], "arguments": arguments}
                result = await self._upstream.request("tools/call", params, tool=tool)
        except TimeoutError:
            return "server-fault", f"The server gave no result within {self._caps.timeout:g} s."
        except ProxyError as error:
            failure = error.__context__  # what the wire said, if the request got that far
            if isinstance(failure, StatusError):
                if failure.status == 429:
                    raise UnreachedError(f"It limited our rate: {failure.evidence[:500]}") from None
                if not failure.rpc:
                    return "server-fault", f"HTTP {failure.status}: {failure.body}"
            if not isinstance(error, UnavailableError):
                return "tool-error", f"Error {error.code}: {error.message}"
            if isinstance(failure, ConnectError) or not isinstance(failure, WireError):
                raise UnreachedError(error.message) from None
            return "server-fault", error.message
        return "tool-error" if result.get("isError") is True else "reply", _as_text(result)


def _as_text(result: Json) -> str:
    content, structured = result.get("content"), result.get("structuredContent")
    blocks = content if isinstance(content, list) else [content] if content else []
    texts = [text for block in blocks if (text := _block_text(block))]
    if structured not in (None, {}) and not any(_repeats(text, structured) for text in texts):
        texts.append(compact(structured))
    return "\n".join(texts) or "(empty result)"


def _repeats(text: str, structured: Any) -> bool:
    """Servers are told to send structured content as text too."""
    with contextlib.suppress(ValueError, RecursionError):
        return structured == {"result": text} or bool(json.loads(text) == structured)
    return False


def _block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return block if isinstance(block, str) else compact(block)
    body = block["resource"] if isinstance(block.get("resource"), dict) else block
    if isinstance(text := body.get("text"), str):
        return text
    if isinstance(data := body.get("data", body.get("blob")), str):
        return f"[{body.get('mimeType') or block.get('type')}, about {len(data) * 3 // 4:,} bytes, not shown]"
    return compact(block)


def _cut(text: str, limit: int) -> tuple[str, int]:
    raw = text.encode(errors="replace")
    kept = raw[:limit].decode(errors="ignore")
    cut = len(raw) - len(kept.encode())
    return f"{kept}\n[cut: {cut:,} more bytes not shown]" if cut else kept, cut
