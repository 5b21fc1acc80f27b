"""Reading wheels and source distributions on the host. Nothing in them runs here, and no link is made."""

import bz2
import configparser
import contextlib
import gzip
import io
import lzma
import re
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path, PureWindowsPath
from typing import IO, Any, cast

from packaging.utils import canonicalize_name
from packaging.version import Version

from mcpcaliper.model.limits import MIB
from mcpcaliper.sandbox.installed import InstallError
from mcpcaliper.sandbox.pypi_work import Work

_MAX_METADATA_BYTES = 8 * MIB
_MAX_HEADER_BYTES = 128 * MIB
_SCRIPT_NAME = re.compile(r"\w[\w.+-]*")
_ENTRY_POINT = re.compile(r"([\w.]+)\s*:\s*([\w.]+)\s*(\[.*\])?")
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, configparser.Error, EOFError, RuntimeError),
    *(ValueError, FileExistsError, IsADirectoryError, NotADirectoryError),
)


@dataclass(frozen=True, kw_only=True)
class Wheel:
    path: Path
    name: str
    version: str
    info_folder: str
    requires: tuple[str, ...]
    requires_python: str | None


@dataclass(frozen=True, kw_only=True)
class BuildSystem:
    """The defaults are PEP 517's, for a project with only a setup.py."""

    requires: tuple[str, ...] = ("setuptools>=40.8.0",)
    backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


@contextlib.contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InstallError("broken-package", f"{what} cannot be installed: {error}") from None


def _text(file: IO[bytes]) -> str:
    with file:
        data = file.read(_MAX_METADATA_BYTES + 1)
    if len(data) > _MAX_METADATA_BYTES:
        raise ValueError("its metadata is too large")
    return data.decode(errors="replace")


def read_wheel(path: Path, project: str, version: Version) -> Wheel:
    with _reading(f"the wheel of {project}"), zipfile.ZipFile(path) as archive:
        found = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        if len(found) != 1:
            raise ValueError("it does not have exactly one METADATA file")
        fields = HeaderParser().parsestr(_text(archive.open(found[0])))
        if canonicalize_name(fields.get("Name", "").strip()) != project:
            raise ValueError(f"its metadata names another project, {fields['Name']!r}")
        if Version(Version(fields.get("Version", "")).public) != Version(version.public):
            raise ValueError(f"it is listed as {version}, but its metadata says {fields['Version']}")
    return Wheel(
        path=path,
        name=project,
        version=str(version),
        info_folder=found[0].partition("/")[0],
        requires=tuple(" ".join(line.split()) for line in fields.get_all("Requires-Dist", [])),
        requires_python=fields["Requires-Python"],
    )


def unpack_wheel(wheel: Wheel, scheme: Mapping[str, Path], python: str, work: Work) -> tuple[dict[str, bool], int]:
    """Returns the wheel's scripts, each with whether it is Python, and the space taken. `python` is as seen inside."""
    scripts: dict[str, bool] = {}
    size = 0
    shebang = f"#!{python}\n".encode()
    if " " in python:  # a shebang cannot quote
        shebang = f"#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''\n".encode()
    with _reading(f"the wheel of {wheel.name}"), zipfile.ZipFile(wheel.path) as archive:
        for member in archive.infolist():
            if member.is_dir():
                continue
            kind, path = _destination(member.filename, scheme)
            is_script = path.parent == scheme["scripts"]
            if path.is_symlink():  # the environment's interpreter, which lies outside
                raise ValueError(f"{member.filename!r} would replace the interpreter")
            path.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source:
                start = source.readline(1024) if kind == "scripts" else b""
                is_python = start.startswith(b"#!python")
                size += work.copy(source, path, shebang if is_python else start)
            if is_script or member.external_attr >> 16 & 0o111:
                path.chmod(0o755)
            if is_script:
                scripts[path.name] = is_python or (start.startswith(b"#!") and b"python" in start)
        for name, module, function in _entry_points(archive, wheel):
            path = scheme["scripts"] / name
            if path.is_symlink():
                raise ValueError(f"its script {name!r} would replace the interpreter")
            size += work.copy(io.BytesIO(_launcher(module, function)), path, shebang)
            path.chmod(0o755)
            scripts[name] = True
    return scripts, size


