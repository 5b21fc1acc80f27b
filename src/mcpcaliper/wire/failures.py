"""How a conversation can end early. These stay inside `wire` and its callers, which turn them into outcomes."""

from collections.abc import Mapping
from typing import Any

from mcpcaliper.model.jsontext import compact
from mcpcaliper.model.limits import MIB
from mcpcaliper.model.vocabulary import Outcome

UNSUPPORTED_VERSION = -32022
MODERN_ERRORS = frozenset({-32020, -32021, UNSUPPORTED_VERSION})
METHOD_NOT_FOUND = -32601


class WireError(Exception):
    """A failure whose outcome is plain where it happens. The text is its evidence."""

    def __init__(self, outcome: Outcome, evidence: str, advice: str | None = None) -> None:
        super().__init__(evidence)
        self.outcome: Outcome = outcome
        self.evidence = evidence
        self.advice = advice


class TooLargeError(WireError):
    """One of the limits was passed."""

    def __init__(self, evidence: str) -> None:
        advice = "The limit is far above what real servers send: look for a loop, or for data inside a definition."
        super().__init__("too-large", evidence, advice)

    @classmethod
    def of_bytes(cls, what: str, limit: int) -> "TooLargeError":
        return cls(f"{what} is larger than the limit of {limit // MIB} MiB")


class RpcError(WireError):
    """The server answered a request with a JSON-RPC error."""

    def __init__(self, method: str, error: Any) -> None:
        fields = error if isinstance(error, dict) else {}
        code, message = fields.get("code"), fields.get("message")
        self.error = error
        self.code: int | None = code if isinstance(code, int) else None
        self.data: Any = fields.get("data")
        self.text: str = message if isinstance(message, str) else compact(error)
        label = "an error" if self.code is None else f"error {self.code}"
        super().__init__("protocol-error", f"{method} was answered with {label}: {self.text}")


class StatusError(WireError):
    """An HTTP status that is no success, with the start of its body."""

    def __init__(
        self, request: str, status: int, headers: Mapping[str, str], body: str, rpc: RpcError | None = None
    ) -> None:
        self.status = status
        self.headers = headers
        self.body = body
        self.rpc = rpc
        detail = " ".join((rpc.text if rpc else body).split())
        super().__init__("http-error", f"{request} got HTTP {status}" + (f": {detail}" if detail else ""))


class ConnectError(WireError):
    """No HTTP exchange took place. `down` is set only for no such host and a refused connection."""

    def __init__(self, outcome: Outcome, evidence: str, advice: str, *, down: bool = False) -> None:
        super().__init__(outcome, evidence, advice)
        self.down = down


class OAuthError(WireError):
    """A login or a refresh gave no token."""

    def __init__(self, evidence: str, advice: str | None = None) -> None:
        super().__init__("needs-credentials", evidence, advice)


class BrokenReplyError(WireError):
    """The connection ended inside a response's body."""


class SessionExpiredError(WireError):
    """The server no longer knows our session, and so did not take the request."""

    def __init__(self) -> None:
        super().__init__("http-error", "the server ended our session")


class ProcessEndedError(WireError):
    """The server's process exited, or closed its output, before it answered."""

    def __init__(self) -> None:
        super().__init__("crashed", "the server stopped before it answered")


def rpc_error_in(failure: WireError) -> RpcError | None:
    """The JSON-RPC error behind a failure, whichever HTTP status carried it."""
    if isinstance(failure, StatusError):
        return failure.rpc
    return failure if isinstance(failure, RpcError) else None
