"""The least that an MCP client can be, so that its own time hides nothing."""

import itertools
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
ANSWER_SECONDS = 60


class RawClient:
    """One stdio session. Any failure ends the benchmark, so that a quick error cannot pass for speed."""

    def __init__(self, name, command, workspace):
        self.name, self._command, self._workspace = name, command, workspace
        self._ids = itertools.count(1)
        self.seconds = 0.0  # of the last request

    def __enter__(self):
        self._log = tempfile.TemporaryFile()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self.process = subprocess.Popen(self._command, cwd=self._workspace.path, env=self._workspace.env, **pipes)
        self.instructions = self.request("initialize", HELLO).get("instructions", "")
        self._send({"method": "notifications/initialized"})
        return self

    def __exit__(self, *_):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self._log.close()

    def request(self, method, params):
        id_ = next(self._ids)
        watchdog = threading.Timer(ANSWER_SECONDS, self.process.kill)
        watchdog.start()
        try:
            start = time.perf_counter()
            self._send({"id": id_, "method": method, "params": params})
            for line in self.process.stdout:
                self.seconds = time.perf_counter() - start
                message = json.loads(line)
                if "method" not in message and message.get("id") == id_:
                    if "result" not in message or message["result"].get("isError"):
                        self.fail(f"{method} was answered with {line[:2000]}")
                    return message["result"]
                if "method" in message and "id" in message:
                    self._send({"id": message["id"], "error": {"code": -32601, "message": "Method not found"}})
            return self.fail(f"{method} got no answer")
        finally:
            watchdog.cancel()

    def call(self, tool, **arguments):
        """The text of the result, which is what a model is given."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        return "\n".join(block["text"] for block in result["content"])

    def fail(self, cause):
        self._log.seek(0)
        sys.exit(f"{self.name} did not do the work: {cause}\n{self._log.read()[-3000:].decode(errors='replace')}")

    def _send(self, message):
        with suppress(BrokenPipeError):  # the missing answer is reported, with the log
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()
