"""The real servers that are pinned under tests/servers/, installed on first use.

Run them without a network (`run_cli(..., isolated=True)`): some listen on every interface or contact a service.
"""

import shutil
import sys

from scripts import installer
from tests.support.programs import require

# The rest are named mcp-server-KEY.
EXECUTABLES = {
    "context7": "context7-mcp",
    "filesystem-2025.7.1": "mcp-server-filesystem",
    "notion": "notion-mcp-server",
    "playwright": "playwright-mcp",
    "playwright-0.0.41": "mcp-server-playwright",
}


def command(key):
    """The command that starts the server pinned in tests/servers/KEY, without arguments."""
    pin = installer.SERVERS / key
    assert pin.is_dir(), f"tests/servers/ has no {key}"
    if installer.is_npm(pin):
        require("node")
        require("npm")
    name = EXECUTABLES.get(key, f"mcp-server-{key}")
    path = shutil.which(name, path=installer.install(pin))
    assert path, f"{key} has no executable named {name}"
    return [path]


def serving(server, port):
    """A `launcher` for `run_cli`: it starts an HTTP server in the same namespace, and waits for its port."""
    script = installer.ROOT / "tests" / "support" / "beside_server.py"
    return [sys.executable, str(script), str(port), *server, "--"]
