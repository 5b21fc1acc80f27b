"""The choices that change how a target is tried."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from mcpcaliper.model.confinement import Limits
from mcpcaliper.model.limits import DEFAULT_TIMEOUT
from mcpcaliper.registry import DEFAULT_REGISTRY
from mcpcaliper.wire.login import Login


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    timeout: float = DEFAULT_TIMEOUT
    """Seconds for the whole conversation with one server."""
    allow_private: bool = False
    """Whether an address that the user did not supply may be a private one."""
    login: Login | None = None
    """What OAuth may do. With `None`, stored tokens are neither read nor sent."""
    registry: str = DEFAULT_REGISTRY
    limits: Limits = field(default_factory=Limits)
    unconfined: bool = False
    """Whether packages run without a sandbox."""
    latencies: bool = False
    """Whether a remote server's `timings` also get `cold`, `warm1`, `warm2` and any `retry_after`."""
    installing: Callable[[str], AbstractContextManager[object]] = field(default=nullcontext, compare=False, repr=False)
    """Entered with a package's name for as long as it is being installed, to show progress."""
