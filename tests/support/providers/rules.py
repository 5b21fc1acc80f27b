"""The refusals that each provider is known for, in its own words. Each function yields `ApiError`s."""

import re

import jsonschema_rs

from tests.support.providers.base import ApiError

_DRAFT = "https://json-schema.org/draft/2020-12/schema"
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SINGLES = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_GEMINI_NAME = (
    "Invalid function name. Must start with a letter or an underscore. Must be alphameric (a-z, A-Z, 0-9), "
    "underscores (_), dots (.), colons (:), or dashes (-), with a maximum length of 128."
)


def _places(schema, path=()):
    """Each value that stands where a schema belongs, with its path."""
    yield path, schema
    for key, value in schema.items() if isinstance(schema, dict) else ():
        if key in _SINGLES:
            yield from _places(value, (*path, key))
        elif key in _MAPS and isinstance(value, dict):
            for name, child in value.items():
                yield from _places(child, (*path, key, name))
        elif key in _LISTS and isinstance(value, list):
            for index, child in enumerate(value):
                yield from _places(child, (*path, key, str(index)))


def anthropic(tools):
    for index, tool in enumerate(tools):
        for fault in _anthropic_tool(tool) if isinstance(tool, dict) else [": Input should be a valid dictionary"]:
            yield ApiError(400, f"tools.{index}.custom{fault}")
    if len({tool["name"] for tool in tools}) < len(tools):
        yield ApiError(400, "tools: Tool names must be unique.")


def _anthropic_tool(tool):
    name, schema = tool.get("name"), tool.get("inputSchema")
    if not isinstance(name, str):
        yield ".name: Input should be a valid string" if "name" in tool else ".name: Field required"
    elif len(name) > 128:
        yield ".name: String should have at most 128 characters"
    elif not re.fullmatch(r"[a-zA-Z0-9_-]+", name):
        yield ".name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'"
    if not isinstance(schema, dict):
        yield ".input_schema: " + ("Input should be a valid dictionary" if "inputSchema" in tool else "Field required")
        return
    if schema.get("type") != "object":
        yield ".input_schema.type: " + ("Input should be 'object'" if "type" in schema else "Field required")
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        yield ".input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
    keys = schema.get("properties")
    if isinstance(keys, dict) and not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in keys):
        yield ".input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"
    if not jsonschema_rs.meta.is_valid({**schema, "$schema": _DRAFT}):
        yield ".input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12"


def openai(tools):
    if len(tools) > 128:
        yield ApiError(
            400,
            "Invalid 'tools': array too long. Expected an array with maximum length 128, "
            f"but got an array with length {len(tools)} instead.",
            param="tools",
            code="array_above_max_length",
        )
    for index, tool in enumerate(tools):
        param = f"tools[{index}].function.name"
        name = tool.get("name") if isinstance(tool, dict) else None
        if not isinstance(name, str):
            message = f"Missing required parameter: '{param}'."
            yield ApiError(400, message, param=param, code="missing_required_parameter")
            continue
        if len(name) > 64:
            expected = f"Expected a string with maximum length 64, but got a string with length {len(name)} instead."
            message = f"Invalid '{param}': string too long. {expected}"
            yield ApiError(400, message, param=param, code="string_above_max_length")
        if not re.fullmatch(r"[a-zA-Z0-9_-]+", name):
            expected = "Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'."
            message = f"Invalid '{param}': string does not match pattern. {expected}"
            yield ApiError(400, message, param=param, code="invalid_value")
        for fault in _openai_schema(tool["inputSchema"]) if "inputSchema" in tool else ():
            param = f"tools[{index}].function.parameters"
            message = f"Invalid schema for function '{name}': {fault}"
            yield ApiError(400, message, param=param, code="invalid_function_parameters")


def _openai_schema(root):
    kind = root.get("type") if isinstance(root, dict) else None
    if kind != "object":
        yield f"""schema must be a JSON Schema of 'type: "object"', got 'type: "{kind}"'."""
    elif root.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"}:
        keywords = "'oneOf'/'anyOf'/'allOf'/'enum'/'const'/'not'"
        yield f"schema must have type 'object' and not have {keywords} at the top level."
    for _, schema in _places(root):
        if not isinstance(schema, dict | bool):
            yield f"{schema!r} is not of type 'object', 'boolean'"
        elif isinstance(schema, dict) and re.search(r"(?<!\\)(\\\\)*\\[pP]\{", str(schema.get("pattern"))):
            yield f"{schema['pattern']!r} is not a 'regex'."


def gemini(tools):
    if len(tools) > 512:
        yield ApiError(400, "At most 512 function declarations can be specified.")
    seen = set()
    for index, tool in enumerate(tools):
        place = f"* GenerateContentRequest.tools[0].function_declarations[{index}]"
        name = tool.get("name") if isinstance(tool, dict) else None
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}", name):
            yield ApiError(400, f"{place}.name: {_GEMINI_NAME}")
            continue
        if name in seen:
            yield ApiError(400, f"Duplicate function declaration found: {name}")
        seen.add(name)
        for fault in _gemini_schema(tool.get("inputSchema")):
            yield ApiError(400, fault)


def _gemini_schema(root):
    for path, schema in _places(root):
        if not isinstance(schema, dict):
            continue
        place = ".".join(path) or "top-level"
        if isinstance(schema.get("items"), list):
            yield f"schema at {'.'.join((*path, 'items'))} must be a boolean or an object"
        for key in _required(schema):
            if isinstance(schema.get("properties"), dict) and key not in schema["properties"]:
                yield f"schema at {place} requires unspecified property '{key}'"
        if isinstance(schema.get("$ref"), str) and _resolve(root, schema["$ref"]) is None:
            yield f"reference to undefined schema at {place}"
        elif "$ref" in schema and _loops(root, schema, ()):
            yield (
                "ref loops are only supported if they include optional or nullable property values, or a "
                f"potentially-zero-length array items, but a ref loop of required fields was found at {place}"
            )


def _required(schema):
    keys = schema.get("required")
    return [key for key in keys if isinstance(key, str)] if isinstance(keys, list) else []


def _resolve(root, reference):
    first, *steps = reference.split("/")
    try:
        for step in steps:
            root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return root if first == "#" else None


def _loops(root, schema, followed):
    """Whether a `$ref` comes round again with nothing optional on the way."""
    if not isinstance(schema, dict):
        return False
    if isinstance(reference := schema.get("$ref"), str):
        return reference in followed or _loops(root, _resolve(root, reference), (*followed, reference))
    properties = schema.get("properties") if isinstance(schema.get("properties"), dict) else {}
    needed = [properties.get(key) for key in _required(schema)] + [schema.get("additionalProperties")]
    if schema.get("minItems"):
        needed.append(schema.get("items"))
    return any(_loops(root, child, followed) for child in needed)
