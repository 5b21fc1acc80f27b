"""Validating values against a server's schema. Nothing is ever fetched."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from mcpcaliper.checks.dialects import DRAFT_4, DRAFT_2019, DRAFT_2020, dialect_at
from mcpcaliper.checks.values import SURROGATE

if TYPE_CHECKING:
    import jsonschema_rs

Judge = Callable[[Any], bool | None]
"""Whether a value is valid, or `None` if the validator cannot tell."""


def validator_for(schema: dict[str, Any], *, formats: bool = False) -> "jsonschema_rs.Validator | None":
    """`None` for a schema that cannot be compiled."""
    import jsonschema_rs

    # An unknown dialect would be looked up, and the validator cannot read a lone surrogate.
    readable = json.loads(SURROGATE.sub("\ufffd", json.dumps(schema, ensure_ascii=False)))
    declared = dialect_at(schema.get("$schema"))
    # Without a dialect, a list under `items` or a boolean `exclusiveMinimum` tells of an older one.
    for dialect in (declared,) if declared else (DRAFT_2020, DRAFT_2019, DRAFT_4):
        with suppress(ValueError, jsonschema_rs.ReferencingError):
            known = {**readable, "$schema": dialect.uri}
            return jsonschema_rs.validator_for(known, retriever=never_fetch, validate_formats=formats)
    return None


def judge_for(schema: dict[str, Any], *, formats: bool = False) -> Judge:
    if (validator := validator_for(schema, formats=formats)) is None:
        return lambda value: None

    def judge(value: Any) -> bool | None:
        try:
            return validator.is_valid(value)
        except ValueError:
            return None

    return judge


def never_fetch(uri: str) -> Any:
    raise LookupError(f"{uri} is never fetched")


@lru_cache(maxsize=2048)
def flat_judge(schema_text: str, formats: bool = False) -> Judge:
    """For a few keywords without subschemas, which recur all over a tool list."""
    return judge_for(json.loads(schema_text), formats=formats)


def matches(pattern: str, text: str) -> bool | None:
    return flat_judge(json.dumps({"pattern": pattern}))(text)
