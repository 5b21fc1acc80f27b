"""`mcpcaliper study probe`."""

import gc
import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import click

from mcpcaliper.cli.consent import confirm
from mcpcaliper.cli.groups import FOLDER, Command
from mcpcaliper.cli.options import Seconds, output_options, section
from mcpcaliper.cli.output import Output, Progress
from mcpcaliper.cli.sandboxing import LIMIT_OPTIONS, REGISTRY_OPTION, take_limits, take_registry
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.limits import DEFAULT_TIMEOUT
from mcpcaliper.model.study import Run
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.registry import DEFAULT_REGISTRY
from mcpcaliper.report.document import dumps
from mcpcaliper.report.study.probe import consent_lines, probe_document, probe_text
from mcpcaliper.store.database import Store, open_study
from mcpcaliper.study.probing.cluster_address import ClusterTls
from mcpcaliper.study.probing.plan import CONCURRENCY, HOST_INTERVAL, PER_DOMAIN, PER_HOST, Pace, ProbePlan
from mcpcaliper.study.probing.run import probe_draw, tally
from mcpcaliper.study.probing.work import Pass

_YOUNG_OBJECTS = 20_000


def _count(flag: str, what: str, default: object) -> Any:
    return click.option(flag, type=click.IntRange(1, 100_000), metavar="N", help=f"{what}  [default: {default}]")


def _pem(flag: str, what: str) -> Any:
    return click.option(flag, type=click.Path(exists=True, dir_okay=False), metavar="PEM", help=what)


probe_options = section(
    "Probing",
    click.option("--yes", "-y", is_flag=True, help="Install, run and contact the drawn servers without asking."),
    click.option("--retry-lost", is_flag=True, help="Try again what was lost or failed on our side."),
    click.option("--placeholder-credentials", is_flag=True, help="Add a second run that gives packages dummy keys."),
    click.option("--allow-private", is_flag=True, help="Contact private, loopback and link-local addresses too."),
    click.option(
        "--timeout",
        type=Seconds(),
        default=DEFAULT_TIMEOUT,
        help=f"Limit for the whole conversation with one server.  [default: {DEFAULT_TIMEOUT:g}]",
    ),
    _count("--concurrency", "Servers at once.", CONCURRENCY),
    _count("--package-concurrency", "Packages and commands at once.", "one a core"),
    _count("--per-host", "Servers at once on one host.", PER_HOST),
    _count("--per-domain", "Servers at once under one registrable domain.", PER_DOMAIN),
    click.option(
        "--host-interval",
        type=click.FloatRange(0, 300),
        metavar="SECONDS",
        help=f"Pause between the starts of two probes of one host.  [default: {HOST_INTERVAL:g}]",
    ),
    section(
        "A cluster",
        click.option("--cluster", metavar="ADDRESS", help="Probe on the workers of this Dask scheduler."),
        _pem("--cluster-ca", "The certificate authority of a tls:// cluster."),
        _pem("--cluster-cert", "Your certificate for that cluster."),
        _pem("--cluster-key", "That certificate's key, if it is in a file of its own."),
    ),
    section("Packages and the sandbox", *LIMIT_OPTIONS),
)
"""All but `--again` and `--registry`, which `run_stage` reads where the command has them."""


@click.command("probe", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.option("--again", is_flag=True, help="Start a new run on the same draw.")
@probe_options
@REGISTRY_OPTION
@output_options("text", "json")
def command(folder: str, format_: str, output: str | None, **values: Any) -> int:
    """Try each server of the last draw once: no credentials, no repair, no tool call.

    An unfinished run is resumed under its own settings, and a finished one is left alone.

    \b
    Examples:
      mcpcaliper study probe my-study
      mcpcaliper study probe my-study --again --yes
    """
    out = Output(output)
    values["registry"] = take_registry(values)
    with open_study(folder, "write") as store:
        result = tally(store, run_stage(store, values))
    if format_ == "json":
        out.write(dumps(probe_document(result)))
    else:
        out.write(probe_text(result, out.width, color=out.color), for_terminal=True)
    return 0


def run_stage(store: Store, values: dict[str, Any]) -> Run:
    """Pop the values of `probe_options`, ask, and probe. Returns the finished plain run."""
    yes = values.pop("yes")
    plan = take_plan(values)

    def consent(passes: Sequence[Pass]) -> None:
        if passes[0].draw.of_samples:  # and their port may be another program's by now
            raise InputError("the sample servers ran only during `study sample`. Run that again, into a new folder")
        confirm(list(consent_lines(passes)), yes=yes)

    gc.set_threshold(_YOUNG_OBJECTS, 2, 2)  # probes in flight are many objects, and little garbage
    with Progress("Probing", logged=True) as progress:
        return probe_draw(store, plan, consent=consent, watcher=progress)


def take_plan(values: dict[str, Any]) -> ProbePlan:
    limits, unconfined = take_limits(values)
    if math.isnan(values["host_interval"] or 0):
        raise InputError("--host-interval takes a number of seconds")
    tls = ClusterTls(ca=values.pop("cluster_ca"), certificate=values.pop("cluster_cert"), key=values.pop("cluster_key"))
    if values["cluster"] == "":
        raise InputError("--cluster takes the address of a Dask scheduler")
    if tls != ClusterTls() and not values["cluster"]:
        raise InputError("--cluster-ca, --cluster-cert and --cluster-key need --cluster tls://HOST:PORT")
    return ProbePlan(
        options=ProbeOptions(
            timeout=values.pop("timeout"),
            allow_private=values.pop("allow_private"),
            registry=values.get("registry") or DEFAULT_REGISTRY,
            limits=limits,
            unconfined=unconfined,
        ),
        pace=Pace(**{setting.name: values.pop(setting.name) for setting in fields(Pace)}),
        again=values.pop("again", False),
        retry_lost=values.pop("retry_lost"),
        placeholders=values.pop("placeholder_credentials"),
        cluster=values.pop("cluster"),
        cluster_tls=tls,
    )
