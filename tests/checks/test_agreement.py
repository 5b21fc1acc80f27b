import json
from itertools import product

import pytest

from mcpcaliper.checks.providers.agreement import attribute, call_outcome, disagreement
from mcpcaliper.model.answer import VERDICTS, ToolCall

BARE = "Request contains an invalid argument."
NOT_2020 = "tools.3.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12 (see the docs)"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def test_only_two_certain_verdicts_disagree():
    pairs = product(("accepted", "may-refuse", "refused"), VERDICTS)
    assert {pair: kind for pair in pairs if (kind := disagreement(*pair))} == {
        ("accepted", "refused"): "unpredicted-refusal",
        ("refused", "accepted"): "false-alarm",
    }


@pytest.mark.parametrize(
    ("provider", "message", "rule"),
    [
        ("anthropic", "tools.0.custom.input_schema.type: Field required", "root-type"),
        ("anthropic", "tools.9.custom.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'", "name-characters"),
        ("anthropic", "tools.9.name: String should have at most 64 characters", "name-length"),
        ("anthropic", NOT_2020, "invalid-schema"),
        ("anthropic", "tools.0.custom.input_schema: format is not supported", None),
        ("openai", "Invalid schema for function 'a': '\\\\p{L}' is not a 'regex'.", "pattern-syntax"),
        ("openai", "schema must have type 'object' and not have 'oneOf'/'not' at the top level.", "root-combinator"),
        ("openai", "Invalid schema for function 'a': something new", None),
        ("openai", "tools: Tool names must be unique.", None),
        ("gemini", "schema at top-level requires unspecified property 'x'", "provider-required-undeclared"),
        ("gemini", BARE, None),
        ("gemini", "", None),
    ],
)
def test_a_message_names_its_rule(provider, message, rule):
    assert attribute(provider, message, {}) == (((rule,), "message") if rule else ((), None))


def test_the_message_comes_first_and_the_prediction_only_where_it_is_bare():
    broken = {"tuple-items": "may-refuse", "duplicate-name": "refused"}
    assert attribute("anthropic", NOT_2020, broken) == (("tuple-items",), "message")
    assert attribute("gemini", BARE, broken) == (("duplicate-name",), "prediction")
    assert attribute("gemini", BARE, {"tuple-items": "may-refuse"}) == (("tuple-items",), "prediction")
    assert attribute("gemini", BARE, {}) == attribute("gemini", "A new reason.", broken) == ((), None)


@pytest.mark.parametrize(
    ("schema", "name", "arguments", "outcome"),
    [
        (CITY, "a", {"city": "Seoul"}, "valid"),
        (CITY, "a", {"city": 1}, "invalid-arguments"),
        ({}, "a", '{"city": "Se', "invalid-arguments"),
        (CITY, "b", {"city": "Seoul"}, "unlisted-tool"),
        ({"properties": {"x": {"items": [{"type": "string"}]}}}, "a", {"x": [1]}, "invalid-arguments"),
        ({"type": "float"}, "a", {}, "not-checked"),
        ({"title": "\ud800"}, "a", {}, "valid"),
        ({"title": "\ud800", "required": ["x"]}, "a", {}, "invalid-arguments"),
        (None, "a", {}, "not-checked"),
    ],
)
def test_a_call_is_checked_against_its_tool(schema, name, arguments, outcome):
    tools, call = [7, {"name": "a", "inputSchema": schema}], ToolCall(name=name, arguments=arguments)
    assert call_outcome(tools, [call]) == outcome


def test_a_reference_is_not_fetched(tmp_path):
    (target := tmp_path / "city.json").write_text(json.dumps(CITY))
    tools = [{"name": "a", "inputSchema": {"$ref": target.as_uri()}}]
    assert call_outcome(tools, [ToolCall(name="a", arguments={})]) == "not-checked"
