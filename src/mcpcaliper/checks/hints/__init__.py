"""Wording that looks like injection or exfiltration. It is a reason to read the text, never proof."""

from mcpcaliper.checks.hints.rules import RULES

__all__ = ["RULES"]
