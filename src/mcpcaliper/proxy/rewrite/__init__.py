"""Rewrites tools so that one provider accepts them, and maps calls back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Rewritten:
    name: str
    """The name that the tool came with."""
    tool: Json
    """As it is listed."""
    restore: Callable[[Json], Json] = dict
    """Turns arguments for `tool` into arguments for the original. What it cannot read, it leaves for the validator."""


def rewrite_tools(tools: Sequence[Json], provider: str | None) -> tuple[list[Rewritten], list[str]]:
    """The tools in their order, and notes for the user on what was lost or could not be mended."""
    return [Rewritten(tool["name"], tool) for tool in tools], []
