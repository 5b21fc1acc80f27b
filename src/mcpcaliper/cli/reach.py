"""From the words of a command line to attempts."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mcpcaliper.cli.output import Progress
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.target import Target
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.probe.run import probe_all
from mcpcaliper.targets import typed


@dataclass(frozen=True, kw_only=True)
class Reach:
    """The values of `reach_options`."""

    env: Sequence[str]
    headers: Sequence[str]
    timeout: float
    allow_private: bool
    concurrency: int

    def targets(self, words: Sequence[str], command: Sequence[str] | None) -> list[Target]:
        """The servers named, in the order given and each under its own name."""
        env, headers = typed.parse_env(self.env), typed.parse_headers(self.headers)
        targets = [target for word in words for target in typed.parse_target(word, headers)]
        if command is not None:
            targets.append(typed.stdio_target(command, env))
        if not targets:
            raise InputError("nothing to scan: give a URL, a saved tool list, or a command after --")
        return typed.with_unique_names(targets)

    def probe(self, targets: Sequence[Target], meanwhile: Callable[[], None]) -> list[Attempt]:
        """Try the targets. `meanwhile` runs in a thread while the servers boot."""
        options = ProbeOptions(timeout=self.timeout, allow_private=self.allow_private)

        async def run(progress: Progress) -> list[Attempt]:
            side_work = asyncio.create_task(asyncio.to_thread(meanwhile))
            attempts = await probe_all(targets, options, self.concurrency, progress.advance)
            await side_work
            return attempts

        with Progress("Scanning", len(targets)) as progress:
            return asyncio.run(run(progress))
