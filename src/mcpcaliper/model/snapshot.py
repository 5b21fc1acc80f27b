"""What a server offered, as it sent it. Every value in here is untrusted and may have any shape."""

from dataclasses import dataclass, field
from typing import Any

from mcpcaliper.model.vocabulary import Transport


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A whole listing. A list that is `None` was not seen, which is not the same as empty."""

    tools: tuple[Any, ...]
    prompts: tuple[Any, ...] | None = None
    resources: tuple[Any, ...] | None = None
    resource_templates: tuple[Any, ...] | None = None
    instructions: str | None = None
    transport: Transport = "file"
    protocol_version: str | None = None
    server_info: dict[str, Any] = field(default_factory=dict)
    capabilities: dict[str, Any] = field(default_factory=dict)
    client_capabilities: dict[str, Any] = field(default_factory=dict)
    """What we declared. Servers before 2026-07-28 may list more tools to a client that declares more."""


def tool_name(tool: Any) -> str | None:
    """The name of a list entry, if it is an object with a string for a name."""
    name = tool.get("name") if isinstance(tool, dict) else None
    return name if isinstance(name, str) else None


def is_read_only(tool: dict[str, Any]) -> bool:
    """By the server's own word. Only a plain `true` counts."""
    annotations = tool.get("annotations")
    return isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
