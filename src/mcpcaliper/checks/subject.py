"""What rules look at. Each view is worked out when a rule first asks for it, and then shared."""

from functools import cached_property
from itertools import islice
from typing import Any

from mcpcaliper.checks.result import SAFETY_HINTS, CheckOptions, TokenCost
from mcpcaliper.checks.schema import SchemaView
from mcpcaliper.checks.tokens import token_cost
from mcpcaliper.checks.validity import MAX_FAULTS, Fault, find_faults
from mcpcaliper.checks.values import joined_strings
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.snapshot import tool_name

_SERVER_FIELDS = ("instructions", "server_info", "prompts", "resources", "resource_templates")


class ToolView:
    """One entry of the tool list, which may be any JSON value."""

    def __init__(self, index: int, raw: Any, revision: str | None, first_of_name: int) -> None:
        self.index = index
        self.raw = raw
        self.revision = revision
        """The negotiated protocol revision. A saved list may not say."""
        self.first_of_name = first_of_name
        """The index of the first tool that has this one's name."""
        self.name = tool_name(raw)
        self.fields: dict[str, Any] = raw if isinstance(raw, dict) else {}
        annotations = self.fields.get("annotations")
        self.annotations: dict[str, Any] = annotations if isinstance(annotations, dict) else {}
        self.hints = {name: value for name in SAFETY_HINTS if isinstance(value := self.annotations.get(name), bool)}
        """The safety hints that are given as booleans."""

    @cached_property
    def input(self) -> SchemaView | None:
        return self._schema("inputSchema")

    @cached_property
    def output(self) -> SchemaView | None:
        return self._schema("outputSchema")

    @cached_property
    def schemas(self) -> tuple[SchemaView, ...]:
        return tuple(filter(None, (self.input, self.output)))

    @cached_property
    def faults(self) -> tuple[Fault, ...]:
        """Where either schema breaks its meta-schema."""
        faults = (fault for view in self.schemas if view.has_known_dialect for fault in find_faults(view))
        return tuple(islice(faults, MAX_FAULTS))

    @cached_property
    def text(self) -> str:
        """All the strings of `raw`, joined."""
        return joined_strings(self.raw)

    def locate(self, pointer: str | None) -> str | None:
        """Only its place in the list identifies a tool without a name."""
        return pointer if self.name else f"/tools/{self.index}{pointer or ''}"

    def _schema(self, field: str) -> SchemaView | None:
        schema = self.fields.get(field)
        return SchemaView(field, schema) if isinstance(schema, dict) else None


class Subject:
    """One attempt under one set of options. A failed attempt has no snapshot and no tools."""

    def __init__(self, attempt: Attempt, options: CheckOptions) -> None:
        self.name = attempt.name
        self.options = options
        self.snapshot = attempt.snapshot
        self.deviations = {deviation.kind: deviation for deviation in attempt.deviations}

    @cached_property
    def tools(self) -> tuple[ToolView, ...]:
        if not self.snapshot:
            return ()
        first: dict[str | None, int] = {}
        return tuple(
            ToolView(index, raw, self.snapshot.protocol_version, first.setdefault(tool_name(raw), index))
            for index, raw in enumerate(self.snapshot.tools)
        )

    @cached_property
    def raw(self) -> dict[str, Any]:
        """What the server says outside its tools, under the names of the JSON report."""
        return {name: value for name in _SERVER_FIELDS if (value := getattr(self.snapshot, name, None))}

    @cached_property
    def text(self) -> str:
        """All the strings of `raw`, joined."""
        return joined_strings(self.raw)

    @cached_property
    def tokens(self) -> TokenCost | None:
        return token_cost(self.snapshot, self.options) if self.snapshot else None
