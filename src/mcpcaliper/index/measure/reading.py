"""What attempts say about a server. An address that we guessed says less than one that it declared."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from mcpcaliper.index.listings import Listing, Measurement, PackageCheck, Quality
from mcpcaliper.index.measure.ways import Way
from mcpcaliper.index.stage import Work
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.snapshot import is_read_only, tool_name
from mcpcaliper.model.target import HttpTarget
from mcpcaliper.model.vocabulary import OUR_OUTCOMES
from mcpcaliper.sandbox.releases import ECOSYSTEMS
from mcpcaliper.store.runs import load_snapshot

_DESCRIBED = 20
_STATUS = re.compile(r" got HTTP (\d{3})(?:: (.*))?", re.DOTALL)
_PAYMENT = re.compile(r"pay(?:ment|wall|\b)|\bpaid\b|x402|billing|subscri|\bcredits?\b|\bupgrade\b", re.IGNORECASE)
_KEY = re.compile(r"api[ _-]?key|token|credential|secret|auth", re.IGNORECASE)


@dataclass(frozen=True)
class Try:
    way: Way
    attempt: Attempt
    snapshot: str | None
    """The blob that holds it."""

    @property
    def is_live_remote(self) -> bool:
        return self.way.endpoint is not None and self.attempt.liveness == "live"


def as_read(way: Way, attempt: Attempt) -> Attempt:
    status, body = _status(attempt)
    if status == "402" and attempt.outcome == "needs-credentials" and not (_PAYMENT.search(body) or _KEY.search(body)):
        # Hosts answer so for a site that they have closed.
        attempt = replace(attempt, outcome="http-error", liveness="unverified", advice=None)
    if way.guessed and attempt.outcome not in ("listed", "needs-credentials"):
        attempt = replace(attempt, liveness="unverified")
    return attempt


def chosen(tries: Sequence[Try]) -> Try | None:
    """The one that speaks for the server. It is down only if all that it declared is."""

    def is_its_own(one: Try) -> bool:
        return one.snapshot is not None or not (one.way.endpoint and one.way.endpoint.shared)

    def worth(one: Try) -> tuple[bool, ...]:
        attempt = one.attempt
        seen = attempt.outcome not in OUR_OUTCOMES
        return bool(one.snapshot), attempt.liveness == "live", not one.way.guessed, attempt.liveness != "down", seen

    return max(filter(is_its_own, tries), key=worth, default=None)


def measurement_of(
    work: Work, listing: Listing, best: Try | None, place: tuple[int, int] | None, check: PackageCheck | None
) -> Measurement:
    """`place` is the run and the position of `best`."""
    untried = Measurement(
        measured_at=check.checked_at if check else utc_now(),
        place=work.config.place,
        liveness="unverified",
        outcome=None,
        evidence=_why_untried(listing),
        self_hosting=_self_hosting(listing, check),
        package=check,
    )
    if best is None or place is None:
        return untried
    attempt, endpoint, target = best.attempt, best.way.endpoint, best.way.target
    if endpoint and isinstance(target, HttpTarget):
        # With the defaults of its template filled in, since the contest calls it in the same way.
        endpoint = replace(endpoint, url=target.url, headers=tuple(target.headers.items()))
    warm = [attempt.timings[name] for name in ("warm1", "warm2") if name in attempt.timings]
    return replace(
        untried,
        measured_at=attempt.measured_at,
        liveness=attempt.liveness,
        outcome=attempt.outcome,
        evidence=attempt.evidence,
        endpoint=endpoint,
        run=place[0],
        position=place[1],
        barrier=_barrier(attempt),
        error_body=_status(attempt)[1] or None,
        cold_ms=_milliseconds(attempt.timings.get("cold")),
        warm_ms=_milliseconds(min(warm, default=None)),
        quality=quality_of(load_snapshot(work.store, best.snapshot).tools) if best.snapshot else None,
    )


def quality_of(entries: Sequence[Any]) -> Quality:
    """A malformed entry counts as a tool, and for whatever it does have."""
    tools = [entry for entry in entries if isinstance(entry, dict)]
    lengths = [len(text.strip()) if isinstance(text := tool.get("description"), str) else 0 for tool in tools]
    whole = sum(bool(tool_name(tool)) and isinstance(tool.get("inputSchema"), dict) for tool in tools)
    return Quality(
        tools=len(entries),
        malformed=len(entries) - whole,
        described=sum(length >= _DESCRIBED for length in lengths),
        median_description=statistics.median(lengths) if lengths else None,
        with_inputs=sum(bool(_object(_object(tool, "inputSchema"), "properties")) for tool in tools),
        with_output_schema=sum(bool(_object(tool, "outputSchema")) for tool in tools),
        annotated=sum(bool(_object(tool, "annotations")) for tool in tools),
        read_only=sum(map(is_read_only, tools)),
    )


def _object(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _status(attempt: Attempt) -> tuple[str | None, str]:
    """The HTTP status that ended an attempt, and the start of its body."""
    found = _STATUS.search(attempt.evidence.partition(" (WWW-Authenticate: ")[0])
    return (found[1], found[2] or "") if found else (None, "")


def _barrier(attempt: Attempt) -> Literal["credentials", "payment"] | None:
    if attempt.outcome == "needs-credentials":
        status, body = _status(attempt)
        return "payment" if status == "402" and _PAYMENT.search(body) else "credentials"
    wants_key = attempt.outcome == "needs-config" and re.search(r"(?i)\{[^{}]*(?:key|token|secret)", attempt.evidence)
    return "credentials" if wants_key else None


def _why_untried(listing: Listing) -> str:
    if listing.endpoints:
        return "the only addresses found are in other projects' READMEs too, and gave no tools"
    return "it has no endpoint, and its package was not run" if listing.packages else "no endpoint or package was found"


def _self_hosting(listing: Listing, check: PackageCheck | None) -> Literal["packaged", "source-only", "unknown"]:
    if check and check.exists is None:
        # An image cannot be looked up, so its publisher's word stands. A look-up that failed shows nothing.
        declared = check.package.ecosystem not in ECOSYSTEMS and check.package.provenance == "registry"
        return "packaged" if declared else "unknown"
    if check and check.exists and not check.suspect:
        return "packaged"
    return "source-only" if listing.repository and listing.repository.public else "unknown"


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 1)
