"""`mcpcaliper study sample`."""

from pathlib import Path

import click

from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.groups import FOLDER, Command
from mcpcaliper.cli.options import output_options
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.extras import require
from mcpcaliper.report.site.language import LANGUAGES, translate


@click.command("sample", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.option(
    "--lang", "language", type=click.Choice(LANGUAGES), default="en", show_default=True, help="The site's language."
)
@output_options("text", "json")
def command(folder: str, language: str, format_: str, output: str | None, verbosity: int) -> int:
    """Make a small study and its site in the new folder DIR, in seconds and with no network.

    The servers are made-up samples that come with mcpcaliper, and run on this machine while the command does. They go
    through the same census, draw, probing and statistics as the registry would.

    \b
    Example:
      mcpcaliper study sample sample-study
    """
    from mcpcaliper.report.document import dumps
    from mcpcaliper.report.site.build import build_site
    from mcpcaliper.report.study.sample import sample_document, sample_text
    from mcpcaliper.store.database import open_study
    from mcpcaliper.store.runs import results
    from mcpcaliper.study.drift import measure_drift
    from mcpcaliper.study.judged import judged
    from mcpcaliper.study.samples.making import SITE, filling, save_tool_lists, study_samples

    if not folder:
        raise InputError("DIR is empty. It names a new folder for the study")
    destination = Output(output)
    with filling(Path(folder)) as draft, open_study(draft, "create") as store:
        with Progress("Probing the samples") as progress:
            require("scipy", "study")
            first, second = study_samples(store, progress)
        with Progress("Building the site"):
            title = translate(language, "A study of sample servers")
            build_site(store, second, draft / SITE, title=title, language=language)
        seen = [(result, judged(store, result)) for result in results(store, second)]
        drift = measure_drift(store, first, second)
        save_tool_lists(draft)
    if format_ == "json":
        destination.write(dumps(sample_document(Path(folder), seen, drift)))
    else:
        text = sample_text(Path(folder), seen, drift, width=destination.width, color=destination.color)
        destination.write(text, for_terminal=True)
    return exit_codes.OK
