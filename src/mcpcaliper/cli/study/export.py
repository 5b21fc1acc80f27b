"""`mcpcaliper study export`."""

from collections.abc import Iterator
from pathlib import Path

import click

from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.groups import FILE, FOLDER, Command
from mcpcaliper.cli.options import output_options
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.model.text import plural
from mcpcaliper.report.document import FORMAT, dumps
from mcpcaliper.report.escape import visible
from mcpcaliper.report.study.tabular import write_table
from mcpcaliper.store.database import open_study
from mcpcaliper.store.runs import all_runs, get_run
from mcpcaliper.study.export import TABLES, Row, table_for


@click.command("export", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.option(
    "--to",
    "path",
    required=True,
    type=FILE,
    metavar="FILE",
    help="The file to write, ending in .csv, .jsonl or .parquet.",
)
@click.option("--table", type=click.Choice(list(TABLES)), default="servers", show_default=True, help="What a row is.")
@click.option("--run", "run_id", type=int, metavar="N", help="This run.  [default: the last without placeholders]")
@click.option("--all", "everything", is_flag=True, help="Every attempt of every run.")
@output_options("text", "json")
def command(
    folder: str,
    path: str,
    table: str,
    run_id: int | None,
    everything: bool,
    format_: str,
    output: str | None,
    verbosity: int,
) -> int:
    """Write a run as a table, so that anyone can recount it.

    \b
    Examples:
      mcpcaliper study export my-study --to servers.csv
      mcpcaliper study export my-study --to tools.parquet --table tools
    """
    destination = Output(output)
    count = 0

    def counted(rows: Iterator[Row]) -> Iterator[Row]:
        nonlocal count
        for row in rows:
            count += 1
            progress.advance()
            yield row

    with open_study(folder) as store, Progress("Exporting", unit="rows") as progress:
        chosen = get_run(store, run_id)
        runs = all_runs(store) if everything else [chosen]
        source = table_for(table, store, runs)
        rows = source.rows(store, runs, every_attempt=everything)
        write_table(Path(path), source.columns, counted(rows))
    unfinished = [run.id for run in runs if not run.finished_at]
    if format_ == "json":
        ids = [run.id for run in runs]
        document = {
            "format": FORMAT,
            "file": path,
            "table": table,
            "rows": count,
            "runs": ids,
            "unfinished": unfinished,
        }
        destination.write(dumps(document))
    else:
        caveat = "".join(f" Run {id_} is unfinished: what it has not probed is missing." for id_ in unfinished)
        destination.write(f"Wrote {plural(count, 'row')} of {table} to {visible(path)}.{caveat}", for_terminal=True)
    return exit_codes.OK
