"""The HTTP under the stand-ins."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: object
    """Bytes, or a value to send as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def to_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def from_lines(content):
    return [json.loads(line) for line in content.splitlines() if line.strip()]


@contextmanager
def serving(handle):
    """Yields the address at which `handle` turns each `Request` into a `Reply`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            length = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length)
            if len(body) < length:  # The client died while sending.
                return
            url = urlsplit(self.path)
            reply = handle(Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body))
            raw = isinstance(reply.body, bytes)
            content = reply.body if raw else json.dumps(reply.body).encode()
            with suppress(ConnectionError):  # A hook may have killed the client.
                self.send_response(reply.status)
                self.send_header("Content-Type", "application/octet-stream" if raw else "application/json")
                for name, value in {**reply.headers, "Content-Length": len(content)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
