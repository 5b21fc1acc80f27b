"""Start the quirky servers of tests/cases/zoo.py."""

import contextlib
import subprocess
import sys

from tests.cases.zoo import TABLE
from tests.support.paths import CASES

SCRIPT = str(CASES / "zoo.py")


def names(transport):
    """The zoo's servers for "stdio" or "http"."""
    return [name for kind, name, _, _ in TABLE if kind == transport]


def stdio_command(name):
    assert name in names("stdio"), f"the zoo has no stdio server named {name}"
    return [sys.executable, SCRIPT, "stdio", name]


@contextlib.contextmanager
def http_server(name):
    """Yield the URL of a fresh server on loopback, and end the server afterwards."""
    assert name in names("http"), f"the zoo has no HTTP server named {name}"
    command = [sys.executable, SCRIPT, "http", name]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url, f"the zoo's {name} server ended before it gave its address"
            yield url
        finally:
            server.kill()
