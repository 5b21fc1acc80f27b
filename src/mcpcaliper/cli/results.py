"""Writing a result in the format that was asked for."""

from typing import TYPE_CHECKING

from mcpcaliper.checks.result import ScanResult
from mcpcaliper.cli.output import Output, warn
from mcpcaliper.model.settings import Settings

if TYPE_CHECKING:
    from mcpcaliper.contract.result import DiffResult


def write_result(
    destination: Output,
    format_: str,
    verbosity: int,
    *,
    scan: ScanResult | None = None,
    diff: "DiffResult | None" = None,
    summary: bool = False,
    language: str = "en",
) -> None:
    from mcpcaliper.report.formats import render

    width, color = destination.width, destination.color
    text = render(
        format_, scan=scan, diff=diff, width=width, color=color, verbosity=verbosity, summary=summary, language=language
    )
    destination.write(text, for_terminal=format_ == "text")
    for notice in (*(scan.notices if scan else ()), *(diff.notices if diff else ())):
        warn(f"Notice: {notice}")


def load_checks(settings: Settings) -> None:
    """Everything that judging and showing will need, for loading while the servers boot."""
    import mcpcaliper.report.card
    import mcpcaliper.report.formats  # noqa: F401
    from mcpcaliper.checks.assess import warm_up
    from mcpcaliper.checks.judge import check_options

    warm_up(check_options(settings))
