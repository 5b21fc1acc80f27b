"""`mcpcaliper study`, a module per stage."""

import click

from mcpcaliper.cli.groups import LazyGroup

_STAGES = {
    "sample": "Make a small study of bundled sample servers, with no network.",
    "run": "Take the four steps below in one go.",
    "census": "Count the servers of a registry.",
    "draw": "Draw a seeded random sample of them.",
    "probe": "Try each drawn server once.",
    "stats": "Print the rates, with their intervals.",
    "drift": "Show whose tools changed between two runs.",
    "submit": "Ask model providers which tool lists they accept.",
    "export": "Write a run as CSV, JSON Lines or Parquet.",
    "site": "Build a static site from a run.",
}


@click.group("study", cls=LazyGroup, package=__name__, summaries=_STAGES)
def command() -> None:
    """Measure many servers: the registry, a random sample of it, or a list of your own.

    A study is a folder. A dead server is a result here; exit code 3 means that a stage did not finish.

    \b
    Examples:
      mcpcaliper study sample sample-study
      mcpcaliper study run my-study --frame npm-stdio --n 400 --seed 1
      mcpcaliper study site my-study --out public
    """
