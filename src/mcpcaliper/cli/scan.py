"""`mcpcaliper scan`."""

from pathlib import Path
from typing import Any, cast

import click

from mcpcaliper.checks.result import CheckOptions
from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.options import CommandAfterDashes, output_options, reach_options
from mcpcaliper.cli.output import Output, warn
from mcpcaliper.cli.reach import Reach
from mcpcaliper.model.target import BadInputTarget
from mcpcaliper.model.vocabulary import SEVERITIES, TOKENIZERS, Severity, Tokenizer


@click.command("scan", cls=CommandAfterDashes)
@click.argument("words", metavar="[TARGET]...", nargs=-1)
@output_options("text", "json")
@click.option(
    "--fail-on",
    type=click.Choice([*SEVERITIES, "never"]),
    default="error",
    show_default=True,
    help="The least severity that gives exit code 1.",
)
@click.option("--tokenizer", type=click.Choice(TOKENIZERS), default=TOKENIZERS[0], show_default=True)
@click.option("--max-tokens", type=click.IntRange(min=0), metavar="N", help="A budget for each server's tool list.")
@click.option(
    "--context-window",
    type=click.IntRange(min=1),
    default=CheckOptions.context_window,
    metavar="N",
    help=f"The window that the cost is set against.  [default: {CheckOptions.context_window}]",
)
@reach_options
def command(
    words: tuple[str, ...],
    command: tuple[str, ...] | None,
    format_: str,
    output: str | None,
    verbosity: int,
    fail_on: str,
    tokenizer: Tokenizer,
    max_tokens: int | None,
    context_window: int,
    **reach_values: Any,
) -> int:
    """Print a server's report card. No tool is called.

    A TARGET is an http(s) URL, a saved tool list, a folder of them, or - for stdin.

    \b
    Examples:
      mcpcaliper scan -- node build/index.js
      mcpcaliper scan --env API_KEY -- python server.py
      mcpcaliper scan http://localhost:3000/mcp --format json
      mcpcaliper scan tools.json --max-tokens 5000
    """
    destination = Output(output)
    reach = Reach(**reach_values)
    targets = reach.targets(words, command)
    options = CheckOptions(tokenizer=tokenizer, max_tokens=max_tokens, context_window=context_window)
    threshold = None if fail_on == "never" else cast(Severity, fail_on)

    attempts = reach.probe(targets, meanwhile=lambda: _load_checks(options))

    from mcpcaliper.checks.assess import assess

    reports = [assess(attempt, options) for attempt in attempts]
    if format_ == "json":
        from mcpcaliper.report.document import dumps, scan_document

        destination.write(dumps(scan_document(reports)))
    else:
        from mcpcaliper.report.card import render

        card = render(
            reports,
            width=destination.width,
            color=destination.color,
            verbosity=verbosity,
            fail_on=threshold,
            summary=any(Path(word).is_dir() for word in words if "://" not in word),
        )
        destination.write(card, for_terminal=True)

    bad_files = [target for target in targets if isinstance(target, BadInputTarget)]
    for target in bad_files:
        warn(f"Error: {target.evidence}")
    judged = (report for target, report in zip(targets, reports, strict=True) if not isinstance(target, BadInputTarget))
    return max(exit_codes.for_reports(judged, threshold), exit_codes.BAD_INPUT if bad_files else exit_codes.OK)


def _load_checks(options: CheckOptions) -> None:
    import mcpcaliper.report.card  # noqa: F401
    from mcpcaliper.checks.assess import warm_up

    warm_up(options)
