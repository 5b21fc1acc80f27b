"""One run of the installed command under the caps, and what it cost."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass

import harness

PEAK_MIB = 1024
ADDRESS_SPACE_MIB = 4096
CPU_SECONDS = 180
WALL_SECONDS = 900
OPEN_FILES = (256, 4096)
"""Soft and hard. The first is what macOS gives a program."""

# A child's peak starts at its parent's size, so a small process stands between this one and the command.
METER = f"""
import os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({ADDRESS_SPACE_MIB} * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS} + 5))
resource.setrlimit(resource.RLIMIT_NOFILE, {OPEN_FILES})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
with open("usage", "w") as file:
    print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=file)
"""


class UndoneError(Exception):
    """A command hit a cap or did not do the work."""


@dataclass(frozen=True)
class Cost:
    name: str
    size: str
    seconds: float
    """With the servers that the command started, but without the stand-ins, which run in this process."""
    peak: float
    lines: int


class Bench:
    def __init__(self, workspace):
        self.path, self.env, self.costs = workspace.path, workspace.env, []

    def write(self, name, value):
        (self.path / name).write_text(json.dumps(value), encoding="utf-8")

    def run(self, name, size, arguments, did_the_work, code=0):
        """`did_the_work` gets the output, parsed if it is JSON. A run without a name only prepares for another."""
        with (
            (self.path / "stdout").open("wb") as stdout,
            self.running(name, size, arguments, code, stdin=subprocess.DEVNULL, stdout=stdout),
        ):
            pass
        text = (self.path / "stdout").read_text(encoding="utf-8")
        if not did_the_work(json.loads(text) if "--format=json" in arguments else text):
            raise UndoneError(f"{name or arguments} did not do the work on {size}:\n{text[:1500]}\n{self._log()}")

    @contextlib.contextmanager
    def running(self, name, size, arguments, code=0, **pipes):
        for left in ("usage", *["stdout"] * (pipes["stdout"] == subprocess.PIPE)):
            (self.path / left).unlink(missing_ok=True)
        command = [sys.executable, "-S", "-c", METER, harness.mcpcaliper(), *map(str, arguments)]
        with (
            (self.path / "stderr").open("wb") as stderr,
            subprocess.Popen(command, cwd=self.path, env=self.env, stderr=stderr, process_group=0, **pipes) as process,
        ):
            watchdog = threading.Timer(WALL_SECONDS, os.killpg, (process.pid, signal.SIGKILL))
            watchdog.start()
            try:
                yield process
                process.communicate()
            except UndoneError as error:
                raise UndoneError(f"{name} on {size}: {error}\n{self._log()}") from None
            finally:
                watchdog.cancel()
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        self._record(name, size, name or arguments, code)

    def _record(self, name, size, label, expected):
        if not (self.path / "usage").exists():
            raise UndoneError(f"{label} gave no result on {size} within {WALL_SECONDS} s:\n{self._log()}")
        code, seconds, peak = map(float, (self.path / "usage").read_text().split())
        if code == -signal.SIGXCPU or peak > PEAK_MIB:
            raise UndoneError(f"{label} hit a cap on {size}: {seconds:.0f} s of CPU, {peak:.0f} MiB")
        if code != expected:
            raise UndoneError(f"{label} ended with {code:.0f} on {size}, at {peak:.0f} MiB:\n{self._log()}")
        if name:
            printed = (path for stream in ("stdout", "stderr") if (path := self.path / stream).exists())
            self.costs.append(Cost(name, size, seconds, peak, sum(path.read_bytes().count(b"\n") for path in printed)))

    def _log(self):
        return (self.path / "stderr").read_text(encoding="utf-8", errors="replace")[-1500:]
