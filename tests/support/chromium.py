"""Headless Chromium in a namespace with no route. Run as a script, this is what Playwright starts in there."""

import contextlib
import functools
import shlex
import subprocess
import sys
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

PORT = 8000
HOST = f"http://127.0.0.1:{PORT}"


@contextlib.contextmanager
def chromium(served):
    """A Playwright browser, for which alone the folder `served` is at HOST."""
    from playwright.sync_api import sync_playwright

    from tests.support.isolation import without_network
    from tests.support.programs import require

    require("bwrap")
    command = without_network([sys.executable, "-I", __file__, served, require("chromium")])
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        launcher = Path(folder, "chromium")
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        launcher.chmod(0o700)
        with contextlib.closing(playwright.chromium.launch(executable_path=launcher)) as browser:
            yield browser


@contextlib.contextmanager
def watched_page(browser, base, **options):
    """A page that must log no error, open no dialog and ask for nothing outside `base`."""
    faults = []
    with contextlib.closing(browser.new_context(**options)) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        context.on("request", lambda request: request.url.startswith(base) or faults.append(f"asked {request.url}"))
        yield page
    assert not faults, faults


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingTCPServer(("127.0.0.1", PORT), functools.partial(_Quiet, directory=sys.argv[1]))
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[2:], pass_fds=(3, 4)))  # Playwright's pipes
