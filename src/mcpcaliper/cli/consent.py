"""Asking before anything is run or contacted that the user did not type."""

import shlex
import sys
from collections.abc import Sequence

from mcpcaliper.cli.output import warn
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.secrets import Redactor
from mcpcaliper.model.target import HttpTarget, SavedTarget, StdioTarget, Target, UnmeasuredTarget


def confirm(plan: Sequence[str], *, yes: bool) -> None:
    """Show a plan on stderr, and go on only with `--yes` or a yes at the terminal."""
    warn("\n".join(line.replace("\n", r"\n") for line in plan))
    if yes:
        return
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("nothing was started or contacted. Add --yes to go ahead")
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("nothing was started or contacted")


def confirm_targets(targets: Sequence[Target], *, yes: bool) -> None:
    """A config or a lock is code from whoever wrote it."""
    by_file: dict[str, list[str]] = {}
    for target in targets:
        if target.source and not isinstance(target, SavedTarget | UnmeasuredTarget):
            by_file.setdefault(target.source.path, []).append(f"  {target.name}: {_action(target)}")
    if by_file:
        confirm([line for path, lines in by_file.items() for line in (f"From {path}:", *lines)], yes=yes)


def _action(target: Target) -> str:
    redact = Redactor.for_target(target).text
    # Variables such as NODE_OPTIONS change what a command does.
    assignments = [f"{name}={shlex.quote(redact(value))}" for name, value in getattr(target, "env", {}).items()]
    verb = (
        "contact" if isinstance(target, HttpTarget) else "run" if isinstance(target, StdioTarget) else "install and run"
    )
    action = " ".join([verb, *assignments, redact(target.address)])
    if isinstance(target, StdioTarget) and target.cwd:
        action += f" in {target.cwd}"
    if grants := getattr(target, "grants", None):
        lent = [mount.path + " (writable)" * mount.writable for mount in grants.mounts] + [
            "the network"
        ] * grants.network
        action += f", lending it {', '.join(lent)}" if lent else ""
    given = ", ".join(target.source.variables) if target.source else ""
    return action + (f", giving it your {given}" if given else "")
