"""Two versions of one tool, field by field."""

from collections.abc import Iterator
from typing import Any

from mcpcaliper.checks.values import quote
from mcpcaliper.contract.schemas import schema_changes
from mcpcaliper.contract.wording import as_text, change, field_changes, reworded, value_key
from mcpcaliper.model.change import Change

_DEFAULTS = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}
"""Each default is also the riskier of the two values."""
_ONLY_IF_WRITING = ("destructiveHint", "idempotentHint")


def tool_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    yield from field_changes(old, new, ("name", "inputSchema", "outputSchema", "annotations", "execution"))
    for field in ("inputSchema", "outputSchema"):
        yield from schema_changes(field, old.get(field), new.get(field))
    for field, compare in (("annotations", _annotation_changes), ("execution", _execution_changes)):
        sides = old.get(field), new.get(field)
        before, after = (side if isinstance(side, dict) else {} for side in sides)
        yield from compare(before, after)
        malformed = [None if isinstance(side, dict) else side for side in sides]
        if value_key(malformed[0]) != value_key(malformed[1]):
            yield reworded(field, f"/{field}", malformed[0], malformed[1])


def _annotation_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    yield from field_changes(old, new, _DEFAULTS, "/annotations")
    for hint, default in _DEFAULTS.items():
        before, after, place = old.get(hint), new.get(hint), f"/annotations/{hint}"
        if value_key(before) == value_key(after):
            continue
        shown = [f"unset ({quote(default)})" if value is None else quote(value) for value in (before, after)]
        message = f"{hint} changed from {shown[0]} to {shown[1]}"
        moot = hint in _ONLY_IF_WRITING and new.get("readOnlyHint") is True
        if before is (not default) and after is not before and not moot:
            yield change("risk", "annotation-riskier", place, message)
        elif isinstance(after, bool | None):
            yield change("additive", "annotation-changed", place, message)
        else:
            yield reworded(hint, place, before, after)


def _execution_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    yield from field_changes(old, new, ("taskSupport",), "/execution")
    before, after = old.get("taskSupport"), new.get("taskSupport")
    if value_key(before) != value_key(after):
        was, now = as_text(before) or "forbidden", as_text(after) or "forbidden"
        message = f"taskSupport changed from {quote(was)} to {quote(now)}"
        if was == now:
            message = f"taskSupport is {'no longer' if after is None else 'now'} stated, and stays {quote(now)}"
        class_: Any = "additive" if now in (was, "optional") else "breaking"
        yield change(class_, "execution-changed", "/execution/taskSupport", message)
