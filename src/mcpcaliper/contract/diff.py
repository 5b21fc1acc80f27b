"""Every difference between two snapshots' contracts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from mcpcaliper.checks.values import clip
from mcpcaliper.contract.prompts import prompt_changes
from mcpcaliper.contract.renames import Likeness, likely_renames
from mcpcaliper.contract.tools import tool_changes
from mcpcaliper.contract.wording import as_text, change, hidden_changes, reworded
from mcpcaliper.model.change import Change
from mcpcaliper.model.hashes import canonical_text, canonical_tool
from mcpcaliper.model.jsontext import pointer
from mcpcaliper.model.snapshot import Snapshot, tool_name
from mcpcaliper.model.vocabulary import CHANGE_CLASSES

_Compare = Callable[[dict[str, Any], dict[str, Any]], Iterator[Change]]


def diff_snapshots(server: str, old: Snapshot, new: Snapshot) -> tuple[Change, ...]:
    """Gravest first. The order of tools and of keys affects neither the changes nor their order."""
    changes = [
        replace(found, tool=name, pointer=found.pointer if name is not None else "/tools")
        for name, found in _list_changes("tool", old.tools, new.tools, tool_changes)
    ]
    if old.prompts is not None and new.prompts is not None:
        for name, found in _list_changes("prompt", old.prompts, new.prompts, prompt_changes):
            if name is None:
                changes.append(replace(found, pointer="/prompts"))
            else:
                place = pointer("prompts", name) + (found.pointer or "")
                changes.append(replace(found, pointer=place, message=f"prompt `{clip(name)}`: {found.message}"))
    before, after = old.instructions or None, new.instructions or None
    if before != after:
        changes.append(reworded("instructions", "/instructions", before, after))
        changes += hidden_changes(before, after, "/instructions")
    changes.sort(key=lambda each: (CHANGE_CLASSES.index(each.class_), each.tool or "", each.pointer or ""))
    return tuple(replace(each, server=server) for each in changes)


def _list_changes(
    noun: str, old: Sequence[Any], new: Sequence[Any], compare: _Compare
) -> Iterator[tuple[str | None, Change]]:
    before, after = _by_name(old), _by_name(new)
    gone, come = (
        {name: _likeness(entries[0]) for name, entries in side.items() if name is not None and name not in other}
        for side, other in ((before, after), (after, before))
    )
    renames = likely_renames(gone, come)
    origins = {new_name: old_name for old_name, new_name in renames.items()}
    for name in sorted(before.keys() | after.keys(), key=lambda name: (name is None, name)):
        was, now = _unmatched(before.get(name, []), after.get(name, []))
        paired = 0 if name is None else min(len(was), len(now))
        found: list[Change] = []
        for one, other in zip(was[:paired], now[:paired], strict=True):
            found += (*compare(one, other), *hidden_changes(one, other))
        what = f"{noun} without a name" if name is None else noun
        for _ in was[paired:]:
            message = f"{what} removed"
            if name in renames:
                message += f", likely a rename to `{clip(renames[name])}`"
            elif name is not None and name in after:
                message = f"one of several {noun}s of this name removed"
            found.append(change("breaking", f"{noun}-removed", "", message))
        for entry in now[paired:]:
            if name in origins:
                origin = min(before[origins[name]], key=canonical_text)
                message = f"{what} added, likely a rename of `{clip(origins[name])}`"
                found += (change("additive", f"{noun}-added", "", message), *compare(origin, entry))
            elif name is not None and name in before:
                # Clients differ in which of the two they keep, so the newcomer may replace what was approved.
                message, texts = f"another {noun} of this name added", ("", as_text(entry))
                found.append(change("breaking", f"{noun}-repeated", "", message, certain=False, texts=texts))
            else:
                found.append(change("additive", f"{noun}-added", "", f"{what} added"))
            found += hidden_changes(None, entry)
        yield from ((name, each) for each in found)


def _by_name(entries: Sequence[Any]) -> dict[str | None, list[Any]]:
    named = defaultdict(list)
    for entry in entries:
        named[tool_name(entry)].append(entry)
    return dict(named)


def _unmatched(old: list[Any], new: list[Any]) -> tuple[list[Any], list[Any]]:
    """The entries of each side that the other lacks, in canonical form."""
    if canonical_text(old) == canonical_text(new):
        return [], []
    forms = [[canonical_tool(entry) for entry in side] for side in (old, new)]
    by_text = {canonical_text(form): form for side in forms for form in side}
    before, after = (Counter(map(canonical_text, side)) for side in forms)
    was, now = ([by_text[text] for text in sorted(rest.elements())] for rest in (before - after, after - before))
    return was, now


def _likeness(entry: dict[str, Any]) -> Likeness:
    schema = entry.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return Likeness(entry.get("description"), frozenset(properties if isinstance(properties, dict) else ()))