def _destination(member: str, scheme: Mapping[str, Path]) -> tuple[str, Path]:
    parts = member.split("/")
    if not parts[0] or any(part == ".." or "\\" in part or PureWindowsPath(part).drive for part in parts):
        raise ValueError(f"{member!r} lies outside its folder")
    if not parts[0].endswith(".data") or len(parts) < 3:
        kind, path = "purelib", scheme["purelib"].joinpath(*parts)
    elif parts[1] in scheme:
        kind, path = parts[1], scheme[parts[1]].joinpath(*parts[2:])
    else:
        raise ValueError(f"{member!r} is in no known place")
    if not path.parent.resolve().is_relative_to(scheme["data"].resolve()):
        raise ValueError(f"{member!r} lies outside its folder")
    return kind, path


def _launcher(module: str, function: str) -> bytes:
    # A script named like its module, such as server.py, would import itself from its own folder.
    return (
        "import os, sys\n"
        "if __name__ == '__main__':\n"
        "    sys.path[:] = [p for p in sys.path if p != os.path.dirname(os.path.realpath(__file__))]\n"
        f"    from {module} import {function.partition('.')[0]}\n"
        f"    sys.exit({function}())\n"
    ).encode()


def _entry_points(archive: zipfile.ZipFile, wheel: Wheel) -> Iterator[tuple[str, str, str]]:
    member = f"{wheel.info_folder}/entry_points.txt"
    if member not in archive.namelist():
        return
    parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(_text(archive.open(member)))
    for section in filter(parser.has_section, ("gui_scripts", "console_scripts")):
        for name, value in parser.items(section):
            if not (_SCRIPT_NAME.fullmatch(name) and (match := _ENTRY_POINT.fullmatch(value))):
                raise ValueError(f"its script {name!r} = {value!r} is malformed")
            yield name, match[1], match[2]


def read_build_system(path: Path, project: str, work: Work) -> BuildSystem:
    with _reading(f"the source distribution of {project}"):
        table = tomllib.loads(_pyproject(path, work)).get("build-system")
        if table is None:
            return BuildSystem()
        if not isinstance(table, dict):
            raise ValueError("its [build-system] is malformed")
        requires, folders = table.get("requires"), table.get("backend-path", [])
        backend = table.get("build-backend", BuildSystem.backend)
        if not (isinstance(requires, list) and isinstance(folders, list)):
            raise ValueError("its [build-system] is malformed")
        if not all(isinstance(word, str) and "\0" not in word for word in (backend, *requires, *folders)):
            raise ValueError("its [build-system] is malformed")
        if "build-backend" not in table:
            requires += BuildSystem.requires
        return BuildSystem(requires=tuple(requires), backend=backend, backend_path=tuple(folders))


class _Rationed:
    """tarfile reads a header of any size into memory, and a few compressed bytes can stand for gigabytes."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._left = _MAX_HEADER_BYTES
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int) -> bytes:
        self._left -= size
        if size < 0 or self._left < 0:
            raise ValueError("its headers are too large")
        return self._stream.read(size)


def _pyproject(path: Path, work: Work) -> str:
    is_wanted = re.compile(r"(\./)?[^/]+/pyproject\.toml").fullmatch
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return next((_text(archive.open(name)) for name in archive.namelist() if is_wanted(name)), "")
    decompress: Callable[[Path], Any] = {".bz2": bz2.BZ2File, ".xz": lzma.LZMAFile}.get(path.suffix, gzip.GzipFile)
    with decompress(path) as stream, tarfile.open(fileobj=cast(IO[bytes], _Rationed(stream)), mode="r:") as tar:
        for member in tar:
            # Reading past a member takes as long as unpacking it, so it has to fit.
            work.spend(member.offset_data + member.size)
            work.spend(-member.offset_data - member.size)
            if member.isfile() and is_wanted(member.name) and (file := tar.extractfile(member)):
                return _text(file)
    return ""
