"""The official Python and TypeScript clients search, load and call real servers through the proxy."""

import json
import os
import subprocess
import sys

import pytest

from scripts import installer
from tests.support import servers
from tests.support.front import LEGACY, upstream
from tests.support.isolation import without_network
from tests.support.paths import ROOT
from tests.support.programs import require


def seen_by_all(transport, calls, *arguments, cwd):
    require("bwrap")
    require("npm")
    for pin in ("everything", "typescript-client"):
        installer.install(installer.SERVERS / pin)
    command = [sys.executable, "-m", "tests.support.official_client", transport, json.dumps(calls), *arguments]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([*filter(None, [os.getenv("PYTHONPATH")]), str(ROOT)])}
    done = subprocess.run(without_network(command), capture_output=True, text=True, cwd=cwd, env=environment)
    assert done.returncode == 0, done.stderr[-4000:]
    runs = json.loads(done.stdout)
    assert {client for client, _, _ in runs} == {"python", "typescript-1", "typescript-2"}
    for client, era, seen in runs:
        if client != "typescript-1":  # which does not tell, and speaks nothing but legacy
            assert seen["version"] == (LEGACY if era == "legacy" else era)
    return [seen for _, _, seen in runs]


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_search_load_and_call(transport, tmp_path):
    # One server of each era.
    entries = {name: {"command": servers.command(name)[0]} for name in ("everything", "time")}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": entries}))
    calls = [
        ("tool_call", {"name": "time__get_current_time", "arguments": {"timezone": "Asia/Seoul"}}),
        ("tool_call", {"name": "everything__get-sum", "arguments": {"a": 2, "b": 40}}),
        ("tool_call", {"name": "everything__get-tiny-image"}),
        ("tool_search", {"query": "sum of two numbers"}),
        ("tool_load", {"name": "everything__get-sum"}),
    ]
    for seen in seen_by_all(transport, calls, "--config", "mcp.json", cwd=tmp_path):
        now, total, image, found, loaded = (result["content"] for result in seen["results"])
        assert seen["tools"] == ["tool_search", "tool_load", "tool_call"]
        assert found[0]["text"].startswith("everything__get-sum")
        assert json.loads(loaded[0]["text"])["inputSchema"]["required"] == ["a", "b"]
        assert "42" in total[0]["text"]
        assert "+09:00" in now[0]["text"]
        assert "image" in [block["type"] for block in image]


def test_odd_tools_break_no_client(tmp_path):
    reply = json.dumps({"result": {"content": [{"type": "text", "text": "\ud83d"}], "structuredContent": [1]}})
    for seen in seen_by_all("http", [("rows", {"json": reply})], "--expose-all", "--", *upstream(), cwd=tmp_path):
        assert seen["tools"] == ["reply", "hang", "grow", "plain", "numbered", "loose", "rows", "dangling"]
        assert seen["prompts"] == ["greet"]
        assert seen["results"][0]["content"][0]["text"] == "\ufffd"
