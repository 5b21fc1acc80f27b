"""More servers than the soft limit on open files has room for."""

import json
import subprocess
import sys

from tests.support.cli import executable, run_cli
from tests.support.front import Wire
from tests.support.paths import ROOT

SERVERS = 24
FEW_FILES = ["sh", "-c", 'ulimit -S -n 40; exec "$@"', "sh"]
TOOL = {"name": "echo", "description": "Repeats the query.", "inputSchema": {"type": "object"}}


def configure(folder):
    (folder / "tools.json").write_text(json.dumps([TOOL]))
    entry = {"command": sys.executable, "args": ["-S", str(ROOT / "tests/support/file_server.py"), "tools.json"]}
    (folder / "servers.json").write_text(json.dumps({"mcpServers": {f"s{n}": entry for n in range(SERVERS)}}))
    return "--config=servers.json"


def test_the_proxy_raises_the_limit_and_reaches_them_all(tmp_path):
    command = [*FEW_FILES, executable(), "proxy", configure(tmp_path)]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        wire = Wire(process, modern=False)
        for server in (f"s{n}" for n in range(SERVERS)):
            call = {"name": f"{server}__echo", "arguments": {"query": server}}
            reply = wire.request("tools/call", name="tool_call", arguments=call)
            assert reply["result"]["content"][0]["text"] == server
        process.stdin.close()
        assert process.wait() == 0


def test_a_scan_of_all_at_once_does_too(tmp_path):
    options = (configure(tmp_path), "--yes", f"--concurrency={SERVERS}", "--format=json")
    result = run_cli("scan", *options, cwd=tmp_path, launcher=FEW_FILES)
    assert [server["outcome"] for server in result.json["servers"]] == ["listed"] * SERVERS
