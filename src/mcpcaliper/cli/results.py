"""Writing a result in the format that was asked for."""

from importlib import import_module

from mcpcaliper.checks.result import ScanResult
from mcpcaliper.cli.output import Output, warn

FORMATS = ("text", "json", "sarif", "junit", "markdown")


def write_result(result: ScanResult, destination: Output, format_: str, verbosity: int, *, summary: bool) -> None:
    if format_ == "text":
        from mcpcaliper.report.card import render

        text = render(result, width=destination.width, color=destination.color, verbosity=verbosity, summary=summary)
    else:
        text = import_module(f"mcpcaliper.report.{'document' if format_ == 'json' else format_}").render(result)
    destination.write(text, for_terminal=format_ == "text")
    for notice in result.notices:
        warn(f"Notice: {notice}")
