"""`mcpcaliper search`."""

from typing import TYPE_CHECKING, Any

import click

from mcpcaliper.cli import exit_codes
from mcpcaliper.cli.groups import FILE, FOLDER
from mcpcaliper.cli.options import CommandAfterDashes, output_options, reach_options, stack
from mcpcaliper.cli.output import Output, Progress, warn
from mcpcaliper.cli.reach import Reach
from mcpcaliper.model.errors import InputError
from mcpcaliper.report.escape import visible

if TYPE_CHECKING:
    from mcpcaliper.proxy.catalog import Entry
    from mcpcaliper.proxy.search import Embedder

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

semantic_options = stack(
    click.option("--semantic", is_flag=True, help="Search by meaning too. Downloads a model on first use."),
    click.option(
        "--model",
        type=FOLDER,
        metavar="ID|FOLDER",
        help=f"The ONNX embedding model; implies --semantic.  [default: {DEFAULT_MODEL}]",
    ),
)


def take_embedder(values: dict[str, Any]) -> "Embedder | None":
    """Removes the values of `semantic_options`, and loads the model if they ask for one."""
    semantic, model = values.pop("semantic"), values.pop("model")
    if not (semantic or model):
        return None
    from mcpcaliper.proxy.search import Embedder

    with Progress("Loading the embedding model"):  # the hub shows its own bar for a download
        return Embedder(model or DEFAULT_MODEL)


@click.command("search", cls=CommandAfterDashes)
@click.argument("query")
@click.argument("words", type=FILE, metavar="[TARGET]...", nargs=-1)
@click.option("--limit", type=click.IntRange(1, 100), default=5, metavar="N", help="Hits at most.  [default: 5]")
@semantic_options
@output_options("text", "json")
@reach_options
def command(
    query: str,
    words: tuple[str, ...],
    command: tuple[str, ...] | None,
    limit: int,
    format_: str,
    output: str | None,
    verbosity: int,
    **values: Any,
) -> int:
    """Show what the proxy's tool_search would answer.

    Targets are as for `scan`. No tool is called.

    \b
    Examples:
      mcpcaliper search "open a pull request" tools.json
      mcpcaliper search "read a file" --config .mcp.json --semantic
      mcpcaliper search "add a note" -- node build/index.js
    """
    from mcpcaliper.checks.disclosure import hit_line
    from mcpcaliper.proxy.catalog import Catalog, prefixes
    from mcpcaliper.proxy.review import review
    from mcpcaliper.report.document import dumps

    if not query.strip():
        raise InputError("the query is empty; say in a few words what the tool should do")
    destination = Output(output)
    embedder = take_embedder(values)
    reach = Reach.of(values)
    targets = reach.select(reach.named(words, command) or reach.discovered())
    attempts = reach.probe(targets, meanwhile=lambda: None)

    tried = {target.name: attempt for target, attempt in zip(targets, attempts, strict=True) if not attempt.disabled}
    reviews = {name: review(one.snapshot, locked=False, approved=None) for name, one in tried.items() if one.snapshot}
    absent = {name: f"{one.outcome}: {one.evidence}" for name, one in tried.items() if name not in reviews}
    with Progress("Indexing the tools"):
        catalog = Catalog(reviews, prefixes(list(tried)), embedder)
    hits = [(entry, hit_line(entry.name, entry.tool)) for entry in catalog.search(query, limit)]

    for name, withheld in catalog.withheld.items():
        warn(f"Withheld {name}: {withheld.reason}" + f" ({withheld.detail})" * bool(verbosity))
    for name, why in absent.items():
        warn(f"Not searched: {name} ({why})")
    if format_ == "json":
        document = {
            "format": 1,
            "query": query,
            "semantic": embedder is not None,
            "tools": len(catalog.entries),
            "hits": [_hit(entry, line) for entry, line in hits],
            "withheld": {name: withheld.reason for name, withheld in catalog.withheld.items()},
            "not_searched": absent,
        }
        destination.write(dumps(document))
    else:
        destination.write("\n".join(visible(line) for _, line in hits) or catalog.no_match, for_terminal=True)
    return exit_codes.for_attempts(targets, attempts)


def _hit(entry: "Entry", line: str) -> dict[str, str]:
    return {"name": entry.name, "server": entry.server, "tool": entry.tool["name"], "line": line}
