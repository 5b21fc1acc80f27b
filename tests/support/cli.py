"""Run the installed `mcpcaliper` executable as a user would."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass

import pytest

from tests.support.isolation import without_network
from tests.support.programs import require

# A server's traceback may be quoted as evidence, so only a frame inside our package counts.
OUR_FRAME = re.compile(r'^[ |]+File "[^"\n]*[/\\]mcpcaliper[/\\](?:\w+[/\\])?\w+\.py", line \d+', re.MULTILINE)


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """Standard output as strict JSON: one document, and no NaN or Infinity."""
        try:
            return json.loads(self.stdout, parse_constant=_refuse_constant)
        except ValueError as error:
            pytest.fail(f"stdout is not JSON ({error}); exit {self.code}\n{self.stdout[:2000]}\n{self.stderr[-2000:]}")


def _refuse_constant(name):
    raise ValueError(f"{name} is not a JSON value")


def executable():
    """The `mcpcaliper` of the environment that runs the tests."""
    path = shutil.which("mcpcaliper", path=sysconfig.get_path("scripts"))
    if path is None:
        pytest.fail("mcpcaliper is not installed beside pytest; run scripts/test")
    return path


def run_cli(*args, input=None, env=None, cwd=None, timeout=120, isolated=False, launcher=()):
    """Run `mcpcaliper ARGS` to its end, and fail the test if it prints a traceback of its own.

    `input` is text or bytes. `env` is laid over the test's environment, where None removes a variable.
    `isolated` takes the network away, the test's own loopback included.
    `launcher` is a command that is handed ours to run.
    """
    command = [*map(str, launcher), executable(), *map(str, args)]
    if isolated:
        require("bwrap")
        command = without_network(command)
    environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    data = input.encode() if isinstance(input, str) else input or b""
    done = subprocess.run(command, input=data, capture_output=True, env=environment, cwd=cwd, timeout=timeout)
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))
    if OUR_FRAME.search(result.stderr):
        pytest.fail(f"mcpcaliper printed a traceback:\n{result.stderr[-6000:]}")
    return result
