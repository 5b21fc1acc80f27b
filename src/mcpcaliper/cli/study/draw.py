"""`mcpcaliper study draw`."""

from typing import Any

import click

from mcpcaliper.cli.groups import FILE, FOLDER, Command
from mcpcaliper.cli.options import output_options, section
from mcpcaliper.cli.output import Output, Progress, warn
from mcpcaliper.model.study import Draw
from mcpcaliper.report.document import dumps
from mcpcaliper.report.study.draw import draw_document, draw_text
from mcpcaliper.store.database import Store, open_study
from mcpcaliper.store.draws import member_ids
from mcpcaliper.study.draw import check_request, make_draw
from mcpcaliper.study.frames import FRAMES, Filters


def _size(_context: click.Context, _option: click.Parameter, value: str) -> int | None:
    if value.lower() == "all":
        return None
    if not (value.isdecimal() and len(value) < 19 and int(value)):
        raise click.BadParameter(f"{value} is neither a positive whole number nor `all`")
    return int(value)


draw_options = section(
    "The draw",
    click.option(
        "--frame",
        type=click.Choice(FRAMES),
        help="What to draw from: a part of the census, or the servers that listed tools in the last run.",
    ),
    click.option(
        "--frame-file",
        type=FILE,
        metavar="FILE",
        help="Draw from your own list: one target a line, or a frame in the JSON of arXiv:2609.10962.",
    ),
    click.option("--n", default="all", callback=_size, metavar="N|all", help="How many to draw.  [default: all]"),
    click.option(
        "--seed", type=int, metavar="S", help="The same seed gives the same draw.  [default: random, and recorded]"
    ),
    click.option("--census", type=int, metavar="ID", help="Draw from this census instead of the last."),
    click.option("--match", multiple=True, metavar="REGEX", help="Only servers with it in name, title or description."),
    click.option("--exclude", multiple=True, metavar="REGEX", help="No servers with it in name, title or description."),
    click.option("--publisher", multiple=True, metavar="NAME", help="Only this namespace, npm scope or host."),
    click.option("--redraw", is_flag=True, help="Add a new draw if the frame has moved since the same draw."),
    click.option("--expect-sha256", metavar="HASH", help="Refuse a frame that has another hash."),
)


def run_stage(store: Store, values: dict[str, Any]) -> Draw:
    """Takes the values of `draw_options` out of `values`."""
    filters = Filters(match=values.pop("match"), exclude=values.pop("exclude"), publishers=values.pop("publisher"))
    own = {key: values.pop(key) for key in ("frame", "frame_file", "n", "seed", "census", "redraw", "expect_sha256")}
    with Progress("Drawing"):
        return make_draw(store, filters=filters, notify=warn, **own)


@click.command("draw", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@draw_options
@output_options("text", "json")
def command(folder: str, format_: str, output: str | None, verbosity: int, **values: Any) -> int:
    """Draw a seeded sample of servers. Nothing is contacted or installed.

    \b
    Examples:
      mcpcaliper study draw my-study --frame npm-stdio --n 400 --seed 1
      mcpcaliper study draw my-study --frame-file servers.txt --n all
    """
    out = Output(output)
    check_request(values["frame"], values["frame_file"], values["census"])
    with open_study(folder, "create") as store:
        draw = run_stage(store, values)
        ids = member_ids(store, draw.id)
        if format_ == "json":
            out.write(dumps(draw_document(draw, ids)))
        else:
            out.write(draw_text(draw, ids, width=out.width, color=out.color, verbose=verbosity > 0), for_terminal=True)
    return 0
