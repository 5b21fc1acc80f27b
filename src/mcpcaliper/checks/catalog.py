"""Every rule, in the order of reports and of the reference."""

from mcpcaliper.checks import hints
from mcpcaliper.checks.hidden import rules as hidden
from mcpcaliper.checks.providers.rules import RULES as PROVIDER_RULES
from mcpcaliper.checks.rule import Rule, tool_example
from mcpcaliper.checks.rules import annotations, headers, listing, patterns, references, schema, tokens, tool, wire

RULES: tuple[Rule, ...] = (
    *wire.DEVIATION_RULES,
    listing.lone_surrogate,
    listing.lone_surrogate_elsewhere,
    listing.malformed_entry,
    tool.tool_not_object,
    tool.name_missing,
    tool.name_format,
    tool.name_repeated,
    tool.input_schema_missing,
    tool.field_type,
    tool.null_field,
    tool.icon_source,
    tool.description_missing,
    tool.parameter_description_missing,
    schema.input_root_type,
    schema.output_root_type,
    schema.boolean_property,
    schema.unknown_type,
    schema.schema_invalid,
    schema.dialect_unsupported,
    references.ref_dangling,
    references.ref_outside,
    references.ref_loop,
    references.required_undeclared,
    patterns.pattern_invalid,
    patterns.pattern_not_unicode,
    headers.header_annotation,
    annotations.hint_type,
    annotations.hint_misspelt,
    annotations.hints_conflict,
    annotations.hints_missing,
    *PROVIDER_RULES,
    *hidden.RULES,
    *hints.RULES,
    tokens.token_budget,
    tokens.token_count_inexact,
    tokens.icon_tokens,
)

provider_refused = Rule(
    id="provider-refused",
    category="provider",
    severity="error",
    summary="A provider was sent the list with `scan --ask`, and refused it.",
    source="The provider's own answer",
    fix="Change what the provider's message names, and ask again.",
    failing=tool_example(name="find a note"),
    passing=tool_example(),
)
"""Not among `RULES`, since no snapshot decides it."""

_BY_ID = {entry.id: entry for entry in (*RULES, provider_refused)}


def rule(id: str) -> Rule:
    """Raises `KeyError` for an unknown id."""
    return _BY_ID[id]
