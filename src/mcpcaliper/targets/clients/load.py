"""Targets from a config file that the user named, or from every config on this machine."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mcpcaliper.model.errors import InputError
from mcpcaliper.model.target import BadInputTarget, Source, StdioTarget, Target
from mcpcaliper.targets.clients.config_file import ConfigFile, identify, project_folders
from mcpcaliper.targets.clients.document import ROOTS, read_document
from mcpcaliper.targets.clients.entry import Entry, to_target
from mcpcaliper.targets.clients.scopes import resolve
from mcpcaliper.targets.clients.table import CLAUDE_CODE, CLIENTS, Client, user_paths
from mcpcaliper.targets.files import BlankFileError
from mcpcaliper.targets.typed import with_unique_names


@dataclass(frozen=True, kw_only=True)
class Configured:
    targets: tuple[Target, ...]
    notices: tuple[str, ...]
    """What the user should know and no target says. They hold names from the files, but no values."""
    files: tuple[str, ...]
    """The files that have servers or could not be read."""
    looked_in: tuple[str, ...]


def read_config(path: str, *, environ: Mapping[str, str], cwd: Path) -> Configured:
    """The servers of one file. Raises `InputError` if it cannot be read or has no server map."""
    config = identify(path, read_document(path if cwd == Path.cwd() else str(cwd / path)), environ, cwd)
    entries, notices = resolve([config], cwd)
    if config.client is CLAUDE_CODE:
        here = config.project_key(cwd)
        others = [entry for key in config.projects() if key != here for entry in _of_other_project(config, key, cwd)]
        if others and here is None:
            entries += others
            notices.append(f"{path}: the servers of single projects are included, but not in Claude Code's total")
        elif others:
            notices.append(f"{path}: left out, as they belong to other projects: {', '.join(e.name for e in others)}")
    if not entries:
        if not config.roots() and not config.projects():
            keys = ", ".join(".".join(root) for root in ROOTS)
            raise InputError(f"{path}: is not an MCP client's config: it has no map of servers under any of {keys}")
        notices.append(f"{path}: lists no servers")
    targets = with_unique_names(_targets(entries, notices, environ, cwd))
    return Configured(targets=tuple(targets), notices=tuple(notices), files=(path,), looked_in=(path,))


def discover(*, environ: Mapping[str, str], cwd: Path) -> Configured:
    """The servers that the clients of this user would load in `cwd`. A bad file becomes a `BadInputTarget`."""
    found: list[tuple[Client, Target]] = []
    notices: list[str] = []
    files: list[str] = []
    looked_in: list[str] = []
    for client in CLIENTS:
        configs = []
        for path, project in _places(client, environ, cwd).items():
            looked_in.append(path)
            try:
                config = _read_found(path, client, project)
            except InputError as error:
                source = Source(path=path, clients=(client.label,))
                found.append((client, BadInputTarget(name=f"{client.id}-config", evidence=str(error), source=source)))
                files.append(path)
            else:
                configs += [config] if config else []
        entries, remarks = resolve(configs, cwd)
        if entries:
            notices += remarks
            files += [c.path for c in configs if c.entries() or any(entry.path == c.path for entry in entries)]
            found += [(client, target) for target in _targets(entries, notices, environ, cwd)]
    targets = _named_apart(_without_repeats(found, cwd))
    return Configured(targets=tuple(targets), notices=tuple(notices), files=tuple(files), looked_in=tuple(looked_in))


def _of_other_project(config: ConfigFile, key: str, cwd: Path) -> list[Entry]:
    disabled = config.document.at("projects", key, "disabledMcpServers")
    reasons = dict.fromkeys(map(str, disabled if isinstance(disabled, list) else ()), "disabled for its project")
    folder = Path(key) if os.path.isdir(key) else cwd  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
    return [
        replace(entry, loaded=False, project=folder, switched_off=reasons.get(entry.name))
        for entry in config.local_entries(key)
    ]


def _targets(entries: Iterable[Entry], notices: list[str], environ: Mapping[str, str], cwd: Path) -> list[Target]:
    targets = []
    for entry in entries:
        target, remarks = to_target(entry, environ, cwd)
        targets.append(target)
        notices += remarks
    return targets


def _places(client: Client, environ: Mapping[str, str], cwd: Path) -> dict[str, Path | None]:
    """Each path to try, lowest precedence first, with its project's folder."""
    places: dict[str, Path | None] = {str(path): None for path in user_paths(client, environ)}
    # In the home folder, a project's path is that of the user's own file.
    taken = set(map(os.path.realpath, places))
    for folder in reversed(project_folders(cwd)):
        paths = (str(folder / name) for name in client.project_files)
        places |= {path: folder for path in paths if os.path.realpath(path) not in taken}
    return places


def _read_found(path: str, client: Client, project: Path | None) -> ConfigFile | None:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises where a folder may not be entered)
        return None
    if not Path(path).is_file():  # opening a named pipe would wait for ever
        raise InputError(f"{path}: is not a regular file")
    try:
        config = ConfigFile(path, read_document(path), client, project)
    except BlankFileError:
        return None
    config.roots()  # raises for a server map of the wrong shape
    return config


def _without_repeats(found: list[tuple[Client, Target]], cwd: Path) -> list[tuple[Client, Target]]:
    """One target for a server that several clients have in the same form."""

    def essence(target: Target) -> Target:
        if isinstance(target, StdioTarget):
            target = replace(target, cwd=target.cwd or str(cwd))
        return replace(target, source=None)

    kept: dict[str, list[tuple[Client, Target]]] = {}
    for client, target in found:
        namesakes = kept.setdefault(target.name, [])
        for index, (first, twin) in enumerate(namesakes):
            if twin.source and target.source and essence(twin) == essence(target):
                clients = tuple(dict.fromkeys(twin.source.clients + target.source.clients))
                source = replace(
                    twin.source, clients=clients, variables={**target.source.variables, **twin.source.variables}
                )
                namesakes[index] = first, replace(twin, source=source)
                break
        else:
            namesakes.append((client, target))
    return [pair for namesakes in kept.values() for pair in namesakes]


def _named_apart(found: list[tuple[Client, Target]]) -> list[Target]:
    uses = Counter(target.name for _, target in found)
    return with_unique_names(
        [
            replace(target, name=f"{target.name}@{client.id}") if uses[target.name] > 1 else target
            for client, target in found
        ]
    )
