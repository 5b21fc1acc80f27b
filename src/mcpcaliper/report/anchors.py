"""The file that a server's entries are attached to. Code scanning drops a result that has none."""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from mcpcaliper.report.entries import Section

_PROJECT_FILES = ("server.json", "package.json", "pyproject.toml", "mcpcaliper.toml", "README.md")
_NAME_MEMBER = re.compile(rb'"name"\s*:\s*("(?:[^"\\\n]|\\.){0,256}")')
_SEARCHED_BYTES = 8_000_000


@dataclass(frozen=True)
class Anchor:
    uri: str
    lines: Mapping[str, int] = field(default_factory=dict)
    """The first line that gives each name, in a saved list."""


def anchor(section: Section) -> Anchor:
    """The saved list, else a file that the command names, else the project's manifest, else a made-up path."""
    address = section.address or ""
    with contextlib.suppress(ValueError, OSError):  # a saved scan may hold any text as its address
        if section.from_file:
            if path := _project_file(address):
                return Anchor(_uri(path), _name_lines(path))
            if not (outside := _absolute(address)).is_relative_to(Path.cwd()):
                return Anchor(outside.as_uri())
        else:
            words = shlex.split(address)
            # Arguments first: the program is most often an interpreter.
            if path := next(filter(None, map(_project_file, words[1:] + words[:1])), None):
                return Anchor(_uri(path))
    if path := next(filter(None, map(_project_file, _PROJECT_FILES)), None):
        return Anchor(_uri(path))
    return Anchor("mcp-servers/" + (re.sub(r"[^A-Za-z0-9_-]+", "-", section.name[:100]).strip("-") or "server"))


def _absolute(word: str) -> Path:
    return Path(os.path.abspath(word))  # noqa: PTH100 (Path.resolve would touch a path that is not ours)


def _project_file(word: str) -> Path | None:
    """The relative path, if the word names a file below the working directory."""
    with contextlib.suppress(ValueError, OSError):
        path = _absolute(word).relative_to(Path.cwd())
        return path if path.is_file() else None
    return None


def _uri(path: Path) -> str:
    return quote(os.fsencode(path.as_posix()))


def _name_lines(path: Path) -> dict[str, int]:
    with path.open("rb") as file:
        content = file.read(_SEARCHED_BYTES)
    lines: dict[str, int] = {}
    line, position = 1, 0
    for member in _NAME_MEMBER.finditer(content):
        line += content.count(b"\n", position, member.start())
        position = member.start()
        with contextlib.suppress(ValueError):
            lines.setdefault(json.loads(member[1]), line)
    return lines
