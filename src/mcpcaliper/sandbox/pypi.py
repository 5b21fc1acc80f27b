"""Installing a Python package. The host downloads and unpacks; the package's code runs only inside the sandbox."""

import contextlib
import errno
import functools
import itertools
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from mcpcaliper.model.target import PackageTarget
from mcpcaliper.model.vocabulary import Outcome
from mcpcaliper.sandbox.base import Sandbox
from mcpcaliper.sandbox.folders import delete
from mcpcaliper.sandbox.installed import Installed, InstallError, dependencies_hash
from mcpcaliper.sandbox.pypi_archives import Wheel, read_build_system, read_wheel, unpack_wheel
from mcpcaliper.sandbox.pypi_build import Build
from mcpcaliper.sandbox.pypi_environment import Environment, compile_bytecode, create_environment
from mcpcaliper.sandbox.pypi_index import Index
from mcpcaliper.sandbox.pypi_resolve import Catalogue, Need, Release, Resolver, needs_of
from mcpcaliper.sandbox.pypi_settings import read_settings
from mcpcaliper.sandbox.pypi_work import Work

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_PACKAGE = re.compile(rf"({_NAME})(?:\[( *{_NAME} *(?:, *{_NAME} *)*)\])?")
_ARCHIVE = re.compile(r"\.(whl|zip|tgz|tar|tar\.(gz|bz2|xz))$", re.IGNORECASE)


async def install(target: PackageTarget, folder: Path, sandbox: Sandbox) -> Installed:
    """Raises `InstallError`. The caller holds the deadline, by cancelling."""
    need = _requested(target)
    work = Work(sandbox.limits.disk_bytes)
    try:
        async with contextlib.AsyncExitStack() as stack:
            index = Index(await read_settings(), work)
            stack.push_async_callback(index.close)
            stack.push_async_callback(work.end)
            environment = await create_environment(folder, sandbox)
            supply = _Supply(folder / "staging", index, environment, sandbox, work, target.grants.network)
            wheels = await supply.resolve([need])
            # Last, so that no dependency's file replaces one of the package's own.
            wheels.sort(key=lambda wheel: wheel.name == need.name)
            scripts, _ = await supply.unpack(wheels, environment)
        shutil.rmtree(folder / "staging")
    except OSError as error:
        # A decompressor's complaint has no error number.
        outcome: Outcome = "broken-package" if error.errno in (None, errno.ENAMETOOLONG) else "instrument-error"
        raise InstallError(outcome, f"cannot unpack {need.name}: {error.strerror or error}") from None
    script = _choose_script(need.name, target.executable, scripts[need.name], scripts)
    is_python = next(found[script] for found in reversed(scripts.values()) if script in found)
    await compile_bytecode(environment, folder, sandbox)
    return Installed(
        command=(*[environment.python] * is_python, environment.scripts + script),
        runtimes=("python",),
        version=wheels[-1].version,
        dependencies_sha256=dependencies_hash(f"{wheel.name}@{wheel.version}" for wheel in wheels),
        env=environment.env,
    )


def _requested(target: PackageTarget) -> Need:
    match = _PACKAGE.fullmatch(target.package) if len(target.package) < 300 else None
    if not match or _ARCHIVE.search(match[1]):
        raise InstallError(
            "skipped",
            f"{target.package[:200]!r} is not the name of a Python package",
            "Name it as pypi:NAME or pypi:NAME==VERSION. Paths, archives and URLs are refused.",
        )
    try:
        pin = "" if target.version in (None, "", "latest") else f"=={Version(target.version or '')}"
    except ValueError:
        raise InstallError(
            "skipped", f"{str(target.version)[:200]!r} is not a version", "Give one exact version, or none."
        ) from None
    extras = frozenset(canonicalize_name(extra) for extra in re.findall(_NAME, match[2] or ""))
    return Need(canonicalize_name(match[1]), extras, SpecifierSet(pin))


def _choose_script(
    package: str, asked: str | None, own: Mapping[str, bool], everyones: Mapping[str, Mapping[str, bool]]
) -> str:
    """A script that is asked for, or named like the package, may come from a dependency."""
    available = [*own, *itertools.chain.from_iterable(everyones.values())]
    wanted = asked or package
    alike = [name for name in available if canonicalize_name(name.removesuffix(".exe")) == canonicalize_name(wanted)]
    if alike:
        return wanted if wanted in alike else alike[0]
    if not asked and len(own) == 1:
        return next(iter(own))
    has = f"its executables are {', '.join(sorted(own)[:20])}" if own else "it has none at all"
    raise InstallError(
        "no-entry-point",
        f"{package} has no executable named {wanted}; {has}",
        f"Its publisher can add a script named {package} under [project.scripts].",
    )


class _Supply:
    """Turns requirements into wheels, building those that exist only as source."""

    def __init__(
        self, staging: Path, index: Index, environment: Environment, sandbox: Sandbox, work: Work, network: bool
    ) -> None:
        staging.mkdir()
        self._paths = (staging / str(number) for number in itertools.count())
        self._index = index
        self._catalogue = Catalogue(index, environment, work)
        self._sandbox = sandbox
        self._work = work
        self._network = network

    async def resolve(self, needs: Sequence[Need], building: tuple[Release, ...] = ()) -> list[Wheel]:
        async def wheel_of(release: Release) -> Wheel:
            if release in building:
                raise InstallError("broken-package", f"{release} is needed to build itself")
            return await self._work.once(release, lambda: self._obtain(release, building))

        return await Resolver(self._catalogue, wheel_of, self._work).resolve(needs)

    async def unpack(self, wheels: Sequence[Wheel], into: Environment) -> tuple[dict[str, dict[str, bool]], int]:
        """Returns each project's scripts, and the space taken."""
        scripts, total = {}, 0
        for wheel in wheels:
            unpack = functools.partial(unpack_wheel, wheel, into.scheme, into.python, self._work)
            scripts[wheel.name], size = await self._work.in_thread(unpack)
            total += size
        return scripts, total

    async def _obtain(self, release: Release, building: tuple[Release, ...]) -> Wheel:
        ending = re.search(r"(\.tar)?\.\w+$", release.link.filename)
        path = next(self._paths).with_suffix(ending[0] if ending else "")
        await self._index.download(release.link, path)
        if release.is_source:
            path = await self._build(path, (*building, release))
        return await self._work.in_thread(lambda: read_wheel(path, release.name, release.version))

    async def _build(self, archive: Path, building: tuple[Release, ...]) -> Path:
        """A backend may ask for more once it runs. Those go into a new folder: the first is hostile by then."""
        release, work, markers = building[-1], self._work, self._catalogue.markers
        owner = f"the build of {release}"
        system = await work.in_thread(lambda: read_build_system(archive, release.name, work))
        needs = needs_of(owner, system.requires, markers)
        built = next(self._paths)
        for may_ask in (True, False):
            wheels = await self.resolve(needs, building)
            folder = next(self._paths)
            folder.mkdir()
            environment = await create_environment(folder, self._sandbox)
            _, size = await self.unpack(wheels, environment)
            source = Path(shutil.copyfile(archive, folder / archive.name))
            build = Build(str(release), source, system, environment, self._sandbox, self._network)
            further = needs_of(owner, await build.further_requirements(), markers) if may_ask else []
            if not further:
                with await build.wheel() as file:
                    await work.in_thread(functools.partial(work.copy, file, built))
            await work.in_thread(functools.partial(delete, str(folder)))
            work.spend(-size)
            if not further:
                break
            needs += further
        return built
