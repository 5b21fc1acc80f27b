"""Serving on stdin and stdout. The SDK's own reader cannot be interrupted, so it is handed ours."""

import asyncio
import contextlib
import os
import queue
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

from mcp.server.stdio import stdio_server

from mcpcaliper.proxy.front import Front

_LAST_ANSWERS_SECONDS = 1.0  # after the end of input, for requests that were piped in just before it
_POLL_SECONDS = 0.02


async def serve_stdio(front: Front, source: int, sink: int) -> None:
    """Until the client closes either descriptor."""
    pipes = _Pipes(source, sink)

    async def converse() -> None:
        async with stdio_server(cast(Any, pipes.lines()), cast(Any, pipes)) as (incoming, outgoing):
            await front.server.run(incoming, outgoing, front.server.create_initialization_options())

    async def await_end() -> None:
        await pipes.closed.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_ANSWERS_SECONDS):
                quiet = 0
                while quiet < 2:  # twice, since a message is briefly in none of the places that are looked at
                    await asyncio.sleep(_POLL_SECONDS)
                    quiet = 0 if front.pending or pipes.busy else quiet + 1

    async with asyncio.TaskGroup() as group:
        conversation = group.create_task(converse())
        await await_end()
        conversation.cancel()


class _Pipes:
    """Blocking I/O in daemon threads, which works on pipes, files and terminals of every system."""

    def __init__(self, source: int, sink: int) -> None:
        self.closed = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._read: asyncio.Queue[bytes] = asyncio.Queue()
        self._unwritten: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._written = asyncio.Event()
        self._written.set()
        threading.Thread(target=self._read_all, args=(source,), daemon=True).start()
        threading.Thread(target=self._write_all, args=(sink,), daemon=True).start()

    @property
    def busy(self) -> bool:
        return not (self._read.empty() and self._written.is_set())

    async def lines(self) -> AsyncIterator[str]:
        while True:
            if line := (await self._read.get()).decode("utf-8-sig", errors="replace").strip():
                yield line

    async def write(self, text: str) -> None:
        self._written.clear()
        self._unwritten.put(text.encode())

    async def flush(self) -> None:
        await self._written.wait()

    def _read_all(self, source: int) -> None:
        with contextlib.suppress(OSError), os.fdopen(source, "rb") as stream:
            for line in stream:
                self._tell(self._read.put_nowait, line)
        self._tell(self.closed.set)

    def _write_all(self, sink: int) -> None:
        with contextlib.suppress(OSError), os.fdopen(sink, "wb") as stream:
            while True:
                stream.write(self._unwritten.get())
                stream.flush()
                self._tell(self._written.set)
        self._tell(self.closed.set)

    def _tell(self, callback: Callable[..., None], *arguments: bytes) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(callback, *arguments)
