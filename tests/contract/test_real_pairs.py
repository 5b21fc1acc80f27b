"""Changes that real servers made."""

import json

import pytest

from tests.contract.comparing import diff_tools

pytestmark = pytest.mark.reference


def pairs(folder, name):
    rows = map(json.loads, (folder / "drift" / name).read_bytes().splitlines())
    return [(row["before"], row["after"]) for row in rows]


def test_key_order_is_no_change(reference_data):
    assert [diff_tools(*pair) for pair in pairs(reference_data, "key-order-only.jsonl")] == [()] * 137


def undescribed(value):
    if isinstance(value, dict):
        return {k: undescribed(v) for k, v in value.items() if not (k == "description" and isinstance(v, str))}
    return [undescribed(member) for member in value] if isinstance(value, list) else value


def test_parameters_and_descriptions_get_their_class(reference_data):
    seen = set()
    for before, after in pairs(reference_data, "pairs.jsonl"):
        changes = diff_tools(before, after)
        old, new = (tool.get("inputSchema") or {} for tool in (before, after))
        was, now = old.get("properties", {}), new.get("properties", {})
        demanded = set(new.get("required") or ()) - set(old.get("required") or ())
        expected = [(name, "breaking", ("parameter-removed", "parameter-renamed")) for name in was.keys() - now.keys()]
        expected += [(name, "breaking", ("parameter-required",)) for name in demanded]
        expected += [(name, "additive", ("parameter-added",)) for name in now.keys() - was.keys() - demanded]
        for name in was.keys() & now.keys():
            if "enum" in was[name] and set(was[name]["enum"]) < set(now[name].get("enum", ())):
                expected.append((name, "additive", ("enum-widened",)))
        for name, class_, kinds in expected:
            seen.add(kinds[0])
            found = {each.class_ for each in changes if each.kind in kinds and each.message.startswith(f"`{name}`")}
            assert found == {class_}, (name, changes)
        if undescribed(before) == undescribed(after):
            seen.add("wording")
            assert {each.class_ for each in changes} == {"wording"}
    assert len(seen) == 5
