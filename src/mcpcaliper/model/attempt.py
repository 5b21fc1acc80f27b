"""The result of trying one target once: an observation, with no judgement of the tools."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mcpcaliper.model.confinement import LaunchRecord
from mcpcaliper.model.deviation import Deviation
from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.model.vocabulary import Liveness, Outcome, State


@dataclass(frozen=True)
class States:
    """Four questions that one word such as "up" would blur."""

    transport: State = "unknown"
    """Was it reached?"""
    protocol: State = "unknown"
    """Was a revision negotiated?"""
    auth: State = "unknown"
    """Did it serve us, with or without credentials?"""
    contract: State = "unknown"
    """Does it match a baseline?"""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """Holds no secret that the user passed. `snapshot` is set exactly when the outcome is `listed`."""

    name: str
    measured_at: str
    """UTC, as `2026-01-31T12:00:00Z`."""
    outcome: Outcome
    evidence: str
    """The line that proves the outcome. It may quote the server."""
    advice: str | None = None
    """What to try next."""
    liveness: Liveness = "unverified"
    states: States = States()
    disabled: bool = False
    """A `skipped` entry that its own client does not start either. It fails nothing."""
    address: str | None = None
    """The command, URL or path that was measured."""
    snapshot: Snapshot | None = field(default=None, repr=False)
    deviations: tuple[Deviation, ...] = ()
    output_tail: tuple[str, ...] = ()
    """The last lines that a failed server wrote, or each HTTP request's fate."""
    timings: Mapping[str, float] = field(default_factory=dict)
    """Seconds by phase: `install`, `connect` (launch to handshake) and `list`.

    A study adds the latencies `cold`, `warm1` and `warm2`, and the wait that a host asked for as `retry_after`.
    """
    launch: LaunchRecord | None = None
