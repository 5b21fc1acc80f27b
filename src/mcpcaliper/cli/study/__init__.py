"""`mcpcaliper study`, a module per stage."""

import click

from mcpcaliper.cli.groups import LazyGroup

_STAGES = ("census", "draw", "probe", "stats", "drift", "submit", "export", "site", "run")


@click.group("study", cls=LazyGroup, package=__name__, names=_STAGES)
def command() -> None:
    """Measure many servers: the registry, a random sample of it, or a list of your own.

    A study is a folder. A dead server is a result here; exit code 3 means that a stage did not finish.

    \b
    Example:
      mcpcaliper study run my-study --frame npm-stdio --n 400 --seed 1
    """
