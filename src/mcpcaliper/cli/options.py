"""Options that several commands share."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mcpcaliper.cli.groups import FILE, HEADINGS, Command
from mcpcaliper.cli.login import login_options
from mcpcaliper.cli.sandboxing import SANDBOX_OPTIONS
from mcpcaliper.model.limits import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Function = TypeVar("Function", bound=Callable[..., Any])


class CommandAfterDashes(Command):
    """Hands the words after `--` to the callback as `command`, untouched. It is `None` without `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else None
        rest = super().parse_args(ctx, args[:split])
        ctx.params["command"] = None if split is None else tuple(args[split + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


class Seconds(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = float(click.FLOAT.convert(value, param, ctx))
        if not (math.isfinite(seconds) and seconds > 0):
            self.fail(f"{value} is not a positive number of seconds", param, ctx)
        return seconds


class WordList(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """Words out of a fixed set, between commas."""

    name = "list"

    def __init__(self, words: Sequence[str]) -> None:
        self._choice = click.Choice(words)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, ...]:
        return tuple(self._choice.convert(word.strip(), param, ctx) for word in value.split(","))

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> "list[CompletionItem]":
        before, comma, last = incomplete.rpartition(",")
        items = [item for item in self._choice.shell_complete(ctx, param, last) if item.value not in before.split(",")]
        for item in items:
            item.value = before + comma + item.value
        return items


def stack(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Several options as one decorator, in the order that help shows them."""

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def section(heading: str, *options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Like `stack`, under a heading of their own in help."""

    def decorate(function: Function) -> Function:
        earlier = len(getattr(function, "__click_params__", ()))
        function = stack(*options)(function)
        for parameter in vars(function)["__click_params__"][earlier:]:
            HEADINGS.setdefault(parameter, heading)
        return function

    return decorate


def output_options(*formats: str) -> Callable[[Function], Function]:
    return stack(
        click.option(
            "--format",
            "format_",
            type=click.Choice(formats),
            default=formats[0],
            metavar="FORMAT",
            help=f"One of {', '.join(formats)}.  [default: {formats[0]}]",
        ),
        click.option("--output", "-o", type=FILE, metavar="FILE", help="Write the result here instead of stdout."),
        click.option("--verbose", "-v", "verbosity", count=True, help="Show more."),
    )


reach_options = section(
    "Choosing and reaching servers",
    click.option(
        "--config", "configs", multiple=True, type=FILE, metavar="FILE", help="The servers in an MCP client's config."
    ),
    click.option(
        "--server",
        "chosen",
        multiple=True,
        metavar="NAME",
        help="Only this server of a config or lock. May be repeated.",
    ),
    click.option("--name", metavar="NAME", help="What to call the server, if there is only one."),
    click.option("--yes", "-y", is_flag=True, help="Start and contact what a config or lock names without asking."),
    click.option(
        "--env",
        "env_entries",
        multiple=True,
        metavar="KEY[=VALUE]",
        help="A variable for the server. Without a value, it is taken from your shell.",
    ),
    click.option(
        "--header", "header_entries", multiple=True, metavar="'NAME: VALUE'", help="A header for remote servers."
    ),
    click.option(
        "--timeout",
        type=Seconds(),
        help=f"Limit for the whole conversation with one server.  [default: {DEFAULT_TIMEOUT:g}]",
    ),
    click.option("--allow-private", is_flag=True, help="Let redirects and OAuth lead to private addresses."),
    click.option(
        "--concurrency", type=click.IntRange(min=1), default=8, metavar="N", help="Servers at once.  [default: 8]"
    ),
    section("OAuth", login_options),
    section("Packages and the sandbox", *SANDBOX_OPTIONS),
)
"""How servers are reached. The callback passes them on to `Reach`."""
