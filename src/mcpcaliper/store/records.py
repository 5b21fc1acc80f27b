"""Attempts and snapshots as JSON. The keys are part of the stored format, so each is written out."""

from typing import Any

from mcpcaliper.model.attempt import Attempt, States
from mcpcaliper.model.confinement import LaunchRecord
from mcpcaliper.model.deviation import Deviation
from mcpcaliper.model.snapshot import Snapshot

_LISTS = ("tools", "prompts", "resources", "resource_templates")
_SNAPSHOT = (
    *_LISTS,
    "instructions",
    "transport",
    "protocol_version",
    "server_info",
    "capabilities",
    "client_capabilities",
)
_ATTEMPT = ("name", "measured_at", "outcome", "evidence", "advice", "liveness", "address")
_LAUNCH = ("command", "sandbox", "package", "version", "dependencies_sha256", "placeholders")


def snapshot_to_json(snapshot: Snapshot) -> dict[str, Any]:
    return {key: getattr(snapshot, key) for key in _SNAPSHOT}


def snapshot_from_json(value: dict[str, Any]) -> Snapshot:
    return Snapshot(**_with_tuples(value, _SNAPSHOT))


def attempt_to_json(attempt: Attempt) -> dict[str, Any]:
    """All but the snapshot."""
    states, launch = attempt.states, attempt.launch
    return {
        **{key: getattr(attempt, key) for key in _ATTEMPT},
        "states": [states.transport, states.protocol, states.auth, states.contract],
        "deviations": [[seen.kind, seen.sample, seen.count] for seen in attempt.deviations],
        "output_tail": attempt.output_tail,
        "timings": {phase: round(seconds, 6) for phase, seconds in attempt.timings.items()},
        "launch": launch and {key: getattr(launch, key) for key in _LAUNCH},
    }


def attempt_from_json(value: dict[str, Any]) -> Attempt:
    return Attempt(
        **_with_tuples(value, (*_ATTEMPT, "output_tail", "timings")),
        states=States(*value["states"]),
        deviations=tuple(Deviation(*seen) for seen in value["deviations"]),
        launch=value["launch"] and LaunchRecord(**_with_tuples(value["launch"], _LAUNCH)),
    )


def _with_tuples(value: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: tuple(value[key]) if isinstance(value[key], list) else value[key] for key in keys}
