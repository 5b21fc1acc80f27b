"""The `Mcp-Param-*` headers of 2026-07-28, which mirror the arguments that a schema marks with `x-mcp-header`."""

import re
from typing import Any

from mcpcaliper.wire.http import header_value

_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


def param_headers(schema: Any, arguments: Any) -> dict[str, str]:
    """A mark that HTTP cannot carry is left out."""
    headers = {}
    pending = [(schema, arguments)]
    while pending:
        schema, value = pending.pop()
        if not isinstance(schema, dict):
            continue
        name, properties = schema.get("x-mcp-header"), schema.get("properties")
        if isinstance(value, dict) and isinstance(properties, dict):
            pending += ((properties.get(key), member) for key, member in value.items())
        elif isinstance(name, str) and _TOKEN.fullmatch(name) and (text := _as_text(value)) is not None:
            headers[f"Mcp-Param-{name}"] = text and header_value(text)
    return headers


def _as_text(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return value if isinstance(value, str) else None
