"""The command group. A command's module is imported only when it is run."""

from collections.abc import Sequence

import click

from mcpcaliper.cli.groups import LazyGroup
from mcpcaliper.model.errors import InputError, UnfinishedError, was_interrupted
from mcpcaliper.model.version import VERSION

_COMMANDS = ("scan", "lock", "check", "diff", "proxy", "search", "study", "redundancy", "index", "rules", "doctor")


@click.group(
    cls=LazyGroup,
    package="mcpcaliper.cli",
    names=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="mcpcaliper")
def group() -> None:
    """Measure Model Context Protocol (MCP) servers.

    \b
    Exit codes, the highest that applies:
      0  measured, and nothing at or above the threshold
      1  findings at or above the threshold, or a contract change that is not allowed
      2  the command line or an input file is wrong
      3  a server could not be measured
    """


def main(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    try:
        return int(group.main(arguments, prog_name="mcpcaliper", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except (Exception, BaseExceptionGroup) as error:
        from mcpcaliper.cli.output import warn

        if isinstance(error, click.Abort) or was_interrupted(error):
            warn(f"Interrupted: {error}" if isinstance(error, UnfinishedError) else "Interrupted.")
            return 130
        if not isinstance(error, InputError | UnfinishedError):
            raise
        warn(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 3
