"""Any number of MCP endpoints on one loopback port. The first part of a path says how it behaves.

ok, slow (0.3 s), hang, busy (429 with Retry-After: 1), away (429 for an hour), once (fails after one tools/list),
gated (waits for `release`), last (answers, then the port closes), jam (from then on everything gets 503).
"""

import asyncio
import contextlib
import json
import threading
import time
from collections import Counter

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "farm", "version": "1"}}


def tools_of(path):
    schema = {"type": "object", "properties": {"query": {"type": "string", "description": "What to look for."}}}
    return [{"name": f"find_{n}", "description": f"Find records of {path}.", "inputSchema": schema} for n in range(8)]


class Farm:
    """`starts` holds the time and path of each conversation's first request."""

    def __init__(self):
        self.starts = []
        self.methods = Counter()
        self.peak = 0
        self.release = threading.Event()
        self._slow = 0
        self._listed = set()
        self._jammed = False

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(ready)], daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._ended.set)
        self._thread.join()

    def urls(self, kind, count):
        return [f"http://127.0.0.1:{self.port}/{kind}/{n}" for n in range(count)]

    async def _serve(self, ready):
        self._loop, self._ended = asyncio.get_running_loop(), asyncio.Event()
        self._server = await asyncio.start_server(self._talk, "127.0.0.1", 0, backlog=1024)
        self.port = self._server.sockets[0].getsockname()[1]
        ready.set()
        await self._ended.wait()
        self._server.close()

    async def _talk(self, reader, writer):
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(writer):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
                size = int(head.partition("content-length:")[2].split()[0])
                status, reply = await self._answer(head.split()[1], json.loads(await reader.readexactly(size)))
                body = json.dumps(reply).encode() if reply else b""
                lines = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
                writer.write(lines.encode() + body)

    async def _answer(self, path, message):
        kind, method = path.split("/")[1], message["method"]
        self.methods[method] += 1
        if method == "server/discover":
            self.starts.append((time.monotonic(), path))
            await self._delay(kind)
        if kind == "hang":
            await self._ended.wait()
        self._jammed |= kind == "jam"
        if self._jammed or (kind == "once" and path in self._listed):
            return "503 Unavailable", None
        if kind in ("busy", "away"):
            return f"429 Too Many Requests\r\nRetry-After: {1 if kind == 'busy' else 3600}", None
        if "id" not in message:
            return "202 Accepted", None
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if method == "initialize":
            return "200 OK", {**reply, "result": HELLO}
        if method != "tools/list":
            return "200 OK", {**reply, "error": {"code": -32601, "message": "Method not found"}}
        if kind == "once":
            self._listed.add(path)
        if kind == "last":
            self._server.close()
        return "200 OK", {**reply, "result": {"tools": tools_of(path)}}

    async def _delay(self, kind):
        if kind == "slow":
            self._slow += 1
            self.peak = max(self.peak, self._slow)
            await asyncio.sleep(0.3)
            self._slow -= 1
        while kind == "gated" and not self.release.is_set():
            await asyncio.sleep(0.02)
