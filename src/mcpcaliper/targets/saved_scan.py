"""Reads the JSON of an earlier `scan` back. Only observations are read: findings and tokens are judged afresh."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, get_args

from mcpcaliper.model.attempt import Attempt, States
from mcpcaliper.model.confinement import LaunchRecord
from mcpcaliper.model.deviation import DEVIATION_KINDS, Deviation
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.jsontext import compact
from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.model.target import DisabledTarget, SavedTarget, Target, UnmeasuredTarget
from mcpcaliper.model.version import VERSION
from mcpcaliper.model.vocabulary import OUTCOMES, Liveness, State, Transport
from mcpcaliper.targets.saved_shapes import check_count, json_type

_NEWEST_FORMAT = 1


def is_scan(value: Any) -> bool:
    """Whether this is one of our documents. A later format may no longer have `servers`."""
    if not isinstance(value, dict) or "format" not in value or "tools" in value:
        return False
    return isinstance(value.get("servers"), list) or (type(value["format"]) is int and value["format"] > _NEWEST_FORMAT)


def targets(document: Any, origin: str, slips: tuple[Deviation, ...]) -> list[Target]:
    """A target for each server. `slips` are the file's own; only a hand's edit leaves any in a scan."""
    if not is_scan(document):
        raise InputError("mixes a saved scan with other JSON")
    version = document["format"]
    if type(version) is not int or version < 1:
        raise InputError(f"`format` is {compact(version)[:40]}, not a format number")
    if version > _NEWEST_FORMAT:
        raise InputError(
            f"is in format {version}, and mcpcaliper {VERSION} reads up to format {_NEWEST_FORMAT}. Upgrade mcpcaliper"
        )
    if not document["servers"]:
        raise InputError("is a saved scan of no servers")
    entries = (_Entry(server, f"/servers/{index}") for index, server in enumerate(document["servers"]))
    return [_target(entry, origin, slips) for entry in entries]


class _Entry:
    """An object of the document. A member of the wrong type is an error that says where it is."""

    def __init__(self, value: Any, pointer: str) -> None:
        if not isinstance(value, dict):
            raise InputError(f"{pointer} is {json_type(value)}, not an object")
        self.members: dict[str, Any] = value
        self.pointer = pointer

    def get(self, key: str, kind: type, *, required: bool = False) -> Any:
        value = self.members.get(key)
        if type(value) is kind or (value is None and not required):
            return value
        found = json_type(value) if key in self.members else "missing"
        raise InputError(f"{self.pointer}/{key} is {found}; a saved scan has {json_type(kind())} there")

    def word(self, key: str, words: Sequence[str], default: str | None = None) -> Any:
        value = self.get(key, str, required=default is None) or default
        if value not in words:
            raise InputError(f"{self.pointer}/{key} is {compact(value)[:40]}, which mcpcaliper {VERSION} does not know")
        return value

    def items(self, key: str) -> tuple[Any, ...] | None:
        if (value := self.get(key, list)) is None:
            return None
        check_count(len(value), key)
        return tuple(value)


def _target(entry: _Entry, origin: str, slips: tuple[Deviation, ...]) -> Target:
    attempt = _attempt(entry)
    measured_at = attempt.measured_at or None
    if attempt.snapshot is None:
        return (DisabledTarget if attempt.disabled else UnmeasuredTarget)(
            name=attempt.name,
            outcome=attempt.outcome,
            evidence=attempt.evidence,
            advice=attempt.advice,
            measured_at=measured_at,
            recorded=attempt if measured_at else None,
        )
    known = {deviation.kind for deviation in attempt.deviations}
    deviations = (*attempt.deviations, *(slip for slip in slips if slip.kind not in known))
    return SavedTarget(
        name=attempt.name,
        snapshot=attempt.snapshot,
        path=origin,
        measured_at=measured_at,
        deviations=deviations,
        recorded=replace(attempt, deviations=deviations) if measured_at else None,
    )


def _attempt(entry: _Entry) -> Attempt:
    outcome = entry.word("outcome", OUTCOMES)
    states = _Entry(entry.get("states", dict) or {}, f"{entry.pointer}/states")
    timings = entry.get("timings", dict) or {}
    return Attempt(
        name=entry.get("name", str, required=True),
        measured_at=entry.get("measured_at", str) or "",
        outcome=outcome,
        evidence=entry.get("evidence", str) or "",
        advice=entry.get("advice", str),
        liveness=entry.word("liveness", get_args(Liveness), "unverified"),
        states=States(**{field.name: states.word(field.name, get_args(State), "unknown") for field in fields(States)}),
        disabled=outcome == "skipped" and bool(entry.get("disabled", bool)),
        address=entry.get("address", str),
        snapshot=_snapshot(entry) if outcome == "listed" else None,
        deviations=_deviations(entry),
        launch=_launch(entry),
        output_tail=tuple(line for line in entry.items("output_tail") or () if isinstance(line, str)),
        timings={phase: span for phase, span in timings.items() if type(span) in (int, float) and 0 <= span < 1e9},
    )


def _launch(server: _Entry) -> LaunchRecord | None:
    if not (members := server.get("launch", dict)):
        return None
    entry = _Entry(members, f"{server.pointer}/launch")
    return LaunchRecord(
        command=tuple(map(str, entry.items("command") or ())),
        sandbox=entry.get("sandbox", dict) or {},
        package=entry.get("package", str),
        version=entry.get("version", str),
        dependencies_sha256=entry.get("dependencies_sha256", str),
        placeholders=tuple(map(str, entry.items("placeholders") or ())),
    )


def _snapshot(entry: _Entry) -> Snapshot:
    entry.get("tools", list, required=True)
    return Snapshot(
        tools=entry.items("tools") or (),
        prompts=entry.items("prompts"),
        resources=entry.items("resources"),
        resource_templates=entry.items("resource_templates"),
        instructions=entry.get("instructions", str),
        transport=entry.word("transport", get_args(Transport), "file"),
        protocol_version=entry.get("protocol_version", str),
        server_info=entry.get("server_info", dict) or {},
        capabilities=entry.get("capabilities", dict) or {},
        client_capabilities=entry.get("client_capabilities", dict) or {},
    )


def _deviations(entry: _Entry) -> tuple[Deviation, ...]:
    seen = (_Entry(item, f"{entry.pointer}/deviations/{n}") for n, item in enumerate(entry.items("deviations") or ()))
    return tuple(
        Deviation(item.members["kind"], item.get("sample", str) or "", item.get("count", int) or 1)
        for item in seen
        if item.members.get("kind") in DEVIATION_KINDS  # later versions add kinds within the same format
    )
