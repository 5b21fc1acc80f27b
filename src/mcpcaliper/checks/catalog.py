"""Every rule, in the order of reports and of the reference."""

from mcpcaliper.checks.rule import Rule

RULES: tuple[Rule, ...] = ()

_BY_ID = {entry.id: entry for entry in RULES}


def rule(id: str) -> Rule:
    """Raises `KeyError` for an unknown id."""
    return _BY_ID[id]
