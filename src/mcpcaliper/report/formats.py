"""The one way from a result to its text. Only the renderer that is asked for is imported."""

from importlib import import_module
from typing import TYPE_CHECKING

from mcpcaliper.checks.result import ScanResult
from mcpcaliper.model.vocabulary import FORMATS

if TYPE_CHECKING:
    from mcpcaliper.contract.result import DiffResult

"""Those of every command. A scan by itself also has `html`."""


def render(
    format_: str,
    *,
    scan: ScanResult | None = None,
    diff: "DiffResult | None" = None,
    width: int = 80,
    color: bool = False,
    verbosity: int = 0,
    summary: bool = False,
    language: str = "en",
) -> str:
    """The output of `scan` for a scan, of `diff` for a diff, and of `check` for both. Ends with a newline."""
    if format_ == "html" and scan is not None and diff is None:
        from mcpcaliper.report.site.server_scan import render_scan

        return render_scan(scan, language)
    if format_ not in FORMATS:
        raise ValueError(f"{format_!r} is not one of {', '.join(FORMATS)}")
    module = f"mcpcaliper.report.{'document' if format_ == 'json' else format_}"
    if diff is None:
        if scan is None:
            raise ValueError("there is neither a scan nor a diff to render")
        if format_ == "text":
            from mcpcaliper.report import card

            return card.render(scan, width=width, color=color, verbosity=verbosity, summary=summary)
        return str(import_module(module).render(scan))
    if format_ == "text":
        from mcpcaliper.report import change_card

        return change_card.render(diff, scan, width=width, color=color, verbose=verbosity > 0)
    if format_ == "json":
        from mcpcaliper.report import change_document

        return change_document.render(diff, scan)
    from mcpcaliper.report.change_entries import from_diff

    return str(import_module(module).write(from_diff(diff, scan)))
