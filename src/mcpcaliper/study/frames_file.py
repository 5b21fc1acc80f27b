"""Frames that users bring: the JSON of arXiv:2609.10962, or one target a line."""

import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mcpcaliper.analysis.draw import id_of
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.study import Member
from mcpcaliper.study.frames import Frame
from mcpcaliper.study.frames_lines import line_members, saved_members
from mcpcaliper.targets import files
from mcpcaliper.targets.syntax import json_problem


def file_frame(path: str, notify: Callable[[str], None]) -> Frame:
    """A folder stands for the saved lists in it."""
    try:
        file = Path(path).absolute()
        if path and file.is_dir():
            return Frame(name=file.resolve().name, members=saved_members(file.resolve(), ""))
    except (OSError, ValueError) as error:
        raise files.unreadable(path, error) from None
    data = files.unpacked(files.read_bytes(path), path)
    text = files.decode(data, path)
    if not text.lstrip().startswith(("{", "[")):
        return Frame(name=file.name, members=line_members(text, path, file.parent.resolve(), notify))
    document = _document(text, path)
    date = document.get("snapshotDate")
    return Frame(
        name=file.name,
        members=_paper_members(document["servers"], path),
        origin={"snapshot_date": date} if isinstance(date, str) else {},
        file_sha256=hashlib.sha256(data).hexdigest(),
    )


def _document(text: str, path: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: {json_problem(error)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(servers := document.get("servers"), list):
        raise InputError(f'{path}: a JSON frame is an object with a list "servers". Or write one target a line')
    if isinstance(count := document.get("count"), int) and count != len(servers):
        raise InputError(f'{path}: "count" is {count}, but "servers" has {len(servers)}')
    return document


def _paper_members(servers: list[Any], path: str) -> Iterator[Member]:
    for number, server in enumerate(servers, 1):
        fields = server if isinstance(server, dict) else {}
        for key in ("id", "registryName", "package", "version"):
            if not isinstance(fields.get(key), str | None):
                raise InputError(f'{path}: the "{key}" of server {number} is not a string')
        if not (package := fields.get("package")):
            raise InputError(f'{path}: server {number} has no "package". Registry rows go to `study census --from`')
        name, version = fields.get("registryName") or fields.get("id") or package, fields.get("version")
        entry = {"target": f"npm:{package}@{version}" if version else f"npm:{package}"}
        if isinstance(title := fields.get("title"), str):
            entry["title"] = title
        id_ = fields.get("id") or id_of(name) or "unnamed"
        yield Member(id=id_, name=name, kind="npm", publisher=name.partition("/")[0], entry=entry)
