"""`mcpcaliper doctor`: is this machine ready, and does its sandbox hold?"""

import asyncio

import click

from mcpcaliper.checks.tokens import TokenCounter
from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.groups import FILE, Command
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.model.vocabulary import Tokenizer
from mcpcaliper.report.doctor import health_json, health_text
from mcpcaliper.sandbox.health import Part, examine


@click.command("doctor", cls=Command)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="How to write the result.",
)
@click.option("--output", "-o", type=FILE, metavar="FILE", help="Write the result to this file.")
def command(output_format: str, output: str | None) -> int:
    """Check that this machine can install and confine packages.

    It looks for the runtimes, and runs canaries: harmless programs that try to leave the sandbox. Exits with 1 if
    there is no sandbox, a canary gets out, or a token vocabulary does not load.

    \b
    Example:
      mcpcaliper doctor
    """
    destination = Output(output)
    with Progress("Trying the runtimes and the sandbox"):
        health = asyncio.run(examine([_vocabulary("cl100k_base"), _vocabulary("o200k_base")]))
    as_text = output_format == "text"
    destination.write(health_text(health) if as_text else health_json(health), for_terminal=as_text)
    return exit_codes.OK if health.confines and all(part.ok for part in health.vocabularies) else exit_codes.FINDINGS


def _vocabulary(name: Tokenizer) -> Part:
    try:
        TokenCounter(name).count("hello")
    except (OSError, ValueError, ImportError) as error:
        return Part(name=name, ok=False, detail=f"{error}. Install mcpcaliper again.")
    return Part(name=name, ok=True, detail="loads without a download")
