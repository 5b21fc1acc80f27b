"""What an installer hands back, and how it fails."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mcpcaliper.model.vocabulary import Outcome
from mcpcaliper.sandbox.base import Runtime


@dataclass(frozen=True, kw_only=True)
class Installed:
    """`command` and `env` are as seen inside the sandbox. The server's own arguments go after `command`."""

    command: tuple[str, ...]
    runtimes: tuple[Runtime, ...]
    version: str
    dependencies_sha256: str
    env: Mapping[str, str] = field(default_factory=dict)


class InstallError(Exception):
    """Installing failed. With `outcome=None`, the cause is to be diagnosed from `output`."""

    def __init__(self, outcome: Outcome | None, evidence: str, advice: str | None = None, *, output: str = "") -> None:
        super().__init__(evidence)
        self.outcome = outcome
        self.evidence = evidence
        self.advice = advice
        self.output = output


def dependencies_hash(pins: Iterable[str]) -> str:
    """SHA-256 of the distinct `name@version` lines, sorted, each ending in a line feed."""
    return hashlib.sha256("".join(f"{pin}\n" for pin in sorted(set(pins))).encode(errors="replace")).hexdigest()
