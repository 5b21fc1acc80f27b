"""From the words of a command line to attempts."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mcpcaliper.cli.login import take_login
from mcpcaliper.cli.output import Progress, warn
from mcpcaliper.cli.sandboxing import Sandboxing, take_registry, take_sandboxing
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.limits import DEFAULT_TIMEOUT
from mcpcaliper.model.target import HttpTarget, StdioTarget, Target
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.probe.run import probe_all
from mcpcaliper.targets import typed


@dataclass(frozen=True, kw_only=True)
class Reach:
    """The values of `reach_options`."""

    options: ProbeOptions
    sandboxing: Sandboxing
    env_entries: Sequence[str]
    header_entries: Sequence[str]
    configs: Sequence[str]
    chosen: Sequence[str]
    name: str | None
    yes: bool
    concurrency: int

    @classmethod
    def of(cls, values: dict[str, Any]) -> "Reach":
        sandboxing = take_sandboxing(values)
        options = ProbeOptions(
            registry=take_registry(values),
            limits=sandboxing.limits,
            unconfined=sandboxing.unconfined,
            timeout=values.pop("timeout") or DEFAULT_TIMEOUT,
            allow_private=values.pop("allow_private"),
            login=take_login(values),
        )
        return cls(options=options, sandboxing=sandboxing, **values)

    @cached_property
    def env(self) -> dict[str, str]:
        return typed.parse_env(self.env_entries)

    @cached_property
    def headers(self) -> dict[str, str]:
        return typed.parse_headers(self.header_entries)

    def named(self, words: Sequence[str], command: Sequence[str] | None) -> list[Target]:
        """The servers of the words, of `--config` and of the command, in that order. Empty if none was given."""
        with Progress("Reading") if any(map(os.path.isdir, words)) else nullcontext():
            targets = [target for word in words for target in typed.parse_target(word, self.headers)]
        for path in self.configs:
            targets += self._configured(path)
        if command is not None:
            targets.append(typed.stdio_target(command, self.env))
        return targets

    def discovered(self) -> list[Target]:
        """The servers in this machine's client configs."""
        return self._configured(None)

    def select(self, targets: Sequence[Target]) -> list[Target]:
        """Those that `--server` chooses, each under its own name and with `--env` and `--header` added."""
        if not targets:
            raise InputError(
                "no server was named, and no client's config on this machine has one. "
                "Give a URL, a saved tool list, --config FILE, or a command after --"
            )
        targets = typed.with_unique_names(targets)
        if self.chosen:
            names = [target.name for target in targets]
            if unknown := [name for name in self.chosen if name not in names]:
                raise InputError(f"--server: there is no {unknown[0]}; the servers are {', '.join(names[:40])}")
            targets = [target for target in targets if target.name in self.chosen]
        if self.name:
            if len(targets) != 1:
                raise InputError(f"--name names one server, and there are {len(targets)}")
            targets = [replace(targets[0], name=self.name)]
        hosts = {urlsplit(target.url)[:2] for target in targets if target.source and isinstance(target, HttpTarget)}
        if self.headers and len(hosts) > 1:
            raise InputError("--header would go to several hosts that a file names; choose one with --server")
        # A variable that one entry of a file asks for is that server's secret, and is not handed to the others.
        claimed = {name for target in targets if target.source for name in target.source.variables}
        env = {name: value for name, value in self.env.items() if name not in claimed}
        completed = [self._with_additions(target, env) if target.source else target for target in targets]
        return self.sandboxing.apply(completed, env, self.headers)

    def probe(self, targets: Sequence[Target], meanwhile: Callable[[], None]) -> list[Attempt]:
        """Try the targets, after consent where that is needed. `meanwhile` runs in a thread while the servers boot."""
        if any(target.source for target in targets):
            from mcpcaliper.cli.consent import confirm_targets

            confirm_targets(targets, yes=self.yes)

        async def run(progress: Progress) -> list[Attempt]:
            side_work = asyncio.create_task(asyncio.to_thread(meanwhile))
            options = replace(self.options, installing=lambda package: progress.step(f"installing {package}"))
            attempts = await probe_all(targets, options, self.concurrency, progress.advance)
            await side_work
            return attempts

        with Progress("Scanning", len(targets)) as progress:
            return asyncio.run(run(progress))

    def _configured(self, path: str | None) -> list[Target]:
        from mcpcaliper.targets.clients.load import discover, read_config

        environ, cwd = {**os.environ, **self.env}, Path.cwd()
        found = discover(environ=environ, cwd=cwd) if path is None else read_config(path, environ=environ, cwd=cwd)
        for notice in found.notices:
            warn(f"Notice: {notice}")
        if path is not None and not found.targets:
            raise InputError(f"{path}: names no server")
        return list(found.targets)

    def _with_additions(self, target: Target, env: dict[str, str]) -> Target:
        if isinstance(target, StdioTarget):
            return replace(target, env={**target.env, **env})
        if isinstance(target, HttpTarget) and self.headers:
            replaced = {name.lower() for name in self.headers}
            kept = {name: value for name, value in target.headers.items() if name.lower() not in replaced}
            return replace(target, headers=typed.http_target(target.url, kept | self.headers).headers)
        return target


def groups_of(targets: Sequence[Target]) -> dict[str, list[str]] | None:
    """The servers that each client loads together; `None` if no client is known."""
    groups: dict[str, list[str]] = {}
    for target in targets:
        for client in target.source.clients if target.source else ():
            groups.setdefault(client, []).append(target.name)
    return groups or None
