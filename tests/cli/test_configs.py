"""`scan` on clients' configs, as a process, under a home folder that each test makes."""

import json
import sys

import pytest

from tests.support import zoo
from tests.support.cli import run_cli

COMMAND, *ARGS = map(str, zoo.stdio_command("plain"))
PLAIN = {"command": COMMAND, "args": ARGS}
MARKS = {"command": sys.executable, "args": ["-c", "open('started', 'w')"]}
SECRET = "zq81-very-private-77"


@pytest.fixture
def scan(tmp_path):
    home = tmp_path / "home"
    env = dict.fromkeys(("XDG_CONFIG_HOME", "APPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR"))
    env |= {"HOME": home, "USERPROFILE": home, "MY_VALUE": SECRET}
    (tmp_path / ".git").mkdir()  # discovery goes no higher
    return lambda *args: run_cli("scan", "--format", "json", "--fail-on", "never", *args, env=env, cwd=tmp_path)


def write(path, **entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("// mine\n" + json.dumps({"mcpServers": entries}), encoding="utf-16")
    return path


def outcomes(result):
    return {server["name"]: server["outcome"] for server in result.json["servers"]}


def test_a_disabled_entry_is_listed_and_never_started(scan, tmp_path):
    config = write(tmp_path / "c.json", on=PLAIN, off=MARKS | {"disabled": True})
    before = config.read_bytes()
    result = scan("--config", config, "--yes")
    assert (result.code, outcomes(result)) == (0, {"on": "listed", "off": "skipped"})
    assert not (tmp_path / "started").exists()
    assert config.read_bytes() == before


def test_nothing_starts_without_consent(scan, tmp_path):
    write(tmp_path / ".mcp.json", marks=MARKS)
    result = scan()
    assert result.code == 2
    assert "--yes" in result.stderr
    assert not (tmp_path / "started").exists()


def test_discovery_measures_what_it_can(scan, tmp_path):
    write(tmp_path / "home/.cursor/mcp.json", plain=PLAIN, bad={"args": []})
    write(tmp_path / ".mcp.json", plain=PLAIN, keyed=PLAIN | {"env": {"API_KEY": "${NOT_SET_ANYWHERE}"}})
    assert outcomes(scan("--yes")) == {"plain": "listed", "keyed": "needs-credentials", "bad": "skipped"}


def test_an_expanded_secret_is_in_no_output(scan, tmp_path):
    echoes = {"command": sys.executable, "args": ["-c", "import sys; sys.exit(sys.argv[1])", "${MY_VALUE}"]}
    result = scan("--config", write(tmp_path / "c.json", echoes=echoes), "--yes")
    assert result.code == 3
    assert SECRET not in result.stdout + result.stderr


def test_a_syntax_error_gives_line_and_column(scan, tmp_path):
    (tmp_path / "c.json").write_text('{\n  "mcpServers": {"a" {}}\n}')
    result = scan("--config", "c.json", "--yes")
    assert result.code == 2
    assert "line 2, column 22" in result.stderr
