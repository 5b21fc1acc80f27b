"""A proxy process, and a client of either era and transport that shows its messages as they are on the wire."""

import contextlib
import http.client
import itertools
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from urllib.parse import urlsplit

from tests.support.cli import executable
from tests.support.paths import ROOT

MODERN, LEGACY = "2026-07-28", "2025-11-25"
RESERVED = "io.modelcontextprotocol/"
ENVELOPE = {RESERVED + "protocolVersion": MODERN, RESERVED + "clientCapabilities": {}}
HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
PATIENCE = 60


def upstream(era="legacy"):
    return [sys.executable, str(ROOT / "tests" / "support" / "front_server.py"), era]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def address_of(process):
    """The URL that a proxy started with `--http` prints."""
    said = []
    for line in process.stderr:
        if line.startswith("Listening on "):
            return line.split()[-1]
        said.append(line)
    raise AssertionError("".join(said))


@contextlib.contextmanager
def proxy(*arguments, cwd=None, env=None):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [executable(), "proxy", *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd, env={**os.environ, **(env or {})}, encoding="utf-8", **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()


def post(url, message, headers):
    """The connection and its response. Without a message it is a GET."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
    body = None if message is None else json.dumps({"jsonrpc": "2.0", **message})
    connection.request("POST" if body else "GET", urlsplit(url).path, body, {**HEADERS, **headers})
    return connection.sock, connection.getresponse()


class Wire:
    """`peer` is a proxy's process, or its URL."""

    def __init__(self, peer, *, modern):
        self.modern, self._peer, self._http = modern, peer, isinstance(peer, str)
        self._arriving, self._arrived = queue.Queue(), []
        self._ids, self._session, self._sockets = itertools.count(1), {}, {}
        if not self._http:
            self._read(peer.stdout)
        self.hello = self.request("server/discover") if modern else self.request("initialize", **HELLO)
        if not modern:
            self._send({"method": "notifications/initialized"})

    def start(self, method, **params):
        if self.modern:
            params["_meta"] = {**ENVELOPE, **params.get("_meta", {})}
        self._send({"id": (number := next(self._ids)), "method": method, "params": params})
        return number

    def request(self, method, **params):
        number = self.start(method, **params)
        return self.take(lambda message: message.get("id") == number)

    def notification(self, method):
        return self.take(lambda message: message.get("method") == f"notifications/{method}")

    def take(self, wanted):
        while not (found := next(filter(wanted, self._arrived), None)):
            self._arrived.append(json.loads(self._arriving.get(timeout=PATIENCE)))
        self._arrived.remove(found)
        return found

    def unread(self):
        return [message.get("method") for message in self._arrived]

    def listen(self):
        if self.modern:
            kinds = {f"{part}ListChanged": True for part in ("tools", "prompts", "resources")}
            self.start("subscriptions/listen", notifications=kinds)
            self.notification("subscriptions/acknowledged")
        elif self._http:
            self._read(post(self._peer, None, self._session)[1], events=True)

    def cancel(self, number):
        if self.modern and self._http:
            self._sockets[number].shutdown(socket.SHUT_RDWR)
        else:
            self._send({"method": "notifications/cancelled", "params": {"requestId": number}})

    def _send(self, message):
        if not self._http:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=self._peer.stdin, flush=True)
            return
        headers = self._session
        if self.modern:
            name = message["params"].get("name") or message["params"].get("uri")
            headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": message["method"]}
            headers |= {"Mcp-Name": name} if name else {}
        self._sockets[message.get("id")], response = post(self._peer, message, headers)
        if session := response.getheader("Mcp-Session-Id"):
            self._session = {"Mcp-Session-Id": session, "MCP-Protocol-Version": LEGACY}
        self._read(response, events="event-stream" in response.getheader("Content-Type", ""))

    def _read(self, stream, events=False):
        def read():
            with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
                for line in stream:
                    if not events:
                        self._arriving.put(line)
                    elif line.startswith(b"data:") and line[5:].strip():
                        self._arriving.put(line[5:])

        threading.Thread(target=read, daemon=True).start()
