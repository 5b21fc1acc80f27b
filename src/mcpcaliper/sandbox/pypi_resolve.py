"""Choosing versions. pip would fetch and build a dependency that is given as a URL before it could be refused."""

import contextlib
import functools
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import resolvelib
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name
from packaging.version import Version

from mcpcaliper.sandbox.installed import InstallError
from mcpcaliper.sandbox.pypi_archives import Wheel
from mcpcaliper.sandbox.pypi_environment import Environment
from mcpcaliper.sandbox.pypi_index import Index, Link
from mcpcaliper.sandbox.pypi_work import Work

_WHEEL = re.compile(r"([\w.]+)-([\w.!+]+)(?:-\d[\w.]*)?-([\w.]+-[\w.]+-[\w.]+)\.whl", re.ASCII)
_SOURCE = re.compile(r"([\w.-]+)-(\d[\w.!+]*)\.(?:tar\.gz|tar\.bz2|tar\.xz|tgz|zip)", re.ASCII)
_LOCATION = re.compile(r"://|@|^\s*(\.|/|file:|-)")
_PYTHON = "<python>"
_MAX_ROUNDS = 20_000

Key = tuple[str, frozenset[str]]


@dataclass(frozen=True)
class Need:
    name: str
    extras: frozenset[str] = frozenset()
    versions: SpecifierSet = field(default_factory=SpecifierSet)

    def __str__(self) -> str:
        return f"{self.name}{self.versions}"


@dataclass(frozen=True)
class Release:
    """One file of one version. `rank` is None if the file does not fit the sandbox's Python."""

    name: str
    version: Version
    link: Link
    rank: int | None

    @property
    def is_source(self) -> bool:
        return not self.link.filename.endswith(".whl")

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class _Choice:
    release: Release
    extras: frozenset[str]


def needs_of(owner: str, lines: Iterable[str], markers: Mapping[str, str], extras: Iterable[str] = ()) -> list[Need]:
    """The requirements that apply here. One that names a place instead of a version is refused."""
    needs = []
    for line in lines:
        try:
            parsed = Requirement(line)
            if parsed.marker and not any(parsed.marker.evaluate({**markers, "extra": e}) for e in ("", *extras)):
                continue
        except (ValueError, LookupError, RecursionError):
            if _LOCATION.search(line):
                raise _refusal(owner, line) from None
            raise InstallError("broken-package", f"{owner} has a malformed requirement: {line[:200]}") from None
        if parsed.url:
            raise _refusal(owner, f"{parsed.name} @ {parsed.url}")
        wanted = frozenset(map(canonicalize_name, parsed.extras))
        needs.append(Need(canonicalize_name(parsed.name), wanted, parsed.specifier))
    return needs


def _refusal(owner: str, dependency: str) -> InstallError:
    shown = re.sub(r"(?<=://)[^/@]*@", "", dependency)[:200]
    return InstallError(
        "skipped",
        f"{owner} depends on {shown}, and Git, URL and file dependencies are refused",
        "Ask the publisher to depend on a release in the package index.",
    )


class Catalogue:
    """The files of each project, judged against one Python."""

    def __init__(self, index: Index, environment: Environment, work: Work) -> None:
        self.markers = environment.markers
        self.python = self.markers["python_full_version"].rstrip("+")
        self._index = index
        self._work = work
        self._ranks = {tag: rank for rank, tag in reversed(list(enumerate(environment.tags)))}
        # A project has thousands of files, and few distinct tags, versions and Python ranges.
        self._rank = functools.cache(self._rank_of)
        self._version = functools.cache(Version)
        self.allows = functools.cache(self._allows)

    async def releases(self, name: str) -> list[Release]:
        """Newest first, and within a version the best file first."""
        return await self._work.once(("releases", name), lambda: self._releases(name))

    async def _releases(self, name: str) -> list[Release]:
        releases = []
        for link in await self._index.links(name):
            match = _WHEEL.fullmatch(link.filename) or _SOURCE.fullmatch(link.filename)
            if match and canonicalize_name(match[1]) == name:
                with contextlib.suppress(ValueError):  # a version from before PEP 440
                    rank = self._rank(match[3]) if match.re is _WHEEL else len(self._ranks)
                    fits = self.allows(link.requires_python)
                    releases.append(Release(name, self._version(match[2]), link, rank if fits else None))
        return sorted(releases, key=lambda r: (r.version, not r.link.yanked, -(r.rank or 0)), reverse=True)

    def _rank_of(self, tags: str) -> int | None:
        return min((self._ranks[name] for tag in parse_tag(tags) if (name := str(tag)) in self._ranks), default=None)

    def _allows(self, requires_python: str | None) -> bool:
        try:
            return SpecifierSet(requires_python or "").contains(self.python, prereleases=True)
        except InvalidSpecifier:
            return True


def _matching(releases: Sequence[Release], needs: Sequence[Need]) -> list[Release]:
    """The best file of each version that will do. A yanked one has to be pinned (PEP 592)."""
    versions = functools.reduce(lambda both, need: both & need.versions, needs, SpecifierSet())
    is_pinned = any(clause.operator in ("==", "===") and "*" not in clause.version for clause in versions)
    best: dict[Version, Release] = {}
    for release in releases:
        if release.rank is not None and (is_pinned or not release.link.yanked):
            best.setdefault(release.version, release)
    return [best[version] for version in versions.filter(best)]


