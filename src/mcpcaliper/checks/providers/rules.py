"""Every provider rule. Where several find a fault at one place, the earliest of the gravest names it."""

from mcpcaliper.checks.providers import names, parameters, references, shapes, strict

LIST_RULES = names.LIST_RULES
TOOL_RULES = (*names.RULES, *shapes.RULES, *references.RULES, *strict.RULES, *parameters.RULES)
RULES = (*(entry.rule for entry in LIST_RULES), *(entry.rule for entry in TOOL_RULES))
