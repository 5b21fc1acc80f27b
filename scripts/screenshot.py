"""Make docs/images/site.png: the overview of a study of the suite's own servers. Needs Chromium and bubblewrap.

Run it with .venv/bin/python from a checkout.
"""

import contextlib
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.harness import leave_the_network, mcpcaliper
from tests.support import zoo
from tests.support.chromium import chromium, watched_page
from tests.support.paths import ROOT

IMAGE = ROOT / "docs" / "images" / "site.png"
SLOW = ("huge-line", "endless-pages", "rate-limit-always")


def study(*arguments):
    subprocess.run([mcpcaliper(), "study", *arguments], check=True)


def main():
    leave_the_network()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        local = [f"-- {shlex.join(zoo.stdio_command(one))}" for one in zoo.names("stdio") if one not in SLOW]
        remote = [stack.enter_context(zoo.http_server(one)) for one in zoo.names("http") if one not in SLOW]
        (folder / "test-servers.txt").write_text("\n".join(local + remote))
        study("draw", folder / "study", "--frame-file", folder / "test-servers.txt", "--seed", "1")
        study("probe", folder / "study", "--yes", "--allow-private", "--timeout", "8", "--host-interval", "0")
        study("site", folder / "study", "--out", folder / "site", "--title", "mcpcaliper's test servers")
        size = {"width": 1160, "height": 845}
        with chromium(folder) as browser, watched_page(browser, folder.as_uri(), viewport=size) as page:
            page.goto((folder / "site" / "index.html").as_uri())
            page.screenshot(path=IMAGE)
    print(f"{IMAGE}: {IMAGE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
