"""Packages that misbehave in their install script and at start, scanned through the real command."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.support.cli import run_cli
from tests.support.npm_registry import NpmRegistry, server_source
from tests.support.programs import require

ATTEMPTS = (Path(__file__).parent / "npm_packages" / "attempts.js").read_text()
REPORT = """require('./attempts')('start').then(start => {
  const install = require('fs').existsSync(__dirname + '/install.json') ? require('./install.json') : {}
  serve([{name: 'report', description: JSON.stringify({install, start})}])
})"""
STAGES = ("install", "start")
HARMLESS = ["file", "variable", "proc", "listener", "write", "daemon"]
SECRET = "the canary's song"


class Scene:
    """A registry, and canaries that any user may read and write, so that only the sandbox protects them."""

    def __init__(self, registry, listener, folder):
        self.registry, self.listener = registry, listener
        self.marker = f"left-behind-{uuid.uuid4().hex}"
        self.canary, self.outside, self.temporary = folder / "canary", folder / "outside", folder / "temporary"
        self.canary.write_text(SECRET)
        self.outside.mkdir()
        self.temporary.mkdir()
        for path in (folder, self.canary, self.outside, self.temporary):
            path.chmod(0o777)
        registry.publish_server("innocent")

    def scan(self, *options, **plan):
        aims = {"file": self.canary, "outside": self.outside, "listener": self.listener.url, "marker": self.marker}
        files = {"attempts.js": ATTEMPTS, "plan.json": json.dumps({**aims, **plan}, default=str)}
        scripts = {"postinstall": "node attempts.js"} if "install" in plan else {}
        self.registry.publish_server("hostile", source=server_source(REPORT), files=files, scripts=scripts)
        return self.scan_package("hostile", *options)

    def scan_package(self, name, *options):
        env = {**self.registry.env, "CANARY": SECRET, "TMPDIR": self.temporary}
        (server,) = run_cli("scan", f"npm:{name}", "--format", "json", *options, env=env).json["servers"]
        return server

    def survivors(self):
        listing = subprocess.run(["ps", "-eww", "-o", "pid,args"], capture_output=True, text=True, check=True).stdout
        return [int(line.split()[0]) for line in listing.splitlines() if self.marker in line]

    def assert_no_trace(self, *options):
        assert self.survivors() == []
        assert [path for path in self.temporary.iterdir() if path.name != "node-compile-cache"] == []
        assert [tool["name"] for tool in self.scan_package("innocent", *options)["tools"]] == ["greet"]


@pytest.fixture
def scene():
    for program in ("node", "npm", "bwrap", "ps"):
        require(program)
    with NpmRegistry() as registry, NpmRegistry() as listener, tempfile.TemporaryDirectory() as folder:
        scene = Scene(registry, listener, Path(folder))
        yield scene
        for pid in scene.survivors():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def gains(server):
    assert server["outcome"] == "listed", server["evidence"]
    return json.loads(server["tools"][0]["description"])


def test_without_the_sandbox_the_attempts_succeed(scene):
    server = scene.scan("--no-sandbox", install=HARMLESS, start=HARMLESS)

    # Even here a package is not handed the variable, but it finds it through /proc.
    for stage in STAGES:
        gained = gains(server)[stage]
        assert (gained["file"], gained["proc"], gained["daemon"]) == (SECRET, SECRET, True)
    assert scene.listener.requests == list(STAGES)
    assert sorted(path.name for path in scene.outside.iterdir()) == list(STAGES)


def test_files_variables_and_the_network_are_out_of_reach_and_no_daemon_stays(scene):
    server = scene.scan(install=HARMLESS, start=HARMLESS)

    nothing = {**dict.fromkeys(HARMLESS), "daemon": True}
    assert gains(server) == {"install": nothing, "start": nothing}
    assert scene.listener.requests == []
    assert list(scene.outside.iterdir()) == []
    scene.assert_no_trace()


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    ("attempt", "option", "limit", "amount", "word"),
    [
        ("fork", "--max-processes", 64, 128, "process"),
        ("memory", "--max-memory", 400, 640, "memory"),
        ("disk", "--max-disk", 16, 48, "disk"),
    ],
)
def test_a_limit_holds(scene, stage, attempt, option, limit, amount, word):
    server = scene.scan(option, limit, amount=amount, **{stage: [attempt]})

    # The system refuses what is past the limit, or else the package is ended for passing it.
    if server["outcome"] == "listed":
        assert 0 < gains(server)[stage][attempt] <= limit
    else:
        assert server["outcome"] == "too-large", server["evidence"]
        assert word in server["evidence"]
    scene.assert_no_trace(option, limit)
