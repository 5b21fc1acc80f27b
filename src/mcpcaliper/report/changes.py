"""What every format says of a comparison: its verdict, a change's label, and the change in cost."""

import json
from collections.abc import Iterable

from mcpcaliper.checks.result import ScanResult
from mcpcaliper.contract.result import DiffResult, ServerDiff
from mcpcaliper.model.change import Change
from mcpcaliper.model.vocabulary import CHANGE_CLASSES
from mcpcaliper.report.verdict import Verdict, absence, overall, scan_verdict


def server_verdict(server: ServerDiff, diff: DiffResult) -> Verdict:
    if server.unmeasured:
        return absence(server.unmeasured)
    return "FAIL" if any(map(diff.fails, server.changes)) else "PASS"


def diff_verdict(diff: DiffResult, scan: ScanResult | None) -> Verdict:
    return overall(
        [*(server_verdict(server, diff) for server in diff.servers), *([scan_verdict(scan)] if scan else [])]
    )


def label(change: Change) -> str:
    return change.class_ if change.certain else f"possibly {change.class_}"


def gravity(change: Change) -> int:
    """Lowest for the gravest."""
    return 2 * CHANGE_CLASSES.index(change.class_) + (not change.certain)


def allowed_classes(diff: DiffResult) -> list[str]:
    return [class_ for class_ in CHANGE_CLASSES if class_ in diff.allowed]


def witness_text(change: Change) -> str:
    """Empty without a witness. `{}` is one: a call with no arguments."""
    return "" if change.witness is None else json.dumps(change.witness, ensure_ascii=False)


def token_change(costs: Iterable[tuple[int, int]]) -> str:
    before, after = map(sum, zip(*costs, strict=True))
    if before == after:
        return f"{after:,}, no change"
    share = f", {(after - before) / before:+.1%}" if before else ""
    return f"{before:,} to {after:,} ({after - before:+,}{share})"
