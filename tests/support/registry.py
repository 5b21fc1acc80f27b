"""An MCP registry on loopback, and rows to fill it with."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

OFFICIAL = "io.modelcontextprotocol.registry/official"


def server_json(name="org.example/demo", version="1.0.0", **fields):
    return {"name": name, "description": "A demonstration.", "version": version, **fields}


def package(registry_type="npm", identifier="demo", **fields):
    entry = {"registryType": registry_type, "identifier": identifier, "version": "1.0.0"}
    return {**entry, "transport": {"type": "stdio"}, **fields}


def row(server, **official):
    return {"server": server, "_meta": {OFFICIAL: {"status": "active", "isLatest": True, **official}}}


@dataclass
class Registry:
    rows: list
    faults: list = field(default_factory=list)
    """`(status, body)` for the next requests, one each. A status of None never answers."""
    requests: list = field(default_factory=list)
    url: str = ""

    def answer(self, path):
        self.requests.append(path)
        if self.faults:
            return self.faults.pop(0)
        found = None
        match [unquote(part) for part in urlsplit(path).path.split("/")[1:]]:
            case ["v0.1", "servers", name, "versions"] if rows := self._versions(name):
                found = {"servers": rows, "metadata": {"count": len(rows)}}
            case ["v0.1", "servers", name, "versions", "latest"]:
                found = next((each for each in self._versions(name) if each["_meta"][OFFICIAL]["isLatest"]), None)
            case ["v0.1", "servers", name, "versions", version]:
                found = next((each for each in self._versions(name) if each["server"]["version"] == version), None)
        return (200, json.dumps(found).encode()) if found else (404, b'{"title": "Not Found", "status": 404}')

    def _versions(self, name):
        named = [each for each in self.rows if each["server"]["name"] == name]
        return [each for each in named if each["_meta"][OFFICIAL]["status"] != "deleted"]


@contextlib.contextmanager
def serve_registry(rows=(), faults=()):
    registry = Registry(list(rows), list(faults))
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = registry.answer(self.path)
            if status is None:
                closing.wait()
                return
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        registry.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield registry
        finally:
            closing.set()
            server.shutdown()
