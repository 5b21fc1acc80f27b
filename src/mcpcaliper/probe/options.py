"""The choices that change how a target is tried."""

from dataclasses import dataclass

from mcpcaliper.model.limits import DEFAULT_TIMEOUT
from mcpcaliper.wire.login import Login


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    timeout: float = DEFAULT_TIMEOUT
    """Seconds for the whole conversation with one server."""
    allow_private: bool = False
    """Whether an address that the user did not supply may be a private one."""
    login: Login | None = None
    """What OAuth may do. With `None`, stored tokens are neither read nor sent."""
