"""`mcpcaliper study site`."""

from pathlib import Path

import click

from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.groups import FOLDER, Command
from mcpcaliper.cli.options import output_options
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.extras import require
from mcpcaliper.model.text import plural
from mcpcaliper.report.document import FORMAT, dumps
from mcpcaliper.report.escape import visible
from mcpcaliper.report.site.language import LANGUAGES, translate
from mcpcaliper.store.database import open_study
from mcpcaliper.store.runs import count_outcomes, get_run


@click.command("site", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.option(
    "--out",
    required=True,
    type=FOLDER,
    metavar="FOLDER",
    help="Where to build it: a new or empty folder, or an earlier site, which is replaced.",
)
@click.option(
    "--lang", "language", type=click.Choice(LANGUAGES), default="en", show_default=True, help="The site's language."
)
@click.option("--title", metavar="TEXT", help="The name at the top of every page.")
@click.option("--run", "run_id", type=int, metavar="N", help="This run.  [default: the last without placeholders]")
@output_options("text", "json")
def command(
    folder: str,
    out: str,
    language: str,
    title: str | None,
    run_id: int | None,
    format_: str,
    output: str | None,
    verbosity: int,
) -> int:
    """Publish a run as a static site, which works from a file or any host.

    It has an overview, a list to search, a page per server, changes, the method and the data.

    \b
    Example:
      mcpcaliper study site my-study --out public --title "Servers on npm"
    """
    destination = Output(output)
    if not out:
        raise InputError("--out is empty. It names the folder for the site")
    require("scipy", "study")  # now, and not after the last server's page
    from mcpcaliper.report.site.build import build_site

    title = (title or "").strip() or translate(language, "A study of MCP servers")
    with open_study(folder) as store:
        run = get_run(store, run_id)
        with Progress("Writing pages", sum(count_outcomes(store, run).values())) as progress:
            count = build_site(store, run, Path(out), title=title, language=language, progress=progress.advance)
    if format_ == "json":
        document = {"folder": out, "run": run.id, "servers": count, "language": language}
        destination.write(dumps({"format": FORMAT, **document, "finished": run.finished_at is not None}))
    else:
        caveat = "" if run.finished_at else " The run is unfinished: what it has not probed is missing."
        start = visible(str(Path(out, "index.html")))
        text = f"Built a site of {plural(count, 'server')} from run {run.id}.{caveat} Open {start}"
        destination.write(text, for_terminal=True)
    return exit_codes.OK
