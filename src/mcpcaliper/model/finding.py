"""One thing that a rule has to say about a server."""

from dataclasses import dataclass

from mcpcaliper.model.vocabulary import SEVERITIES, Category, Severity


@dataclass(frozen=True, kw_only=True)
class Finding:
    """`tool`, `pointer` and `message` may hold the server's text, unescaped."""

    rule: str
    category: Category
    severity: Severity
    message: str
    fix: str
    tool: str | None = None
    pointer: str | None = None
    """A JSON pointer into the tool object; without a tool, into the server's part of the JSON report."""

    def reaches(self, threshold: Severity) -> bool:
        """Whether this finding is at least as grave as `threshold`."""
        return SEVERITIES.index(self.severity) <= SEVERITIES.index(threshold)
