"""The options that change a judgement, and their place above the settings file."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from mcpcaliper.cli.groups import FILE
from mcpcaliper.cli.options import Function, WordList, section, stack
from mcpcaliper.model.limits import DEFAULT_CONTEXT_WINDOW
from mcpcaliper.model.settings import Settings
from mcpcaliper.model.vocabulary import PROVIDERS, SEVERITIES, TOKENIZERS
from mcpcaliper.targets.settings import find_settings, read_settings

# None of these has a default of its own, so that one left out falls to the settings file.
settings_options = stack(
    click.option(
        "--tokenizer", type=click.Choice(TOKENIZERS), help=f"How tokens are counted.  [default: {TOKENIZERS[0]}]"
    ),
    click.option(
        "--settings", "settings_file", type=FILE, metavar="FILE", help="Use this in place of mcpcaliper.toml."
    ),
    click.option("--no-settings", is_flag=True, help="Read no settings file."),
)


def judge_options(fail_on: str = "error") -> Callable[[Function], Function]:
    """`fail_on` is the default that help names."""
    return section(
        "Judging",
        click.option(
            "--fail-on",
            type=click.Choice([*SEVERITIES, "never"]),
            help=f"The least severity that gives exit code 1.  [default: {fail_on}]",
        ),
        click.option(
            "--provider",
            "providers",
            type=WordList(PROVIDERS),
            multiple=True,
            metavar="NAME,...",
            help=f"Whose refusals count: {', '.join(PROVIDERS)}. The first three do, unless you name one of them.",
        ),
        click.option(
            "--max-tokens", type=click.IntRange(min=0), metavar="N", help="A budget for each server's tool list."
        ),
        click.option(
            "--context-window",
            type=click.IntRange(min=1),
            metavar="N",
            help=f"The model's context, in tokens, that the cost is a share of.  [default: {DEFAULT_CONTEXT_WINDOW}]",
        ),
        settings_options,
    )


def take_settings(values: dict[str, Any]) -> Settings:
    """Remove the values of `judge_options` from a callback's, and lay them over the file's. Fills in `timeout`."""
    named, unwanted = values.pop("settings_file", None), values.pop("no_settings", False)
    settings = Settings() if unwanted else read_settings(named) if named else find_settings(Path.cwd())
    values["providers"] = tuple(dict.fromkeys(name for names in values.get("providers", ()) for name in names)) or None
    typed = {field.name: values.pop(field.name, None) for field in fields(Settings)}
    settings = replace(settings, **{name: value for name, value in typed.items() if value is not None})
    values["timeout"] = settings.timeout
    return settings
