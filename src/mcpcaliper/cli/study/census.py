"""`mcpcaliper study census`."""

from typing import Any

import click

from mcpcaliper.cli.groups import FILE, FOLDER, Command
from mcpcaliper.cli.options import Seconds, output_options, section
from mcpcaliper.cli.output import Output, Progress, warn
from mcpcaliper.cli.sandboxing import REGISTRY_OPTION
from mcpcaliper.model.errors import InputError
from mcpcaliper.registry import DEFAULT_REGISTRY
from mcpcaliper.report.document import dumps
from mcpcaliper.store.census import Census
from mcpcaliper.store.database import Store, open_study

_SWEEP_DEFAULTS = {"registry": DEFAULT_REGISTRY, "full": False, "max_pages": None, "pause": None}


class _Pause(Seconds):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        return 0.0 if click.FLOAT.convert(value, param, ctx) == 0 else super().convert(value, param, ctx)


census_options = section(
    "The census",
    REGISTRY_OPTION,
    click.option("--from", "dump", type=FILE, metavar="FILE", help="Read a saved dump instead of a registry."),
    click.option("--full", is_flag=True, help="Sweep from the start, not only what is new or left over."),
    click.option("--max-pages", type=click.IntRange(min=1), metavar="N", help="Cut the sweep off after N more pages."),
    click.option("--pause", type=_Pause(), help="Wait between pages.  [default: 0.35; 0 on loopback]"),
)


def run_stage(store: Store, values: dict[str, Any]) -> Census:
    """Take a census with progress on stderr. Pops the values of `census_options`."""
    from mcpcaliper.study.census import take_census

    dump = values.pop("dump")
    sweep = {name: values.pop(name) for name in _SWEEP_DEFAULTS}
    if dump is not None and sweep | {"full": False} != _SWEEP_DEFAULTS:
        raise InputError("--from reads a file, so it does not go with --registry, --max-pages or --pause")
    with Progress("Taking the census", unit="rows", logged=True) as progress:  # a registry gives no total
        census = take_census(store, dump=dump, **sweep, progress=lambda seen: progress.show(seen.rows, None), warn=warn)
    if not census.complete:
        advice = " Run it again, without --full, to go on from there." if census.position.get("usable") else ""
        warn(f"Census {census.id} is a lower bound: {census.stopped}.{advice}")
    return census


@click.command("census", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.argument("numbers", metavar="[OLD NEW]", nargs=-1, type=int)
@census_options
@click.option(
    "--compare", is_flag=True, help="Take no census, but compare the last two censuses, or those numbered OLD NEW."
)
@output_options("text", "json")
def command(
    folder: str,
    numbers: tuple[int, ...],
    compare: bool,
    format_: str,
    output: str | None,
    verbosity: int,
    **values: Any,
) -> int:
    """Count the servers of a registry, or of a saved dump.

    A sweep that was stopped resumes, and a later one asks only for what changed.

    \b
    Examples:
      mcpcaliper study census my-study
      mcpcaliper study census my-study --from rows.jsonl.gz
      mcpcaliper study census my-study --compare 1 2
    """
    from mcpcaliper.report.study.census import census_document, census_text
    from mcpcaliper.study.census import change_since_previous, compare_stored

    if numbers and not (compare and len(numbers) == 2):
        raise InputError("census numbers come in a pair, after --compare: OLD NEW")
    if compare and values != {**_SWEEP_DEFAULTS, "dump": None}:
        raise InputError("--compare reads stored censuses only. Without it, a new census shows its change too")
    destination = Output(output)
    with open_study(folder, "read" if compare else "create") as store:
        stored = compare_stored(store, numbers) if compare else None
        census = stored.new if stored else run_stage(store, values)
        change = stored or change_since_previous(store, census)
    if format_ == "json":
        destination.write(dumps(census_document(census, change)))
    else:
        text = census_text(census, change, width=destination.width, color=destination.color, verbose=verbosity > 0)
        destination.write(text, for_terminal=True)
    return 0 if compare or census.complete else 3
