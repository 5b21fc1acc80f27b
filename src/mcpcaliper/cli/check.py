"""`mcpcaliper check`."""

import os
from dataclasses import replace
from typing import Any

import click

from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.contracts import allow_option, lock_option, locked_targets
from mcpcaliper.cli.groups import FILE
from mcpcaliper.cli.judging import judge_options, take_settings
from mcpcaliper.cli.options import CommandAfterDashes, output_options, reach_options
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.cli.reach import Reach, groups_of
from mcpcaliper.cli.results import load_checks, write_result
from mcpcaliper.contract.result import DiffResult
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.vocabulary import FORMATS, ChangeClass
from mcpcaliper.probe.attempts import known_attempt
from mcpcaliper.targets.saved import load_lock


@click.command("check", cls=CommandAfterDashes)
@click.argument("words", type=FILE, metavar="[TARGET]...", nargs=-1)
@lock_option
@allow_option
@output_options(*FORMATS)
@judge_options()
@reach_options
def command(
    words: tuple[str, ...],
    command: tuple[str, ...] | None,
    lock_path: str,
    allow: list[ChangeClass],
    format_: str,
    output: str | None,
    verbosity: int,
    **values: Any,
) -> int:
    """Scan servers and compare them with the lock, which is never written.

    With no target, the servers that the lock names are scanned. Any change fails unless --allow has its class.

    \b
    Examples:
      mcpcaliper check --yes
      mcpcaliper check --allow additive,wording -- node build/index.js
    """
    destination = Output(output)
    if not os.path.lexists(lock_path):
        raise InputError(f"{lock_path}: no such lock file. Write one with `mcpcaliper lock`, or name it with --lock")
    if output and os.path.realpath(output) == os.path.realpath(lock_path):
        raise InputError("--output names the lock file, which `check` never writes")
    locked = load_lock(lock_path)
    settings = take_settings(values)
    reach = Reach.of(values)
    targets = reach.select(reach.named(words, command) or locked_targets(locked, lock_path, reach))

    attempts = reach.probe(targets, meanwhile=lambda: load_checks(settings))

    from mcpcaliper.checks.judge import judge
    from mcpcaliper.contract.compare import compare

    approved = [known_attempt(server.as_saved(lock_path)) for server in locked]
    if reach.chosen:
        approved = [attempt for attempt in approved if attempt.name in reach.chosen or reach.name]
    with Progress("Comparing"):
        diff = compare(
            approved, attempts, (lock_path, "now"), allowed=allow, tokenizer=settings.tokenizer, approval=True
        )
    with Progress("Judging", len(attempts)) as progress:
        scan = judge(_with_contract_states(attempts, diff), settings, (), groups_of(targets), progress.advance)
    write_result(destination, format_, verbosity, scan=scan, diff=diff)
    return max(exit_codes.for_attempts(targets, attempts), exit_codes.for_findings(scan), exit_codes.for_changes(diff))


def _with_contract_states(attempts: list[Attempt], diff: DiffResult) -> list[Attempt]:
    compared = {server.name: server for server in diff.servers if server.tokens and not server.unmeasured}
    return [
        replace(attempt, states=replace(attempt.states, contract="no" if compared[attempt.name].changes else "yes"))
        if attempt.name in compared
        else attempt
        for attempt in attempts
    ]
