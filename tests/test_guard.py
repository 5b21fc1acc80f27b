"""The suite's own safeguards. Attempts are audit events raised by hand: nothing here sends or installs anything."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import suite_guard
import suite_guard_installs

from tests.support import environment
from tests.support.isolation import without_network
from tests.support.paths import ROOT
from tests.support.programs import require

SERVERS = {
    *(
        f"@modelcontextprotocol/server-{name}"
        for name in ("everything", "filesystem", "memory", "sequential-thinking", "slack", "brave-search", "postgres")
    ),
    *("@playwright/mcp", "@upstash/context7-mcp", "@notionhq/notion-mcp-server"),
    *("@modelcontextprotocol/conformance", "@modelcontextprotocol/client"),  # test tools, not servers
    *("mcp-server-time", "mcp-server-git", "mcp-server-fetch"),
}


@pytest.mark.parametrize(
    ("event", "args", "refused"),
    [
        ("socket.connect", (None, ("127.0.0.1", 80)), False),
        ("socket.connect", (None, ("127.8.0.1", 80)), False),
        ("socket.connect", (None, ("::1", 80, 0, 0)), False),
        ("socket.connect", (None, ("::ffff:127.0.0.1", 80, 0, 0)), False),
        ("socket.connect", (None, "a-unix-socket"), False),
        ("socket.connect", (None, ("192.0.2.1", 80)), True),
        ("socket.connect", (None, ("2001:db8::1", 80, 0, 0)), True),
        ("socket.connect", (None, ("::ffff:192.0.2.1", 80, 0, 0)), True),
        ("socket.sendto", (None, ("192.0.2.1", 53)), True),
        ("socket.sendmsg", (None, None), False),
        ("socket.getaddrinfo", ("localhost", 80), False),
        ("socket.getaddrinfo", (None, 80), False),
        ("socket.getaddrinfo", ("192.0.2.1", 80), False),
        ("socket.getaddrinfo", (b"server.invalid", 80), True),
        ("socket.gethostbyname", ("127.0.0.1.invalid",), True),
        ("socket.gethostbyaddr", ("127.0.0.1",), False),
        ("socket.getnameinfo", (("192.0.2.1", 80),), True),
    ],
)
def test_only_loopback_is_allowed(event, args, refused):
    assert bool(suite_guard.network_offence(event, args)) == refused


def test_a_name_is_judged_before_a_socket_resolves_it(monkeypatch):
    seen = []
    monkeypatch.setattr(suite_guard, "network_offence", lambda event, args: seen.append(event))

    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        seen.clear()
        client.connect(("localhost", server.getsockname()[1]))

    assert seen == ["socket.gethostbyname", "socket.connect"]


@pytest.mark.parametrize(
    ("command", "refused"),
    [
        ("npx -y stranger", True),
        ("npx -y @playwright/mcp@0.0.41 --headless stranger", False),
        ("npm install --prefix folder --ignore-scripts -- @playwright/mcp@0.0.86", False),
        ("npm install @playwright/mcp stranger", True),
        ("npm install @playwright/mcp@npm:stranger", True),
        ("npm install --registry http://127.0.0.1:4873 stranger", False),
        ("npm install --registry=http://127.0.0.1.invalid stranger", True),
        ("npm config get registry", False),
        ("python3.11 -m pip install stranger==1", True),
        ("pip install --no-index ./fixture.whl", False),
        ("uv pip install --python venv mcp_server_time==2026.10.19", False),
        ("uv tool run stranger", True),
        ("uvx --from stranger mcp-server-time", True),
        ("sh -c 'env A=1 npx stranger'", True),
        ("bwrap --dev-bind / / -- npm i stranger", True),
        ("bwrap --unshare-net --dev-bind / / -- npm i stranger", False),
        ("echo npm install stranger", False),
    ],
)
def test_only_pinned_servers_may_be_installed(command, refused, tmp_path):
    offence = suite_guard_installs.offence(command, tmp_path, {})

    assert ("stranger" in offence) if refused else offence is None


def test_an_install_from_a_manifest_is_judged_by_its_contents(tmp_path):
    (tmp_path / "package.json").write_text(json.dumps({"dependencies": {"stranger": "1"}}))
    (tmp_path / "wanted.txt").write_text("stranger==1\n")

    assert "stranger" in suite_guard_installs.offence(["npm", "ci"], tmp_path, {})
    assert "stranger" in suite_guard_installs.offence(["pip", "install", "-r", "wanted.txt"], tmp_path, {})


def test_the_pinned_servers_are_the_vetted_ones():
    assert suite_guard_installs.pinned_names() == SERVERS


def test_the_guard_stands_down_where_nothing_can_leave():
    require("bwrap")
    attempt = "import sys; sys.audit('socket.getaddrinfo', 'server.invalid', 80)"

    assert subprocess.run(without_network([sys.executable, "-c", attempt])).returncode == 0


INNER_TESTS = """
import contextlib, subprocess, sys
import pytest

def test_swallows():
    with contextlib.suppress(OSError):
        sys.audit("socket.connect", None, ("192.0.2.1", 80))
        print("went" + " ahead")

def test_child():
    subprocess.run([sys.executable, "-c", "import sys; sys.audit('socket.getaddrinfo', 'child.invalid', 80)"])

def test_installs():
    with contextlib.suppress(OSError):
        sys.audit("subprocess.Popen", "npx", ["npx", "stranger"], None, {})

def test_skips():
    pytest.skip("a program is missing")

def test_innocent():
    sys.audit("socket.connect", None, ("127.0.0.1", 80))
"""


def test_a_run_in_ci_fails_each_offender_and_each_skip(tmp_path):
    (tmp_path / "test_inner.py").write_text(INNER_TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-rA", "--basetemp", tmp_path / "temp"]
    env = {**os.environ, "CI": "true", "PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env.pop("PYTEST_ADDOPTS", None)

    output = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    assert "4 failed, 1 passed" in output, output
    assert "PASSED test_inner.py::test_innocent" in output
    assert "went ahead" not in output
    for reason in ("traffic to 192.0.2.1", "DNS query for child.invalid", "installing stranger", "program is missing"):
        assert reason in output


def test_a_test_has_an_empty_home_and_no_keys(tmp_path_factory):
    assert Path.home().is_relative_to(tmp_path_factory.getbasetemp())
    assert list(Path.home().iterdir()) == []
    assert all(map(environment.is_unwanted, ["ANTHROPIC_API_KEY", "OPENAI_BASE_URL", "GEMINI_API_KEY", "HF_TOKEN"]))
    assert list(filter(environment.is_unwanted, os.environ)) == []
