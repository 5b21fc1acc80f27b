"""The result of `doctor`."""

import json
from dataclasses import asdict

from mcpcaliper.report.escape import visible
from mcpcaliper.sandbox.health import Health, Part


def health_json(health: Health) -> str:
    document = {
        "format": 1,
        "runtimes": [asdict(part) for part in health.runtimes],
        "vocabularies": [asdict(part) for part in health.vocabularies],
        "sandbox": {"backend": health.backend, "confines": health.confines, "problem": health.problem},
        "canaries": [asdict(canary) for canary in health.canaries],
    }
    return json.dumps(document, indent=2)


def health_text(health: Health) -> str:
    lines = ["Runtimes", *map(_part, health.runtimes), "", "Token vocabularies", *map(_part, health.vocabularies), ""]
    lines.append(f"Sandbox: {health.backend or 'none'}")
    lines += [f"  {line}" for line in (health.problem or "").splitlines()]
    for canary in health.canaries:
        held = canary.verdict == "held"
        detail = f": {canary.detail}" if canary.detail and not held else ""
        lines.append(f"  {canary.verdict if held else canary.verdict.upper():9}{canary.claim}{detail}")
    if health.confines:
        controlled = sum(bool(canary.control) for canary in health.canaries)
        lines += ["", f"Confinement is proven. Without the sandbox, {controlled} of these attempts succeeded."]
    elif health.backend:
        lines += ["", "Confinement is NOT proven. Do not scan a package that you do not trust on this machine."]
    return "\n".join(map(visible, lines))


def _part(part: Part) -> str:
    return f"  {'ok' if part.ok else 'PROBLEM':9}{part.name:13}{part.detail:9} {part.path or ''}".rstrip()
