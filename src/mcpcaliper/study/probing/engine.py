"""Where probes run. An engine neither paces nor stores: the coordinator does both."""

from typing import Protocol, Self

from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.target import Target
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.probe.run import probe


class Engine(Protocol):
    """Entering it may raise `InputError`. It is entered before a run is created."""

    @property
    def capacity(self) -> int:
        """How many probes can start now without waiting. It is read before each launch, and may change."""

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *details: object) -> None: ...

    async def probe(self, key: str, target: Target, options: ProbeOptions) -> Attempt:
        """Launch at most once for a `key`, which is unique per study, run, position and attempt number.

        A probe that vanished is an attempt with the outcome `lost`. `UnfinishedError` means that the engine
        can do no more: the attempt is recorded as `lost` and the run stops.
        """


class LocalEngine:
    """Probes in this process's event loop."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        return None

    async def probe(self, key: str, target: Target, options: ProbeOptions) -> Attempt:
        return await probe(target, options)
