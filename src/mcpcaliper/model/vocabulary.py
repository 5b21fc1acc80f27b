"""The closed sets of words that results use. They are part of the public interface."""

from typing import Literal, get_args

Outcome = Literal[
    "listed",
    # did not start
    "needs-credentials",
    "needs-arguments",
    "needs-config",
    "needs-network",
    "needs-program",
    "package-unavailable",
    "no-entry-point",
    "broken-package",
    "runtime-version",
    "not-stdio",
    "crashed",
    # remote
    "rate-limited",
    "blocked",
    "not-mcp",
    "http-error",
    "tls-error",
    "unreachable",
    # either
    "timeout",
    "protocol-error",
    "too-large",
    # ours, not the server's
    "skipped",
    "install-timeout",
    "lost",
    "instrument-error",
]
Liveness = Literal["live", "down", "unverified"]
State = Literal["yes", "no", "unknown"]
Transport = Literal["stdio", "streamable-http", "sse", "file"]
Category = Literal["wire", "schema", "annotation", "provider", "hidden", "hint", "tokens"]
Severity = Literal["error", "warning", "note"]
ProviderVerdict = Literal["accepted", "may-refuse", "refused"]
ChangeClass = Literal["breaking", "risk", "wording", "additive"]
Tokenizer = Literal["cl100k_base", "o200k_base"]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
OUR_OUTCOMES: frozenset[Outcome] = frozenset({"skipped", "install-timeout", "lost", "instrument-error"})
CATEGORIES: tuple[Category, ...] = get_args(Category)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""Gravest first."""
CHANGE_CLASSES: tuple[ChangeClass, ...] = get_args(ChangeClass)
"""Gravest first."""
TOKENIZERS: tuple[Tokenizer, ...] = get_args(Tokenizer)

DEFAULT_PROVIDERS = ("anthropic", "openai", "gemini")
REPORTED_PROVIDERS = (*DEFAULT_PROVIDERS, "openai-strict", "gemini-parameters")
"""Every report gives a verdict for these."""
PROVIDERS = (*REPORTED_PROVIDERS, "bedrock", "claude-code", "cursor", "vscode", "typescript-sdk")

MODERN_REVISION = "2026-07-28"
LEGACY_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
"""The revisions that open with `initialize`, newest first."""


FORMATS = ("text", "json", "sarif", "junit", "markdown")
"""Those that scans and diffs alike are written in."""
