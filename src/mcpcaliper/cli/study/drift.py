"""`mcpcaliper study drift`."""

import click

from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.groups import FOLDER, Command
from mcpcaliper.cli.options import output_options
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.report.document import dumps
from mcpcaliper.report.study.drift import drift_document, drift_text
from mcpcaliper.store.database import open_study
from mcpcaliper.study.drift import choose_runs, measure_drift


@click.command("drift", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.option("--runs", type=int, nargs=2, metavar="OLD NEW", help="The runs to compare.  [default: the last two]")
@output_options("text", "json")
def command(folder: str, runs: tuple[int, int] | None, format_: str, output: str | None, verbosity: int) -> int:
    """Compare two runs: whose contract changed, and how.

    \b
    Example:
      mcpcaliper study probe my-study --again --yes
      mcpcaliper study drift my-study
    """
    destination = Output(output)
    with open_study(folder) as store, Progress("Comparing the runs"):
        drift = measure_drift(store, *choose_runs(store, runs or ()))
    if format_ == "json":
        destination.write(dumps(drift_document(drift)))
    else:
        text = drift_text(drift, width=destination.width, color=destination.color, verbose=verbosity > 0)
        destination.write(text, for_terminal=True)
    return exit_codes.OK
