"""Random schemas, mutations and instances. They share no code with the comparison that they try."""

import copy

NAMES = ["a", "b", "c", "kind"]
SCALARS = [None, True, False, 0, 1, 2, 3, 5, 10, -1, 0.5, 2.5, "", "a", "b", "ab", "abc", "x1", "12", "abcdefg"]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
SINGLES = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
LISTS = ("anyOf", "allOf", "oneOf", "prefixItems")
NOT_MONOTONE = {"not", "if", "oneOf", "$defs", "definitions"}
BOUNDS = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
}


def random_schema(rng, depth, refs=True):
    def below(refs=refs):
        return random_schema(rng, depth - 1, refs)

    pick = rng.randrange(15 if depth > 0 else 5)
    if pick == 0:
        return {"enum": rng.sample(SCALARS[3:], 3)}
    if pick == 1:
        return {"type": "string", **rng.choice([{}, {"maxLength": 3}, {"minLength": 1}, {"pattern": "^[a-c]+$"}])}
    if pick == 2:
        extra = rng.choice([{}, {"maximum": 5}, {"exclusiveMinimum": 0}, {"multipleOf": 2}])
        return {"type": rng.choice(["integer", "number"]), **extra}
    if pick == 3:
        return {"type": rng.sample(TYPES, 2)}
    if pick == 4:
        return {"$ref": "#/$defs/shared"} if refs else {"type": "boolean"}
    if pick in (5, 6, 7):
        schema = {"type": "object", "properties": {name: below(True) for name in rng.sample(NAMES, 2)}}
        schema["required"] = rng.sample(list(schema["properties"]), rng.randrange(2))
        keyword = rng.choice(
            ["additionalProperties", "unevaluatedProperties", "patternProperties", "dependentSchemas", ""]
        )
        if keyword in MAPS:
            schema[keyword] = {"a": below()}
        elif keyword:
            schema[keyword] = rng.choice([False, below()])
        return schema
    if pick in (8, 9):
        extra = rng.choice([{}, {}, {"prefixItems": [below()]}, {"contains": below()}, {"uniqueItems": True}])
        return {"type": "array", "items": below(True), **extra}
    if pick == 13:
        return {"not": below()}
    if pick == 14:
        return {"if": below(), "then": below(), "else": below()}
    return {LISTS[pick - 10]: [below() for _ in range(rng.randint(2, 3))]}


def random_root(rng):
    properties = {name: random_schema(rng, 3) for name in rng.sample(NAMES, 2)}
    return {"type": "object", "properties": properties, "$defs": {"shared": random_schema(rng, 2, refs=False)}}


def subschemas(schema, path=()):
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword, value in schema.items():
        if keyword in MAPS and isinstance(value, dict):
            for name, member in value.items():
                yield from subschemas(member, (*path, keyword, name))
        elif keyword in LISTS and isinstance(value, list):
            for index, member in enumerate(value):
                yield from subschemas(member, (*path, keyword, index))
        elif keyword in SINGLES:
            yield from subschemas(value, (*path, keyword))


def tightened(rng, root):
    """A copy with one node made stricter, and that node's path; or `None` if the pick does not apply."""
    root = copy.deepcopy(root)
    path, node = rng.choice(list(subschemas(root)))
    type_, pick = node.get("type"), rng.randrange(6)
    if isinstance(node.get("enum"), list):
        if len(node["enum"]) < 2:
            return None
        node["enum"].pop(rng.randrange(len(node["enum"])))
    elif "const" in node or "$ref" in node:
        return None
    elif isinstance(type_, list) and len(type_) > 1:
        type_.pop(rng.randrange(len(type_)))
    elif type_ == "number" and pick < 2:
        node["type"] = "integer"
    elif type_ == "string" and pick == 0 and not node.keys() & {"pattern", "minLength", "maxLength"}:
        node["enum"] = ["a", "b"]
    elif isinstance(type_, str) and type_ in BOUNDS:
        low, high = BOUNDS[type_]
        if pick % 2:
            node[low] = node.get(low, node.get("exclusiveMinimum", 0)) + 2
        elif node.get(high, 4) >= 1:
            node[high] = node.get(high, node.get("exclusiveMaximum", 4) - 1) - 1
    elif optional := [name for name in node.get("properties", ()) if name not in node.get("required", ())]:
        node["required"] = [*node.get("required", ()), rng.choice(optional)]
    elif len(node.get("anyOf", ())) > 1 and "properties" not in str(node):
        node["anyOf"].pop(rng.randrange(len(node["anyOf"])))
    else:
        return None
    return root, path


def scrambled(rng, root):
    """A copy with any one edit, except one that declares a property."""
    root = copy.deepcopy(root)
    path, node = rng.choice(list(subschemas(root))[1:])
    other = random_schema(rng, 1, refs="$defs" not in path)
    removable = sorted(node.keys() - {"properties"})
    if rng.random() < 0.4 and removable:
        del node[rng.choice(removable)]
    elif "properties" not in str(other):
        node.update(other)
    return root


def instance(rng, schema, root, depth=0):
    """Often valid, but nothing relies on that."""
    if not isinstance(schema, dict) or depth > 7 or rng.random() < 0.04:
        return rng.choice([*SCALARS, [], {}])
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return instance(rng, root.get("$defs", root.get("definitions", {})).get(name), root, depth + 1)
    if schema.get("enum"):
        return rng.choice(schema["enum"])
    branches = [member for keyword in LISTS[:3] for member in schema.get(keyword, ())]
    branches += [schema[keyword] for keyword in ("if", "then", "else", "not") if keyword in schema]
    if branches and ("type" not in schema or rng.random() < 0.3):
        return instance(rng, rng.choice(branches), root, depth + 1)
    type_ = schema.get("type") or TYPES
    type_ = rng.choice(type_) if isinstance(type_, list) else type_
    if type_ == "object":
        members = schema.get("properties", {})
        names = [name for name in members if name in schema.get("required", ()) or rng.random() < 0.5]
        names += rng.sample(["za", "z"], rng.random() < 0.2)
        return {name: instance(rng, members.get(name), root, depth + 1) for name in names}
    if type_ == "array":
        members = [*schema.get("prefixItems", ()), *[schema.get("items")] * 5]
        return [instance(rng, member, root, depth + 1) for member in members[: rng.randrange(6)]]
    kinds = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
    return rng.choice([value for value in SCALARS if type(value) in kinds.get(type_, ())] or [None])
