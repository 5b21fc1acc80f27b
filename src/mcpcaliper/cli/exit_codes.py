"""The exit codes of every command. The highest that applies wins."""

from collections.abc import Sequence

from mcpcaliper.checks.result import ScanResult
from mcpcaliper.model.target import BadInputTarget, Target

OK = 0
FINDINGS = 1
BAD_INPUT = 2
NOT_MEASURED = 3


def for_result(result: ScanResult, targets: Sequence[Target]) -> int:
    """`targets` are those of `result.servers`, in the same order."""
    codes = [FINDINGS for group in result.combined if result.fails(group.findings)]
    for target, report in zip(targets, result.servers, strict=True):
        if isinstance(target, BadInputTarget):
            codes.append(BAD_INPUT)
        elif report.outcome != "listed":
            codes.append(NOT_MEASURED)
        elif result.fails(report.findings):
            codes.append(FINDINGS)
    return max(codes, default=OK)
