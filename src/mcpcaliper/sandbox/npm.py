"""Installing an `npm:` target: download on the host, then run its scripts in the sandbox."""

import json
import os
import re
from pathlib import Path
from typing import Any

from mcpcaliper.model.target import PackageTarget
from mcpcaliper.sandbox import layout
from mcpcaliper.sandbox.base import Sandbox
from mcpcaliper.sandbox.installed import Installed, InstallError, dependencies_hash
from mcpcaliper.sandbox.npm_download import download, host_path
from mcpcaliper.sandbox.npm_scripts import Build, run_scripts

NAME = re.compile(r"@\w[\w.~-]*/[\w~-][\w.~-]*|[A-Za-z0-9][\w.~-]*", re.ASCII)
# A version, a range or a tag. Every other kind of source has a slash or a colon, a leading dot or an archive's ending.
_VERSION = re.compile(r"(?!.*\.(?:tgz|tar|tar.gz) *$)[\w^~<>=*][\w.+^~<>=*| -]*", re.ASCII | re.IGNORECASE)
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall")
_BIN = "node_modules/.bin"


async def install(target: PackageTarget, folder: Path, sandbox: Sandbox) -> Installed:
    """Install into the empty `folder`. Raises `InstallError`. The caller holds the deadline, by cancelling."""
    name, wanted = target.package, target.version or "*"
    if len(name) > 214 or not NAME.fullmatch(name):
        raise InstallError("skipped", f"{name[:220]!r} is not the name of an npm package")
    if len(wanted) > 256 or not _VERSION.fullmatch(wanted):
        raise InstallError("skipped", f"{wanted[:260]!r} is not a version, a range or a tag")
    await download(name, wanted, folder, sandbox)

    # All that the host needs is read now, while the folder holds only what npm unpacked.
    packages = _take_lock(folder)
    own = packages.get(f"node_modules/{name}")
    if own is None:
        raise InstallError("instrument-error", f"npm reported success, but did not install {name}")
    builds = [build for place, entry in packages.items() if (build := _build(folder, place, entry))]
    programs = {key: file for key, file in own.get("bin", {}).items() if Path(key).name == key and "\0" not in file}
    program = _choose_program(target, programs)
    file = (folder / "node_modules" / name / programs[program]).resolve()
    # An install script may yet make the file.
    if not file.is_relative_to(folder.resolve()) or not (builds or file.is_file()):
        evidence = f"{name} declares the executable {program}, but does not contain {programs[program]}"
        raise InstallError("no-entry-point", evidence[:600])
    link = _link(folder.resolve(), program, file)
    if builds:
        await run_scripts(builds, folder, sandbox, network=target.grants.network)
    return Installed(
        command=(f"{sandbox.inside(folder)}/{link}",),
        runtimes=("node",),
        env={"PATH": _search_path(folder, sandbox)},
        version=str(own.get("version", "")),
        dependencies_sha256=dependencies_hash(
            f"{entry.get('name') or place.rpartition('node_modules/')[2]}@{entry.get('version', '')}"
            for place, entry in packages.items()
        ),
    )


def _search_path(folder: Path, sandbox: Sandbox) -> str:
    """As under npx, the dependencies' executables come first: a shebang may name one, such as `tsx`."""
    own = f"{sandbox.inside(folder)}/{_BIN}"
    return f"{own}:{layout.PROGRAMS}:{layout.SYSTEM_PATH}" if sandbox.confines else own + os.pathsep + host_path()


def _read_object(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def _take_lock(folder: Path) -> dict[str, dict[str, Any]]:
    """What npm installed, by place. The locks are removed: they hold the mirror's address, with any password in it."""
    lock = folder / "node_modules" / ".package-lock.json"
    packages: dict[str, dict[str, Any]] = _read_object(lock).get("packages", {})
    lock.unlink(missing_ok=True)
    (folder / "package-lock.json").unlink(missing_ok=True)
    return packages


def _build(folder: Path, place: str, entry: dict[str, Any]) -> Build | None:
    """Goes by the files, because not every mirror says which packages have scripts."""
    manifest = _read_object(folder / place / "package.json")
    scripts = manifest.get("scripts")
    scripted = isinstance(scripts, dict) and any(map(scripts.get, _INSTALL_SCRIPTS))
    native = (folder / place / "binding.gyp").is_file()
    if scripted or (native and manifest.get("gypfile") is not False):
        return Build(place=place, optional=bool(entry.get("optional")), native=native)
    return None


def _choose_program(target: PackageTarget, programs: dict[str, str]) -> str:
    """As npx does: the only one under whatever names, or else the one that is named after the package."""
    if not programs:
        raise InstallError("no-entry-point", f"{target.package} declares no executable")
    if not target.executable and len(set(programs.values())) == 1:
        return next(iter(programs))
    wanted = target.executable or target.package.rpartition("/")[2]
    if wanted not in programs:
        evidence = f"{target.package} has no executable named {wanted}; it has {', '.join(sorted(programs))}"
        raise InstallError("no-entry-point", evidence[:600])
    return wanted


def _link(folder: Path, program: str, file: Path) -> str:
    """The program's link, made anew because npm gives it to any dependency of the same name that sorts first."""
    if os.name == "nt":
        return f"{_BIN}/{program}.cmd"
    link = folder / _BIN / program
    try:
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(file, link.parent))
        if file.is_file():
            file.chmod(0o755)
    except (OSError, ValueError) as error:
        raise InstallError("no-entry-point", f"{program[:200]!r} cannot be the name of an executable") from error
    return f"{_BIN}/{program}"
