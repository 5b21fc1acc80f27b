"""All that a comparison asks of the JSON Schema validator. Nothing is ever fetched."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from mcpcaliper.checks.dialects import DRAFT_2020, dialect_at
from mcpcaliper.checks.values import SURROGATE

Judge = Callable[[Any], bool | None]
"""Whether a value is valid, or `None` if the validator cannot tell."""


def judge_for(schema: dict[str, Any], *, formats: bool = False) -> Judge:
    import jsonschema_rs

    # An unknown dialect would be looked up, and the validator cannot read a lone surrogate.
    known = {**schema, "$schema": (dialect_at(schema.get("$schema")) or DRAFT_2020).uri}
    readable = json.loads(SURROGATE.sub("\ufffd", json.dumps(known, ensure_ascii=False)))
    try:
        validator = jsonschema_rs.validator_for(readable, retriever=_refuse, validate_formats=formats)
    except (ValueError, jsonschema_rs.ReferencingError):
        return lambda value: None

    def judge(value: Any) -> bool | None:
        try:
            return validator.is_valid(value)
        except ValueError:
            return None

    return judge


def _refuse(uri: str) -> Any:
    raise LookupError(f"{uri} is never fetched")


@lru_cache(maxsize=2048)
def flat_judge(schema_text: str, formats: bool = False) -> Judge:
    """For a few keywords without subschemas, which recur all over a tool list."""
    return judge_for(json.loads(schema_text), formats=formats)


def matches(pattern: str, text: str) -> bool | None:
    return flat_judge(json.dumps({"pattern": pattern}))(text)
