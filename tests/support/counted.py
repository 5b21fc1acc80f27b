"""Servers that count their launches, and can be made to wait or to change their tools."""

import sys
import time
from collections import Counter

from tests.support.paths import CASES

SCRIPT = f"""
import json, os, sys, time
sys.path.insert(0, {str(CASES)!r})
import zoo

folder, name = os.path.dirname(__file__), sys.argv[1]
with open(f"{{folder}}/launches", "a") as log:
    log.write(name + "\\n")
while os.path.exists(f"{{folder}}/{{name}}.hold"):
    time.sleep(0.02)
if os.path.exists(f"{{folder}}/{{name}}.py"):
    exec(open(f"{{folder}}/{{name}}.py").read(), vars(zoo))
zoo.Stdio().run()
"""


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "what the test waited for did not happen"
        time.sleep(0.01)


class CountedServers:
    """Each is the zoo's plain stdio server, under any name."""

    def __init__(self, folder):
        self._folder = folder
        folder.mkdir()
        (folder / "server").write_text(SCRIPT)
        (folder / "launches").touch()

    def command(self, name):
        return (sys.executable, "-I", "-S", str(self._folder / "server"), name)

    def launches(self):
        return Counter((self._folder / "launches").read_text().split())

    def hold(self, *names):
        """These wait after their launch, until `release`."""
        for name in names:
            (self._folder / f"{name}.hold").touch()

    def release(self):
        for path in self._folder.glob("*.hold"):
            path.unlink()

    def change(self, name, code):
        """From now on it runs `code` first, with the zoo's names in scope."""
        (self._folder / f"{name}.py").write_text(code)
