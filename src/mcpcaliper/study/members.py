"""From a member of a draw to the target that is tried for it."""

from dataclasses import replace

from mcpcaliper.model.errors import InputError
from mcpcaliper.model.study import Member
from mcpcaliper.model.target import HttpTarget, Target, UnmeasuredTarget
from mcpcaliper.registry.plan import plan
from mcpcaliper.registry.rows import read_row
from mcpcaliper.targets.typed import parse_target, stdio_target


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
    found = parse_target(entry["target"], {})
    named = found if len(found) == 1 else [target for target in found if target.name == member.name]
    if not named:
        raise InputError(f"{entry['target']} no longer holds {member.name}")
    return named[0]
