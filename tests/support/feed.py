"""A JSON feed of servers on loopback, and the small web server that it shares with other stand-ins."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def serve(answer):
    """Yields the root URL. `answer(path, headers)` gives `(status, bytes or JSON[, headers])`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *headers = answer(self.path, self.headers)
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **dict(*headers),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def feed(entries, *, faults=None, requests=None):
    """Serves `entries` as they are at each request, after one of `faults` each. Paths are added to `requests`."""

    def answer(path, headers):
        if requests is not None:
            requests.append(path)
        if not headers.get("User-Agent", "").startswith("mcpcaliper/"):
            return 403, {"error": "name your client"}
        return faults.pop(0) if faults else (200, entries)

    with serve(answer) as root:
        yield f"{root}/api/v1/servers.json"
