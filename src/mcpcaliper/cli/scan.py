"""`mcpcaliper scan`."""

import os
from contextlib import ExitStack
from typing import Any

import click

from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.groups import FILE
from mcpcaliper.cli.judging import judge_options, take_settings
from mcpcaliper.cli.options import CommandAfterDashes, output_options, reach_options
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.cli.reach import Reach, groups_of
from mcpcaliper.cli.results import load_checks, write_result
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.target import SavedTarget, UnmeasuredTarget
from mcpcaliper.model.vocabulary import FORMATS
from mcpcaliper.probe.attempts import known_attempt


@click.command("scan", cls=CommandAfterDashes)
@click.argument("words", type=FILE, metavar="[TARGET]...", nargs=-1)
@output_options(*FORMATS, "html")
@click.option("--lang", "language", type=click.Choice(["en", "ko"]), help="Language of --format html.  [default: en]")
@click.option("--baseline", type=FILE, metavar="FILE", help="An earlier scan's JSON: only new findings count.")
@click.option(
    "--ask",
    "models",
    multiple=True,
    metavar="PROVIDER:MODEL",
    help="Also send the tool list to this model of anthropic, openai or gemini. Needs its key, and costs money.",
)
@click.option(
    "--reasoning",
    "reasonings",
    multiple=True,
    metavar="PROVIDER:LEVEL",
    help="The reasoning effort for --ask.  [default: the lowest]",
)
@judge_options()
@reach_options
def command(
    words: tuple[str, ...],
    command: tuple[str, ...] | None,
    format_: str,
    output: str | None,
    verbosity: int,
    language: str | None,
    baseline: str | None,
    models: tuple[str, ...],
    reasonings: tuple[str, ...],
    **values: Any,
) -> int:
    """Print a server's report card. No tool is called.

    The words after -- start a local server. A TARGET is an http(s) URL, a saved tool list, a folder of them, - for
    stdin, or a package to run in the sandbox: npm:NAME[@V], pypi:NAME[==V], oci:IMAGE or registry:NAME. With no
    target, the servers in this machine's client configs are scanned.

    \b
    Examples:
      mcpcaliper scan -- node build/index.js
      mcpcaliper scan --env API_KEY -- python server.py
      mcpcaliper scan http://localhost:3000/mcp --format json
      mcpcaliper scan npm:@modelcontextprotocol/server-memory
      mcpcaliper scan --config .mcp.json
      mcpcaliper scan tools.json --max-tokens 5000 --provider openai-strict
      mcpcaliper scan tools.json --ask anthropic:claude-haiku-5-5
    """
    if language and format_ != "html":
        raise InputError("--lang applies only to --format html")
    if reasonings and not models:
        raise InputError("--reasoning applies only to --ask")
    destination = Output(output)
    settings = take_settings(values)
    earlier = _read_baseline(baseline) if baseline else []
    reach = Reach.of(values)
    targets = reach.select(reach.named(words, command) or reach.discovered())

    with ExitStack() as stack:
        providers = None
        if models:
            from mcpcaliper.cli.asking import asking

            providers = stack.enter_context(asking(models, reasonings))
            providers.confirm(targets, yes=reach.yes)
        attempts = reach.probe(targets, meanwhile=lambda: load_checks(settings))

        from mcpcaliper.checks.judge import judge

        with Progress("Judging", len(attempts)) as progress:
            result = judge(attempts, settings, earlier, groups_of(targets), progress.advance)
        if providers:
            result = providers.add_answers(result)

    summary = any(map(os.path.isdir, words))
    write_result(destination, format_, verbosity, scan=result, summary=summary, language=language or "en")
    for_answers = providers.exit_code(result) if providers else exit_codes.OK
    return max(exit_codes.for_attempts(targets, attempts), exit_codes.for_findings(result), for_answers)


def _read_baseline(path: str) -> list[Attempt]:
    from mcpcaliper.targets import saved

    try:
        targets = saved.load(path)
    except InputError as error:
        raise InputError(f"--baseline {error}") from None
    return [known_attempt(target) for target in targets if isinstance(target, SavedTarget | UnmeasuredTarget)]
