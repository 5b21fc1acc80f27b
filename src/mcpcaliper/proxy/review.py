"""What of one server's listing may reach the model. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from mcpcaliper.checks.assess import run_rules
from mcpcaliper.checks.hidden.rules import RULES as HIDDEN_RULES
from mcpcaliper.checks.result import CheckOptions
from mcpcaliper.checks.rules.headers import header_annotation
from mcpcaliper.checks.subject import Subject
from mcpcaliper.contract.diff import diff_snapshots
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.snapshot import Snapshot, is_read_only, tool_name
from mcpcaliper.model.vocabulary import MODERN_REVISION

_PLACE = re.compile(r"/(tools|prompts|resources|resource_templates)/(\d+)|/(instructions)")
_NOTHING_APPROVED = Snapshot(tools=(), prompts=())


@dataclass(frozen=True, kw_only=True)
class Withheld:
    """`reason` is for the model too, so it holds none of the server's text. `detail` is for the user."""

    part: str
    name: str
    reason: str
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class Review:
    """`snapshot` is the listing without what is withheld."""

    snapshot: Snapshot
    withheld: tuple[Withheld, ...]
    read_only: frozenset[str]
    """The tools whose `readOnlyHint` the lock pins."""


def review(snapshot: Snapshot, *, locked: bool, approved: Snapshot | None) -> Review:
    """With `locked`, only what `approved` holds passes, and nothing if the lock lacks the server."""
    found = [*_faults(snapshot), *(_unapproved(snapshot, approved or _NOTHING_APPROVED) if locked else ())]
    withheld = {(entry.part, entry.name): entry for entry in reversed(found)}

    def kept(part: str) -> tuple[Any, ...]:
        # A call goes by name, so of two entries with one name only the first can be meant.
        entries = {key: entry for entry in reversed(getattr(snapshot, part) or ()) if (key := _key(part, entry))}
        return tuple(entry for key, entry in reversed(entries.items()) if (part, key) not in withheld)

    tools = kept("tools")
    return Review(
        snapshot=replace(
            snapshot,
            tools=tools,
            prompts=kept("prompts"),
            resources=kept("resources"),
            resource_templates=kept("resource_templates"),
            instructions=None if ("instructions", "") in withheld else snapshot.instructions,
        ),
        withheld=tuple(reversed(withheld.values())),
        read_only=frozenset(tool["name"] for tool in tools if locked and is_read_only(tool)),
    )


def _key(part: str, entry: Any) -> str:
    field = {"resources": "uri", "resource_templates": "uriTemplate"}.get(part, "name")
    key = entry.get(field) if isinstance(entry, dict) else None
    return key if isinstance(key, str) else ""


def _faults(snapshot: Snapshot) -> Iterator[Withheld]:
    # An HTTP client of 2026-07-28 must drop a tool whose header annotations are invalid.
    sends_headers = snapshot.protocol_version == MODERN_REVISION and snapshot.transport == "streamable-http"
    attempt = Attempt(name="", measured_at="", outcome="listed", evidence="", snapshot=snapshot)
    for finding in run_rules(Subject(attempt, CheckOptions()), (*HIDDEN_RULES, *[header_annotation] * sends_headers)):
        if finding.severity != "error":
            continue
        reason = "it holds hidden text" if finding.category == "hidden" else "its header annotations are invalid"
        detail = f"{finding.rule}: {finding.message}"
        if finding.tool is not None:
            yield Withheld(part="tools", name=finding.tool, reason=reason, detail=detail)
        elif place := _PLACE.match(finding.pointer or ""):
            part = place[1] or place[3]
            name = _key(part, getattr(snapshot, part)[int(place[2])]) if place[1] else ""
            yield Withheld(part=part, name=name, reason=reason, detail=detail)


def _unapproved(snapshot: Snapshot, approved: Snapshot) -> Iterator[Withheld]:
    if snapshot.instructions and snapshot.instructions != approved.instructions:
        yield Withheld(part="instructions", name="", reason="they differ from the lock")
    for part in ("tools", "prompts"):
        pinned: dict[str | None, list[Any]] = {}
        for entry in getattr(approved, part) or ():
            pinned.setdefault(tool_name(entry), []).append(entry)
        for entry in getattr(snapshot, part) or ():
            name = _key(part, entry)
            if name not in pinned:
                yield Withheld(part=part, name=name, reason="it is not in the lock")
            elif all(changes := [_first_change(part, old, entry) for old in pinned[name]]):
                yield Withheld(part=part, name=name, reason="it differs from the lock", detail=changes[0])


def _first_change(part: str, old: Any, new: Any) -> str:
    """By the same measure as `check`, so that the two never disagree."""
    before, after = (
        Snapshot(tools=(entry,)) if part == "tools" else Snapshot(tools=(), prompts=(entry,)) for entry in (old, new)
    )
    return next((f"{change.class_}: {change.message}" for change in diff_snapshots("", before, after)), "")
