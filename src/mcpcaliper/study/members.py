"""From a member of a draw to the target that is tried for it."""

import functools
from dataclasses import replace
from pathlib import Path

from mcpcaliper.model.errors import InputError
from mcpcaliper.model.study import Member
from mcpcaliper.model.target import HttpTarget, Target, UnmeasuredTarget
from mcpcaliper.registry.plan import plan
from mcpcaliper.registry.rows import read_row
from mcpcaliper.targets.files import unreadable
from mcpcaliper.targets.typed import parse_target, stdio_target, with_unique_names


def target_of(member: Member) -> Target:
    """With no credentials and no repair. A saved list is read now, so that a later run sees it change."""
    try:
        target = _read(member)
    except InputError as error:
        return UnmeasuredTarget(name=member.name, outcome="skipped", evidence=str(error))
    if isinstance(target, HttpTarget):  # a list of addresses is as much a stranger's as a registry row is
        return replace(target, name=member.name, supplied_by_user=False)
    return replace(target, name=member.name)


def _read(member: Member) -> Target:
    entry = member.entry
    if "row" in entry:
        return plan(read_row(entry["row"]), prefer=member.kind if member.kind in ("npm", "pypi", "remote") else None)
    if "command" in entry:
        return stdio_target(entry["command"], {}, cwd=entry.get("cwd"))
    if "server" in entry:
        found = _servers_in(entry["target"], _stamp(entry["target"])).get(entry["server"])
        if not found:
            raise InputError(f"{entry['target']} no longer holds {entry['server']}")
        return found
    targets = parse_target(entry["target"], {})
    named = targets if len(targets) == 1 else [target for target in targets if target.name == member.name]
    if not named:
        raise InputError(f"{entry['target']} no longer holds {member.name}")
    return named[0]


@functools.lru_cache(maxsize=4)
def _servers_in(path: str, _stamp: tuple[int, ...]) -> dict[str, Target]:
    """A saved scan or a lock is read once for all its members, and again when it changes."""
    return {target.name: target for target in with_unique_names(parse_target(path, {}))}


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = Path(path).stat()
    except OSError as error:
        raise unreadable(path, error) from None
    return status.st_ino, status.st_mtime_ns, status.st_size
