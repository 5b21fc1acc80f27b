"""`mcpcaliper study submit`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import click

from mcpcaliper.cli.consent import confirm
from mcpcaliper.cli.groups import FOLDER, Command
from mcpcaliper.cli.options import Function, output_options
from mcpcaliper.cli.output import Output, Progress, warn
from mcpcaliper.llm.choice import parse_models
from mcpcaliper.llm.services import open_service
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.study import Run
from mcpcaliper.report.document import dumps
from mcpcaliper.report.escape import visible
from mcpcaliper.report.study.submit import plan_document, plan_lines, submit_document, submit_text
from mcpcaliper.store.database import Store, open_study
from mcpcaliper.store.draws import get_draw
from mcpcaliper.store.runs import get_run
from mcpcaliper.study.submission.job import Sitting
from mcpcaliper.study.submission.lists import Lists, read_lists
from mcpcaliper.study.submission.plan import Plan, Wishes, make_plans
from mcpcaliper.study.submission.run import Standing, check_caps, submit


def _count(flag: str, least: int, what: str) -> Callable[[Function], Function]:
    return click.option(flag, type=click.IntRange(least), metavar="N", help=what)


@click.command("submit", cls=Command)
@click.argument("folder", type=FOLDER, metavar="DIR")
@click.argument("more_models", nargs=-1, metavar="--model PROVIDER:MODEL...")
@click.option(
    "--model",
    "models",
    multiple=True,
    required=True,
    metavar="PROVIDER:MODEL",
    help="One or more models of anthropic, openai or gemini.",
)
@click.option(
    "--reasoning",
    "reasonings",
    multiple=True,
    metavar="PROVIDER:LEVEL",
    help="The provider's word for an effort, or `default` to send none.  [default: the lowest]",
)
@click.option("--run", "run_id", type=int, metavar="N", help="This run.  [default: the last without placeholders]")
@click.option("--yes", "-y", is_flag=True, help="Send and spend without asking.")
@_count("--max-requests", 0, "Send no more requests than this, to all models together.")
@_count("--max-tokens", 0, "Send no more input tokens than this, by our estimate.")
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and stop. Needs no key.")
@click.option("--wait/--no-wait", default=True, help="Wait for the batches, or exit 3 while any is pending.")
@click.option("--retry", is_flag=True, help="Send the lists that got no answer again.")
@click.option("--again", is_flag=True, help="Start a new submission of all lists.")
@click.option("--resend", is_flag=True, help="Send a batch again that may exist but cannot be found.")
@_count("--batch-size", 1, "Lists in one batch.  [default: the provider's limit]")
@output_options("text", "json")
def command(folder: str, format_: str, output: str | None, verbosity: int, **values: Any) -> int:
    """Send a run's tool lists to model providers, and record which they accept. This costs money.

    Uses the Batch APIs, which can take a day or two. The same command goes on where it stopped, and leaves a finished
    submission alone. Keys come from ANTHROPIC_API_KEY, OPENAI_API_KEY and GEMINI_API_KEY.

    \b
    Example:
      mcpcaliper study submit my-study --model openai:gpt-5-mini --dry-run
    """
    out = Output(output)
    choices = parse_models([*values.pop("models"), *values.pop("more_models")], values.pop("reasonings"))
    run_id, yes, dry_run = values.pop("run_id"), values.pop("yes"), values.pop("dry_run")
    wishes = Wishes(**values)
    with ExitStack() as stack:
        store = stack.enter_context(open_study(folder, "read" if dry_run else "write"))
        run = get_run(store, run_id)
        services = [stack.enter_context(open_service(choice, needs_key=not dry_run)) for choice in choices]
        lists = _read(store, run)
        with Progress("Planning"):
            plans = make_plans(store, run, lists, services, wishes)
        if dry_run:
            text = "\n".join(map(visible, plan_lines(run, lists, plans)))
            out.write(dumps(plan_document(run, lists, plans)) if format_ == "json" else text)
            check_caps(plans, wishes)
            return 0
        check_caps(plans, wishes)
        terminal = _Terminal(run, lists, yes)
        if any(plan.batches for plan in plans):
            terminal.consent(plans)
        elif any(plan.at_provider for plan in plans):
            warn("\n".join(plan_lines(run, lists, plans)))
        with Progress("Sending batches and waiting for them"):
            standings = submit(Sitting(lists, wishes, terminal), run, plans)
    if format_ == "json":
        out.write(dumps(submit_document(run, lists, standings)))
    else:
        text = submit_text(run, lists, standings, width=out.width, color=out.color, verbose=verbosity > 0)
        out.write(text, for_terminal=True)
    return _conclude(standings)


def _read(store: Store, run: Run) -> Lists:
    with Progress("Reading", get_draw(store, run.draw).size) as progress:
        lists = read_lists(store, run, progress.advance)
    if not lists.servers:
        raise InputError(f"no server of run {run.id} listed a tool, so there is nothing to send")
    return lists


def _conclude(standings: Sequence[Standing]) -> int:
    for standing in standings:
        for problem in standing.problems:
            warn(f"Error: {standing.submission.provider}:{standing.submission.model}: {problem}")
    return max(0 if each.finished else 2 if each.denied else 3 for each in standings)


@dataclass(frozen=True)
class _Terminal:
    run: Run
    lists: Lists
    yes: bool

    def consent(self, plans: list[Plan]) -> None:
        confirm(list(plan_lines(self.run, self.lists, plans)), yes=self.yes)

    def say(self, text: str) -> None:
        warn(text)
