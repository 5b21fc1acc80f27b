"""`mcpcaliper study run`."""

from typing import Any

import click

from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.consent import confirm
from mcpcaliper.cli.groups import FOLDER, Command
from mcpcaliper.cli.options import output_options
from mcpcaliper.cli.output import Output, Progress, warn
from mcpcaliper.cli.sandboxing import take_registry
from mcpcaliper.cli.study import census, draw, probe
from mcpcaliper.cli.study.stats import count_run
from mcpcaliper.model.errors import InputError, UnfinishedError
from mcpcaliper.model.study import Draw
from mcpcaliper.report.document import dumps
from mcpcaliper.report.study.drift import drift_document, drift_text
from mcpcaliper.report.study.stats import stats_document, stats_text
from mcpcaliper.store.database import Store, open_study
from mcpcaliper.store.draws import all_draws
from mcpcaliper.store.runs import all_runs
from mcpcaliper.study.draw import check_request
from mcpcaliper.study.drift import comparable_runs, measure_drift
from mcpcaliper.study.frames import FRAMES, Filters


@click.command("run", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@census.census_options
@draw.draw_options
@probe.probe_options
@output_options("text", "json")
def command(folder: str, format_: str, output: str | None, verbosity: int, **values: Any) -> int:
    """Take a census, draw a sample, probe it and print the statistics.

    Repeat the same command, from cron too: it finishes what was left unfinished, or else probes the same servers
    again and adds their drift.

    \b
    Examples:
      mcpcaliper study run my-study --frame npm-stdio --n 400 --seed 1
      mcpcaliper study run curated --frame-file servers.txt --yes
    """
    destination = Output(output)
    draws_anew = values["frame"] or values["frame_file"]
    if draws_anew:
        check_request(values["frame"], values["frame_file"], values["census"])
    registry = take_registry(values)
    with open_study(folder, "create" if draws_anew else "write") as store:
        if draws_anew and not (_is_unfinished(store) and _same_request(store, values)):
            _take_census(store, {**values, "registry": registry})
            _draw(store, values)
        again = not (_is_unfinished(store) or values["retry_lost"])
        run = probe.run_stage(store, {**values, "registry": registry, "again": again})
        statistics = count_run(store, run)
        earlier = comparable_runs(store, run)[:-1]
        with Progress("Comparing the runs"):
            drift = measure_drift(store, earlier[-1], run) if earlier else None
    if format_ == "json":
        destination.write(dumps({**stats_document(statistics), "drift": drift and drift_document(drift)}))
    else:
        width, color = destination.width, destination.color
        text = stats_text(statistics, width=width, color=color, verbosity=verbosity)
        if drift:
            text += "\n" + drift_text(drift, width=width, color=color, verbose=verbosity > 0)
        destination.write(text, for_terminal=True)
    return exit_codes.OK


def _take_census(store: Store, values: dict[str, Any]) -> None:
    if values["frame"] in (None, "listed") or values["census"] is not None:
        return
    if values["dump"] is None:
        confirm([f"Sweep the registry at {values['registry']}, and then probe a draw from it."], yes=values["yes"])
    chosen_cut = values["max_pages"] is not None
    if not census.run_stage(store, values).complete and not chosen_cut:
        raise UnfinishedError("the census did not finish, so nothing was drawn. Run the command again to resume it")


def _draw(store: Store, values: dict[str, Any]) -> None:
    """Drift needs the same servers, so a sample of a census is kept although the registry moves on."""
    earlier = _same_request(store, values)
    if earlier and values["frame"] and not values["redraw"]:
        warn(f"Keeping draw {earlier.id} of {earlier.drawn_at}. For a new sample, add --redraw.")
        return
    drawn = draw.run_stage(store, {**values, "redraw": True})
    if drawn.id != all_draws(store)[-1].id:
        raise InputError(f"this is draw {drawn.id}, and the study has gone on to another. Use a new folder or seed")


def _same_request(store: Store, values: dict[str, Any]) -> Draw | None:
    """The last draw, if these options asked for it."""
    last = next(reversed(all_draws(store)), None)
    if last is None or values["seed"] not in (None, last.seed):
        return None
    filters = Filters(match=values["match"], exclude=values["exclude"], publishers=values["publisher"])
    same_size = last.manifest.get("n") == (values["n"] or "all")
    same_frame = last.frame == values["frame"] if values["frame"] else last.frame not in FRAMES
    return last if same_size and same_frame and last.manifest.get("filters") == filters.as_json() else None


def _is_unfinished(store: Store) -> bool:
    """Whether the last draw has a run to take up again."""
    draws, runs = all_draws(store), all_runs(store)
    return bool(runs) and runs[-1].draw == draws[-1].id and runs[-1].finished_at is None
