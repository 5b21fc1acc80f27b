"""The options for packages and the sandbox."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

from mcpcaliper.cli.groups import FOLDER
from mcpcaliper.model.confinement import Grants, Limits
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.limits import MIB
from mcpcaliper.model.target import PackageTarget, RegistryTarget, StdioTarget, Target
from mcpcaliper.registry import DEFAULT_REGISTRY


def _limit(flag: str, metavar: str, default: int, what: str) -> Any:
    text = f"{what}  [default: {default}]"
    return click.option(flag, type=click.IntRange(1, 2**30), default=default, metavar=metavar, help=text)


LIMIT_OPTIONS = (
    click.option("--no-sandbox", is_flag=True, help="Install and run packages with all your rights."),
    click.option(
        "--install-timeout",
        type=float,
        default=Limits.install_seconds,
        metavar="SECONDS",
        help=f"Limit for installing one package.  [default: {Limits.install_seconds:g}]",
    ),
    _limit("--max-memory", "MIB", Limits.memory_bytes // MIB, "Memory of all the processes in a sandbox."),
    _limit("--max-processes", "N", Limits.processes, "Processes and threads in a sandbox."),
    _limit("--max-disk", "MIB", Limits.disk_bytes // MIB, "Disk space of a package."),
)
REGISTRY_OPTION = click.option(
    "--registry", default=DEFAULT_REGISTRY, metavar="URL", help="Use this MCP registry instead of the official one."
)
SANDBOX_OPTIONS = (
    click.option("--arg", "arguments", multiple=True, metavar="WORD", help="An argument for a package's server."),
    click.option("--bin", "executable", metavar="NAME", help="Which of a package's programs to start."),
    click.option("--sandbox", is_flag=True, help="Confine typed and configured commands too."),
    click.option(
        "--mount", "mounts", multiple=True, type=FOLDER, metavar="PATH[:rw]", help="Lend the sandbox a folder."
    ),
    click.option("--network", is_flag=True, help="Let the sandbox use this machine's network."),
    click.option(
        "--placeholder-credentials", is_flag=True, help="Fill the variables that a server asks for with dummies."
    ),
    *LIMIT_OPTIONS,
    REGISTRY_OPTION,
)


@dataclass(frozen=True, kw_only=True)
class Sandboxing:
    """The values of `SANDBOX_OPTIONS`."""

    limits: Limits
    unconfined: bool
    commands_too: bool
    grants: Grants
    arguments: Sequence[str]
    executable: str | None

    def apply(self, targets: Sequence[Target], env: Mapping[str, str], headers: Mapping[str, str]) -> list[Target]:
        """The targets with what these options give them."""
        packages = any(isinstance(target, PackageTarget | RegistryTarget) for target in targets)
        lends = self.grants != Grants()
        if not (packages or lends or self.commands_too or self.arguments):
            return list(targets)
        from mcpcaliper.targets.packages import equip, joined

        given: list[Target] = []
        for target in targets:
            if isinstance(target, PackageTarget | RegistryTarget):
                target = equip(
                    _named_by_its_file(target),
                    env=env,
                    headers=headers,
                    arguments=self.arguments,
                    executable=self.executable,
                    grants=self.grants,
                )
            # Whoever lends a command a folder believes that it gets nothing else, so that confines it too.
            elif isinstance(target, StdioTarget) and (self.commands_too or lends or target.grants):
                target = replace(target, grants=joined(target.grants, self.grants))
            given.append(target)
        return given


def take_limits(values: dict[str, Any]) -> tuple[Limits, bool]:
    """Pop the values of `LIMIT_OPTIONS`: the limits, and whether to go without a sandbox."""
    seconds = values.pop("install_timeout")
    if not (math.isfinite(seconds) and seconds > 0):
        raise InputError(f"--install-timeout: {seconds} is not a positive number of seconds")
    limits = Limits(
        memory_bytes=values.pop("max_memory") * MIB,
        processes=values.pop("max_processes"),
        disk_bytes=values.pop("max_disk") * MIB,
        install_seconds=seconds,
    )
    return limits, values.pop("no_sandbox")


def take_registry(values: dict[str, Any]) -> str:
    url: str = values.pop("registry")
    if not url.lower().startswith(("http://", "https://")):
        raise InputError("--registry takes an http(s) URL")
    return url


def take_sandboxing(values: dict[str, Any]) -> Sandboxing:
    limits, unconfined = take_limits(values)
    mounts, confine = values.pop("mounts"), values.pop("sandbox")
    grants = Grants(network=values.pop("network"), placeholders=values.pop("placeholder_credentials"))
    if unconfined and (confine or grants.placeholders):
        raise InputError(f"--no-sandbox cannot go with {'--sandbox' if confine else '--placeholder-credentials'}")
    if mounts:
        from mcpcaliper.targets.packages import parse_mount

        grants = replace(grants, mounts=tuple(map(parse_mount, mounts)))
    return Sandboxing(
        limits=limits,
        unconfined=unconfined,
        commands_too=confine,
        grants=grants,
        arguments=values.pop("arguments"),
        executable=values.pop("executable"),
    )


def _named_by_its_file(target: PackageTarget | RegistryTarget) -> PackageTarget | RegistryTarget:
    """Reading a `server.json` now also makes a bad one an input error, before anything is started."""
    if isinstance(target, PackageTarget):
        return target
    from mcpcaliper.registry.lookup import is_file, read_server_file

    if not is_file(target.reference):
        return target
    declared = read_server_file(target.reference).name
    return replace(target, name=declared) if declared and target.name == target.reference else target
