"""One-off servers, written as a change to one of the zoo's correct ones."""

import contextlib
import sys
import textwrap
import threading
from http.server import ThreadingHTTPServer
from socketserver import TCPServer

from tests.support.paths import CASES


def stdio_server(body, base="Stdio"):
    """The command of a server whose class has `body`. The zoo's names are in scope."""
    methods = textwrap.indent(textwrap.dedent(body), "    ")
    start = f"import sys; sys.path.insert(0, {str(CASES)!r})\nfrom zoo import *\n"
    return [sys.executable, "-c", f"{start}class Server({base}):\n{methods}\nServer().run()"]


class _Server(ThreadingHTTPServer):
    def server_bind(self):
        TCPServer.server_bind(self)  # the base class would ask DNS for its own name
        self.server_port = self.server_address[1]


@contextlib.contextmanager
def http_server(handler, *, host="127.0.0.1", tls=None):
    """Serve a subclass of the zoo's `Http` in a thread. Yields its URL; `handler.seen` lists the requests."""
    handler.seen = []

    class Recording(handler):
        def route(self):
            handler.seen.append((self.command, self.message.get("method"), self.headers))
            super().route()

    with _Server((host, 0), Recording) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://{host}:{server.server_port}{handler.endpoint}"
        finally:
            server.shutdown()
