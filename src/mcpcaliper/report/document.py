"""The JSON that `scan` prints. Each field is written out, so that no change to a record can alter the format."""

import json
import math
from typing import Any

from mcpcaliper.checks.result import AnnotationSummary, Asked, Combined, Excused, ScanResult, ServerReport, TokenCost
from mcpcaliper.model.confinement import LaunchRecord
from mcpcaliper.model.finding import Finding
from mcpcaliper.model.version import VERSION

FORMAT = 1

_INDENTED_LEVELS = 4  # the document, `servers`, a server, and its lists: a tool or a finding takes one line
_encode = json.JSONEncoder(allow_nan=False).encode


def render(result: ScanResult) -> str:
    return dumps(scan_document(result))


def scan_document(result: ScanResult) -> dict[str, Any]:
    """What schemas/scan.json describes."""
    return {
        "format": FORMAT,
        "mcpcaliper": VERSION,
        "servers": [_server(report) for report in result.servers],
        "combined": [_combined(group) for group in result.combined],
        "notices": list(result.notices),
    }


def dumps(document: Any) -> str:
    """Strict JSON in printable ASCII, which no terminal acts on and no encoding garbles. Ends with a newline."""
    return _indented(document, 0) + "\n"


def _server(report: ServerReport) -> dict[str, Any]:
    attempt, snapshot, grades = report.attempt, report.attempt.snapshot, report.grades
    return {
        "name": attempt.name,
        "measured_at": attempt.measured_at,
        "address": attempt.address,
        "outcome": attempt.outcome,
        "disabled": attempt.disabled,
        "evidence": attempt.evidence,
        "advice": attempt.advice,
        "liveness": attempt.liveness,
        "states": {
            "transport": attempt.states.transport,
            "protocol": attempt.states.protocol,
            "auth": attempt.states.auth,
            "contract": attempt.states.contract,
        },
        "launch": _launch(attempt.launch) if attempt.launch else None,
        "transport": snapshot.transport if snapshot else None,
        "protocol_version": snapshot.protocol_version if snapshot else None,
        "server_info": snapshot.server_info if snapshot else None,
        "capabilities": snapshot.capabilities if snapshot else None,
        "client_capabilities": snapshot.client_capabilities if snapshot else None,
        "tool_count": len(snapshot.tools) if snapshot else None,
        "tokens": _tokens(report.tokens) if report.tokens else None,
        "annotations": _annotations(report.annotations) if report.annotations else None,
        "baseline_tokens": report.baseline_tokens,
        "grades": {"safety": grades.safety, "efficiency": grades.efficiency} if grades else None,
        "providers": dict(report.providers),
        **({} if report.asked is None else {"asked": [_asked(each) for each in report.asked]}),
        "findings": [_finding(finding) for finding in report.findings],
        "excused": [_excused(excused) for excused in report.excused],
        "deviations": [{"kind": seen.kind, "sample": seen.sample, "count": seen.count} for seen in attempt.deviations],
        "timings": {phase: round(seconds, 4) for phase, seconds in attempt.timings.items()},
        "output_tail": list(attempt.output_tail),
        "instructions": snapshot.instructions if snapshot else None,
        "tools": list(report.tools),
        "prompts": _seen(snapshot.prompts) if snapshot else None,
        "resources": _seen(snapshot.resources) if snapshot else None,
        "resource_templates": _seen(snapshot.resource_templates) if snapshot else None,
    }


def _asked(asked: Asked) -> dict[str, Any]:
    dated, answer = asked.dated, asked.dated.answer
    return {
        "provider": dated.provider,
        "model": dated.model,
        "verdict": answer.verdict,
        "predicted": asked.predicted,
        "disagreement": asked.disagreement,
        "cause": answer.cause,
        "message": answer.message,
        "tokens": asked.request_tokens,
        "tool_tokens": asked.tool_tokens,
        "call": asked.call,
        "settings": dict(dated.settings),
        "answered_at": dated.answered_at,
    }


def _combined(group: Combined) -> dict[str, Any]:
    return {
        "label": group.label,
        "servers": list(group.servers),
        "tool_count": group.tool_count,
        "tokens": group.tokens,
        "providers": dict(group.providers),
        "findings": [_finding(finding) for finding in group.findings],
        "excused": [_excused(excused) for excused in group.excused],
    }


def _launch(launch: LaunchRecord) -> dict[str, Any]:
    return {
        "package": launch.package,
        "version": launch.version,
        "dependencies_sha256": launch.dependencies_sha256,
        "command": list(launch.command),
        "sandbox": dict(launch.sandbox),
        "placeholders": list(launch.placeholders),
    }


def _seen(items: tuple[Any, ...] | None) -> list[Any] | None:
    return None if items is None else list(items)


def _tokens(cost: TokenCost) -> dict[str, Any]:
    low, high = cost.claude_estimate
    return {
        "encoding": cost.encoding,
        "exact": cost.exact,
        "shipped": cost.shipped,
        "floor": cost.floor,
        "ratio": None if cost.ratio is None else round(cost.ratio, 4),
        "instructions": cost.instructions,
        "context_window": cost.context_window,
        "window_share": round(cost.window_share, 6),
        "through_proxy": cost.through_proxy,
        "claude_estimate": {"low": low, "high": high},
        "dearest": [{"tool": tool.name, "tokens": tool.tokens, "parts": dict(tool.parts)} for tool in cost.dearest],
    }


def _annotations(summary: AnnotationSummary) -> dict[str, Any]:
    return {
        "with_hints": summary.with_hints,
        "with_title": summary.with_title,
        "hints": {
            hint: {"true": count.true, "false": count.false, "absent": count.absent}
            for hint, count in summary.hints.items()
        },
        "with_defaults": {
            "read_only": summary.read_only,
            "destructive": summary.destructive,
            "open_world": summary.open_world,
        },
    }


def _excused(excused: Excused) -> dict[str, Any]:
    return {**_finding(excused.finding), "by": excused.by, "reason": excused.reason}


def _finding(finding: Finding) -> dict[str, Any]:
    views = finding.views
    return {
        "rule": finding.rule,
        "category": finding.category,
        "severity": finding.severity,
        "tool": finding.tool,
        "pointer": finding.pointer,
        "message": finding.message,
        "fix": finding.fix,
        "refusals": [
            {
                "provider": refusal.provider,
                "verdict": refusal.verdict,
                "api_message": refusal.api_message,
                "source": refusal.source,
                "date": refusal.date,
            }
            for refusal in finding.refusals
        ],
        "views": {"seen": views.seen, "received": views.received, "decoded": views.decoded} if views else None,
    }


def _indented(value: Any, level: int) -> str:
    """Indenting only the outer levels leaves the bulk to the C encoder, and a deep schema cannot inflate the text."""
    if level >= _INDENTED_LEVELS or not value or not isinstance(value, dict | list):
        try:
            return _encode(value)
        except ValueError:
            return _encode(_finite(value))
    if isinstance(value, dict):
        members = [f"{_encode(str(key))}: {_indented(member, level + 1)}" for key, member in value.items()]
    else:
        members = [_indented(member, level + 1) for member in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    margin = "\n" + "  " * level
    return f"{opening}{margin}  " + f",{margin}  ".join(members) + margin + closing


def _finite(value: Any) -> Any:
    """Null for NaN and the infinities, as the parser reads them."""
    if isinstance(value, dict):
        return {key: _finite(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(member) for member in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