class Resolver(resolvelib.AbstractProvider[Need, _Choice, Key]):
    """resolvelib calls back on a thread, which waits for what the event loop fetches."""

    def __init__(self, catalogue: Catalogue, wheel_of: Callable[[Release], Awaitable[Wheel]], work: Work) -> None:
        self._catalogue = catalogue
        self._wheel_of = wheel_of
        self._work = work

    async def resolve(self, needs: Sequence[Need]) -> list[Wheel]:
        solver = resolvelib.Resolver(self, resolvelib.BaseReporter[Need, _Choice, Key]())
        try:
            result = await self._work.in_thread(lambda: solver.resolve(needs, max_rounds=_MAX_ROUNDS))
        except resolvelib.ResolutionImpossible as error:
            raise await self._explain([(cause.requirement, cause.parent) for cause in error.causes]) from None
        except resolvelib.ResolutionTooDeep:
            raise InstallError("instrument-error", "gave up looking for versions that fit together") from None
        return [await self._wheel_of(choice.release) for choice in result.mapping.values() if not choice.extras]

    def identify(self, requirement_or_candidate: Need | _Choice) -> Key:
        item = requirement_or_candidate
        return item.name if isinstance(item, Need) else item.release.name, item.extras

    def get_preference(
        self,
        identifier: Key,
        resolutions: Mapping[Key, _Choice],
        candidates: Mapping[Key, Iterator[_Choice]],
        information: Mapping[Key, Iterator[Any]],
        backtrack_causes: Sequence[Any],
    ) -> tuple[bool, bool, bool, bool, str]:
        """The most constrained first, which backtracks least."""
        operators = {clause.operator for known in information[identifier] for clause in known.requirement.versions}
        in_conflict = any(self.identify(cause.requirement) == identifier for cause in backtrack_causes)
        return (
            "==" not in operators,
            not in_conflict,
            not identifier[1],
            not operators & {"<", "<=", "~="},
            identifier[0],
        )

    def find_matches(
        self,
        identifier: Key,
        requirements: Mapping[Key, Iterator[Need]],
        incompatibilities: Mapping[Key, Iterator[_Choice]],
    ) -> list[_Choice]:
        name, extras = identifier
        if name == _PYTHON:
            return []
        releases = self._work.wait(("wanted", name), lambda: self._catalogue.releases(name))
        needs = [*requirements[identifier], *(requirements.get((name, frozenset()), ()) if extras else ())]
        ruled_out = {choice.release.version for choice in incompatibilities[identifier]}
        return [_Choice(release, extras) for release in _matching(releases, needs) if release.version not in ruled_out]

    def is_satisfied_by(self, requirement: Need, candidate: _Choice) -> bool:
        return requirement.versions.contains(candidate.release.version, prereleases=True)

    def get_dependencies(self, candidate: _Choice) -> list[Need]:
        return self._work.wait((self, candidate), lambda: self._dependencies(candidate))

    async def _dependencies(self, choice: _Choice) -> list[Need]:
        release = choice.release
        wheel = await self._wheel_of(release)
        if not self._catalogue.allows(wheel.requires_python):
            return [Need(_PYTHON, versions=SpecifierSet(wheel.requires_python or ""))]
        needs = needs_of(str(release), wheel.requires, self._catalogue.markers, choice.extras)
        for need in needs:
            self._work.once(("ahead", need.name), functools.partial(self._fetch_ahead, need))
        itself = Need(release.name, versions=SpecifierSet(f"=={release.version}"))
        return [itself, *needs] if choice.extras else needs

    async def _fetch_ahead(self, need: Need) -> None:
        """The resolver asks for one file at a time, and nearly always for this one. Nothing is built on a guess."""
        likely = _matching(await self._catalogue.releases(need.name), [need])
        if likely and not likely[0].is_source:
            await self._wheel_of(likely[0])

    async def _explain(self, causes: Sequence[tuple[Need, _Choice | None]]) -> InstallError:
        for need, parent in causes:
            owner = parent.release if parent else None
            if need.name == _PYTHON:
                return self._wrong_python(f"{owner} requires Python {need.versions}")
            releases = await self._catalogue.releases(need.name)
            if _matching(releases, [need]):
                continue
            asked = f"{need} (which {owner} needs)" if owner else str(need)
            unfit = [r for r in releases if r.rank is None and need.versions.contains(r.version, prereleases=True)]
            if unfit and not self._catalogue.allows(unfit[0].link.requires_python):
                return self._wrong_python(f"{asked} requires Python {unfit[0].link.requires_python}")
            if unfit:
                return self._wrong_python(f"{asked} is built only for others, such as {unfit[0].link.filename}")
            newest = next((f"; its newest version is {r.version}" for r in releases if not r.link.yanked), "")
            return InstallError(
                "package-unavailable",
                f"the package index has no {asked}{newest}",
                "Check the name and the version, and which index pip is set to use.",
            )
        clashes = dict.fromkeys(f"{parent.release if parent else 'it'} needs {need}" for need, parent in causes)
        return InstallError("broken-package", f"its dependencies conflict: {'; '.join(list(clashes)[:4])}")

    def _wrong_python(self, reason: str) -> InstallError:
        here = f"Python {self._catalogue.python} on {self._catalogue.markers['sys_platform']}"
        advice = "Run mcpcaliper with a Python, and on a system, that the package supports."
        return InstallError("runtime-version", f"{reason}, and this is {here}", advice)
