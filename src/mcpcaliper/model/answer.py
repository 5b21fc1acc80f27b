"""What a model provider answered when it was sent a tool list."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

Verdict = Literal["accepted", "refused", "no-answer"]
Silence = Literal["expired", "cancelled", "rate-limit", "server-error", "too-long", "missing", "settings", "pending"]
"""Why there is no answer. `settings`: the known-good list failed too, or the error was not about the tools."""

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    provider: str
    model: str
    reasoning: str | None = None
    """The provider's own word for an effort. `None` is the lowest that we know for the model."""

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    """A call that a model asked for."""

    name: str
    arguments: Any
    """As the model wrote them: the text itself where that is not JSON."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Holds no key. `message` and `calls` are untrusted, since a provider quotes the server."""

    verdict: Verdict
    cause: Silence | None = None
    """Set exactly when the verdict is `no-answer`."""
    message: str | None = None
    """The API's own words, unless the list was accepted."""
    calls: tuple[ToolCall, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class DatedAnswer:
    """An answer with what it takes to repeat the question."""

    provider: str
    model: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """JSON: the prompt, the output limit, the reasoning setting, and the API's and the SDK's versions."""
    answered_at: str | None
    """UTC. `None` while it is `pending`."""
    answer: Answer
