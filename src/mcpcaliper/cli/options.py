"""Options that several commands share."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from mcpcaliper.cli.login import login_options
from mcpcaliper.cli.sandboxing import SANDBOX_OPTIONS
from mcpcaliper.model.limits import DEFAULT_TIMEOUT

Function = TypeVar("Function", bound=Callable[..., Any])


class CommandAfterDashes(click.Command):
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


def stack(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Several options as one decorator, in the order that help shows them."""

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def output_options(*formats: str) -> Callable[[Function], Function]:
    return stack(
        click.option("--format", "format_", type=click.Choice(formats), default=formats[0], help="Form of the result."),
        click.option("--output", "-o", metavar="FILE", help="Write the result here instead of stdout."),
        click.option("--verbose", "-v", "verbosity", count=True, help="Show more."),
    )


reach_options = stack(
    click.option("--config", "configs", multiple=True, metavar="FILE", help="The servers in an MCP client's config."),
    click.option("--server", "chosen", multiple=True, metavar="NAME", help="Only this one of the servers."),
    click.option("--name", help="The name to give the one server."),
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
    login_options,
    *SANDBOX_OPTIONS,
)
"""How servers are reached. The callback passes them on to `Reach`."""
