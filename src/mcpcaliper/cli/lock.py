"""`mcpcaliper lock`."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mcpcaliper.checks.result import ScanResult, ServerReport
from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.contracts import lock_option, locked_targets
from mcpcaliper.cli.groups import FILE
from mcpcaliper.cli.judging import judge_options, take_settings
from mcpcaliper.cli.options import CommandAfterDashes, output_options, reach_options
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.cli.reach import Reach
from mcpcaliper.cli.results import load_checks
from mcpcaliper.model.atomic import write_atomically
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.target import Target
from mcpcaliper.report.approval import Approval, approval_document, approval_text
from mcpcaliper.report.changes import label
from mcpcaliper.targets import lockfile
from mcpcaliper.targets.lockfile import LockedServer
from mcpcaliper.targets.recipes import recipe_for
from mcpcaliper.targets.saved import load_lock


@click.command("lock", cls=CommandAfterDashes)
@click.argument("words", type=FILE, metavar="[TARGET]...", nargs=-1)
@lock_option
@click.option("--update", is_flag=True, help="Approve again all the servers that the lock names.")
@click.option("--remove", multiple=True, metavar="NAME", help="Take a server out of the lock.")
@output_options("text", "json")
@judge_options(fail_on="never")
@reach_options
def command(
    words: tuple[str, ...],
    command: tuple[str, ...] | None,
    lock_path: str,
    update: bool,
    remove: tuple[str, ...],
    format_: str,
    output: str | None,
    verbosity: int,
    **values: Any,
) -> int:
    """Approve servers as they are now: write their contracts to the lock file.

    Targets are as for `scan`. `check` then fails when their tools change. Other servers in the lock are left
    untouched. Findings stop an approval only if you give --fail-on.

    \b
    Examples:
      mcpcaliper lock -- node build/index.js
      mcpcaliper lock --config .mcp.json
      mcpcaliper lock --update --yes
    """
    destination = Output(output)
    Output(lock_path)
    locked = _read(lock_path)
    threshold = values["fail_on"] or "never"
    settings = replace(take_settings(values), fail_on=threshold)
    reach = Reach.of(values)
    approvals = [_remove(name, locked, lock_path) for name in dict.fromkeys(remove)]
    targets = reach.named(words, command)
    if targets or update or reach.chosen or not remove:
        targets = reach.select(targets or _unnamed_targets(locked, lock_path, reach, update))

    attempts = reach.probe(targets, meanwhile=lambda: load_checks(settings))

    from mcpcaliper.checks.judge import judge

    with Progress("Judging", len(attempts)) as progress:
        result = judge(attempts, settings, groups={}, on_report=progress.advance)
    for target, report in zip(targets, result.servers, strict=True):
        approvals.append(_approve(target, report, result, locked, lock_path))
    if any(approval.action in ("added", "updated", "removed") for approval in approvals):
        try:
            write_atomically(Path(lock_path), lockfile.dumps(locked.values()))
        except OSError as error:
            raise InputError(f"cannot write {lock_path}, which is left as it was: {error.strerror}") from None
    if format_ == "json":
        destination.write(approval_document(lock_path, approvals, result))
    else:
        text = approval_text(lock_path, approvals, destination.width, destination.color, verbosity > 0)
        destination.write(text, for_terminal=True)
    return max(exit_codes.for_attempts(targets, attempts), exit_codes.for_findings(result))


def _read(lock_path: str) -> dict[str, LockedServer]:
    """Without the check of hashes, since approving again is how a damaged contract is mended."""
    path = Path(lock_path)
    exists = os.path.lexists(path) and not (path.is_file() and path.stat().st_size == 0)
    return {server.name: server for server in load_lock(lock_path, verify=False)} if exists else {}


def _remove(name: str, locked: dict[str, LockedServer], lock_path: str) -> Approval:
    if locked.pop(name, None) is None:
        raise InputError(f"--remove: {lock_path} has no server named {name}")
    return Approval(name=name, action="removed")


def _unnamed_targets(locked: dict[str, LockedServer], lock_path: str, reach: Reach, update: bool) -> list[Target]:
    from_lock = update or (reach.chosen and locked.keys() >= set(reach.chosen))
    found = [] if from_lock else reach.discovered()
    if found or not (locked or update):
        return found
    return locked_targets(list(locked.values()), lock_path, reach)


def _approve(
    target: Target, report: ServerReport, result: ScanResult, locked: dict[str, LockedServer], lock_path: str
) -> Approval:
    from mcpcaliper.contract.diff import diff_snapshots

    name, snapshot, before = report.name, report.attempt.snapshot, locked.get(report.name)
    if snapshot is None:
        return Approval(name=name, action="skipped" if report.attempt.disabled else "not-measured", report=report)
    if result.fails(report.findings):
        return Approval(name=name, action="refused", report=report)
    if before and snapshot.prompts is None:  # not seen this time, which must not unpin them
        snapshot = replace(snapshot, prompts=before.snapshot.prompts)
    if before and target.source and target.source.path == lock_path:
        recipe = before.reach
    else:
        recipe = recipe_for(target, Path(lock_path).absolute().parent.resolve())
    locked[name] = now = LockedServer.approve(name, recipe, snapshot)
    if before is None or lockfile.dumps([before]) == lockfile.dumps([now]):
        return Approval(name=name, action="unchanged" if before else "added", report=report)
    changes = Counter(map(label, diff_snapshots(name, before.snapshot, snapshot)))
    return Approval(name=name, action="updated", report=report, changes=changes, moved=before.reach != recipe)
