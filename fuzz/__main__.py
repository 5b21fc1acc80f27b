"""Fuzz one target, or replay inputs. A finding does not end the run: one input is kept for each place that fails."""

import argparse
import hashlib
import importlib
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from fuzz.targets import NAMES

ROOT = Path(__file__).resolve().parent.parent
LONGEST_INPUT = 65_536
HANG_SECONDS = 4
MEMORY_MB = 1500


class BreachError(BaseException):
    """Not an `Exception`, so that the product cannot take it for a fault of its own and go on."""


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=NAMES)
    parser.add_argument("replay", nargs="*", type=Path, help="inputs to run once, without atheris")
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time")
    options = parser.parse_args()
    inputs = [path.read_bytes() for path in options.replay]
    kept = ROOT / ".cache/fuzz" / options.target
    (kept / "corpus").mkdir(parents=True, exist_ok=True)
    home = tempfile.TemporaryDirectory(prefix="fuzz-")
    os.chdir(home.name)
    os.environ.clear()
    os.environ["HOME"] = home.name
    if inputs:
        target = importlib.import_module(f"fuzz.targets.{options.target}")
        fence(home.name)
        for data in inputs:
            target.run(data)
    else:
        fuzz(options.target, options.seconds, kept, home)


def fence(*folders):
    """An input can name any path, host or program. None is reached."""
    places = (*folders, sys.prefix, sys.base_prefix, ROOT / "src", ROOT / "fuzz", ROOT / ".cache/fuzz")
    allowed = tuple(f"{place}/" for place in places)

    def check(event, arguments):
        if event in ("socket.connect", "socket.bind", "socket.getaddrinfo", "subprocess.Popen", "os.exec"):
            raise BreachError(event)
        path = arguments[0] if event in ("open", "os.scandir", "os.listdir") else None
        if isinstance(path, str | os.PathLike) and not f"{os.path.abspath(path)}/".startswith(allowed):  # noqa: PTH100
            raise PermissionError(13, "Permission denied", path)

    sys.addaudithook(check)


def fuzz(name, seconds, kept, home):
    import atheris

    # Never left, since the product imports much of itself late.
    atheris.instrument_imports(include=["mcpcaliper"], enable_loader_override=False).__enter__()
    from fuzz.mutate import Mutator, words_in

    target = importlib.import_module(f"fuzz.targets.{name}")
    seeds = target.seeds()
    for seed in seeds:
        target.run(seed)
        (kept / "corpus" / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    # `Fuzz` replaces `Mutate`, so it is looked up late.
    mutator = Mutator(seeds, words_in(target.WORDS_FROM), lambda data, limit: atheris.Mutate(data, limit))
    fence(home.name)
    findings, runs, start = {}, 0, time.process_time()

    def hang(*_):
        raise BreachError(f"no end after {HANG_SECONDS} s of CPU")

    def run(data):
        nonlocal runs
        runs += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
            target.run(data)
            signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, BreachError) as error:  # noqa: BLE001
            signal.setitimer(signal.ITIMER_PROF, 0)
            place = _place(error)
            if len(data) < findings.get(place, LONGEST_INPUT + 1):
                if place not in findings:
                    print(f"FINDING {kept / place}: {error!a:.300}", flush=True)
                findings[place] = len(data)
                (kept / place).write_bytes(data)
        if (spent := time.process_time() - start) > seconds:
            print(f"{name}: {spent:.0f} s, {runs:,} executions, {len(findings)} findings", flush=True)
            home.cleanup()
            os._exit(bool(findings))  # libFuzzer has no other way out

    signal.signal(signal.SIGPROF, hang)
    limits = [f"-max_len={LONGEST_INPUT}", "-len_control=0", f"-rss_limit_mb={MEMORY_MB}", "-timeout=120"]
    atheris.Setup(
        [name, str(kept / "corpus"), f"-artifact_prefix={kept}/", "-entropic_scale_per_exec_time=1", *limits],
        run,
        custom_mutator=lambda data, limit, seed: mutator.mutate(data, limit, random.Random(seed)),
    )
    atheris.Fuzz()


def _place(error):
    frames = traceback.extract_tb(error.__traceback__)
    last = [frame for frame in frames if "/mcpcaliper/" in frame.filename or "/fuzz/targets/" in frame.filename][-1]
    return f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"


if __name__ == "__main__":
    main()
