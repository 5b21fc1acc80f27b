"""Whether a server's first package exists, and whether it can be the server's."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from mcpcaliper.index.journal import Kind
from mcpcaliper.index.listings import Listing, PackageCheck, PackageName
from mcpcaliper.index.stage import Work
from mcpcaliper.model.clock import utc_now
from mcpcaliper.sandbox.installed import InstallError
from mcpcaliper.sandbox.releases import ECOSYSTEMS, last_release

_MCP_APPEARED = "2024-11-25"
_AT_ONCE = 4
_SECONDS = 60
_FAILURES_IN_A_ROW = 8


@dataclass(frozen=True)
class _Seen:
    exists: bool
    released_at: str | None
    checked_at: str


_SEEN = Kind("release", _Seen)


def first_package(listing: Listing) -> PackageName | None:
    """One that can be looked up comes first."""
    return min(listing.packages, key=lambda package: package.ecosystem not in ECOSYSTEMS, default=None)


def stored_check(work: Work, listing: Listing) -> PackageCheck | None:
    package = first_package(listing)
    if not (package and (seen := _SEEN.get(work.store, work.round.id, _key(package)))):
        return None
    early = seen.released_at is not None and seen.released_at < _MCP_APPEARED
    return PackageCheck(
        package=package,
        exists=seen.exists,
        checked_at=seen.checked_at,
        released_at=seen.released_at,
        suspect=f"it was last released before MCP appeared, on {_MCP_APPEARED}" if early else None,
    )


def check_of(work: Work, listing: Listing) -> PackageCheck | None:
    if (package := first_package(listing)) is None:
        return None
    return stored_check(work, listing) or PackageCheck(package=package, exists=None, checked_at=utc_now())


def unchecked(work: Work, listings: Sequence[Listing]) -> list[PackageName]:
    firsts = (first_package(listing) for listing in listings if not stored_check(work, listing))
    return list({_key(package): package for package in firsts if package and package.ecosystem in ECOSYSTEMS}.values())


def look_up(work: Work, listings: Sequence[Listing]) -> list[str]:
    """Stores what it sees. Returns the reason for each look-up that failed."""
    wanted = unchecked(work, listings)
    return asyncio.run(_look_up(work, wanted)) if wanted else []


async def _look_up(work: Work, wanted: Sequence[PackageName]) -> list[str]:
    failures: list[str] = []
    streaks = dict.fromkeys(ECOSYSTEMS, 0)
    queue = iter(enumerate(wanted))

    async def take_turns() -> None:
        for done, package in queue:
            work.progress(done, len(wanted))
            given_up = streaks[package.ecosystem] >= _FAILURES_IN_A_ROW
            failure = "the mirror kept failing" if given_up else await _ask(work, package)
            streaks[package.ecosystem] = streaks[package.ecosystem] + 1 if failure else 0
            if failure:
                failures.append(f"{_key(package)}: {failure}")

    await asyncio.gather(*(take_turns() for _ in range(_AT_ONCE)))
    return failures


async def _ask(work: Work, package: PackageName) -> str | None:
    """The reason goes on the site, so it leaves out the mirror's own words, which name the keeper's hosts."""
    try:
        async with asyncio.timeout(_SECONDS):
            release = await last_release(package.ecosystem, package.name)
    except InstallError as error:
        work.say(f"{_key(package)[:200]} could not be looked up: {error}")
        return "the look-up failed"
    except TimeoutError:
        return f"no answer within {_SECONDS} s"
    _SEEN.put(work.store, work.round.id, _key(package), _Seen(release.exists, release.last_at, utc_now()))
    return None


def _key(package: PackageName) -> str:
    return f"{package.ecosystem}:{package.name}"
