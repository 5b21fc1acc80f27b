"""Comparing facts about the product with the record of them. A fact is one line: `SUBJECT: what holds`."""

import os
from pathlib import Path

import pytest

RECORD = Path(__file__).with_name("record")
COMMAND = "RECORD_PROMISES=1 scripts/test tests/promises"
REQUIRED = " is required"
"""Ends a fact that binds the caller and not us: it may lapse, but no old subject may gain one."""
TYPES = ("array", "boolean", "number", "object", "string")
PRESENT = "present"
"""Stands for a type where only a field's name is promised."""


def read(name, folder=RECORD):
    path = folder / f"{name}.txt"
    return set(path.read_text(encoding="utf-8").splitlines()) if path.exists() else set()


def compare(recorded, seen):
    """The broken promises, each with its sign as in a diff, and the harmless additions."""
    subjects = {fact.partition(": ")[0] for fact in recorded}
    typed = {field for field, kind in map(_field, recorded) if kind in TYPES}
    present = {field for field, _ in map(_field, seen)}

    def may_lapse(fact):
        field, kind = _field(fact)
        return fact.endswith(REQUIRED) or (kind == PRESENT and field in present)

    def binds_old_callers(fact):
        field, kind = _field(fact)
        demands = fact.endswith(REQUIRED) and fact.partition(": ")[0] in subjects
        return demands or (kind in TYPES and field in typed)

    imposed = set(filter(binds_old_callers, seen - recorded))
    broken = [f"- {fact}" for fact in recorded - seen if not may_lapse(fact)] + [f"+ {fact}" for fact in imposed]
    return sorted(broken, key=lambda line: line[2:]), sorted(seen - recorded - imposed)


def hold(name, seen, folder=RECORD):
    """Fail unless the record holds exactly these facts. When recording, additions are written, and nothing else."""
    recorded = read(name, folder)
    broken, added = compare(recorded, set(seen))
    if broken:
        advice = "Keep the old behaviour, and put the new one beside it. See docs/stability.md."
        _fail(f"This breaks a promise in record/{name}.txt (- no longer holds, + binds old callers):", broken, advice)
    if added and os.environ.get("RECORD_PROMISES") == "1":
        text = "".join(f"{fact}\n" for fact in sorted(recorded.union(added)))
        (folder / f"{name}.txt").write_text(text, encoding="utf-8", newline="")
    elif added:
        advice = f"If it is meant to stay in every later release, record it with: {COMMAND}"
        _fail(f"This is public, and not yet in record/{name}.txt:", added, advice)


def _field(fact):
    field, _, kind = fact.rpartition(" is ")
    return field, kind


def _fail(heading, lines, advice):
    pytest.fail("\n".join([heading, *(f"  {line}" for line in lines), advice]), pytrace=False)
