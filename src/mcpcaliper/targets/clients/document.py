"""One config file as data: JSON, JSON with comments, or TOML. An error says where, and never quotes the file."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpcaliper.model.errors import InputError
from mcpcaliper.targets import files
from mcpcaliper.targets.clients.table import CLIENTS, Root

ROOTS: tuple[Root, ...] = (*dict.fromkeys(root for client in CLIENTS for root in client.roots), ("mcp",))

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_TRAILING_COMMA = r",(?=\s*+[]}])"
_TOML_START = r"""(?:\s|#[^\n]*)*+(?:\[+ *[A-Za-z_"'][^\n{]*\]|[\w.-]+ *=)"""
_CAUSES = {
    "Invalid \\": "a backslash in a string must be doubled, as in C:\\\\Users",
    "Invalid control": "a string is not closed on its line, or holds a control character",
    "Unterminated": "this string never ends",
    "Expecting ','": "a comma or a closing bracket is missing before this",
    "Extra data": "there is more text after the closing bracket",
}


class BlankFileError(InputError):
    """The file holds nothing. Several clients create theirs that way."""


@dataclass(frozen=True, repr=False)
class Document:
    data: Any
    is_toml: bool = False
    has_mark: bool = False
    """It starts with a byte-order mark, or is not UTF-8."""
    has_comments: bool = False
    """Comments or trailing commas."""
    repeated: tuple[tuple[dict[str, Any], str], ...] = ()
    """Each object that has a key twice, with that key."""

    def at(self, *keys: str) -> Any:
        """The value under these keys, or None."""
        value = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value


def read_document(path: str) -> Document:
    try:
        text = files.read_text(path).replace("\r", "\n")
    except InputError as error:
        raise BlankFileError(str(error)) if str(error).endswith(": is empty") else error from None
    if fence := re.match(r"\s*```", text):
        line = fence[0].count("\n") + 1
        raise InputError(f"{path}: line {line}, column 1: a Markdown code fence was pasted in; remove the ``` lines")
    suffix = Path(path).suffix.lower()
    if suffix == ".toml" or (not suffix.startswith(".json") and re.match(_TOML_START, text)):
        return Document(_parse_toml(text, path), is_toml=True, has_mark=_has_mark(path))
    try:
        return _parse_json(text, path)
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply") from None


def _has_mark(path: str) -> bool:
    try:
        if not Path(path).is_file():  # a pipe cannot be read twice
            return False
        with Path(path).open("rb") as stream:
            start = stream.read(2)
    except OSError:
        return False
    return start in (b"\xef\xbb", b"\xff\xfe", b"\xfe\xff") or b"\0" in start


def _parse_toml(text: str, path: str) -> dict[str, Any]:
    from mcpcaliper.targets.toml import parse_toml

    try:
        return parse_toml(text, path)
    except InputError as error:
        lines = text.split("\n")
        end = f"at line {len(lines)}, column {len(lines[-1]) + 1}"
        raise InputError(str(error).replace("at end of document", end)) from None


def _parse_json(text: str, path: str) -> Document:
    repeated: list[tuple[dict[str, Any], str]] = []

    def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            repeated.extend((members, key) for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        return members

    # Numbers stay as they were typed: they end up in arguments and variables, where 1.10 is not 1.1.
    decoder = json.JSONDecoder(object_pairs_hook=to_object, parse_int=Number, parse_float=Number)
    try:
        return Document(decoder.decode(text), has_mark=_has_mark(path), repeated=tuple(repeated))
    except json.JSONDecodeError:
        repeated.clear()
    # A JSON5 reader would accept "C:\Users\new" and change the path. Blanking keeps JSON's rules and positions.
    plain = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
    if plain.isspace():
        raise BlankFileError(f"{path}: holds only comments")
    try:
        data = decoder.decode(plain)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path}: not valid JSON at {where}: {_cause(error)}") from None
    return Document(data, has_mark=_has_mark(path), has_comments=True, repeated=tuple(repeated))


@dataclass(frozen=True, repr=False)
class Number:
    """A JSON number, as it was typed."""

    text: str


def _blank(pattern: str, text: str) -> str:
    """Spaces in place of each match outside a string."""

    def spaces(match: re.Match[str]) -> str:
        found = match[0]
        keep = found.startswith('"') or (found.startswith("/*") and not found[2:].endswith("*/"))
        return found if keep else re.sub(r"[^\n]", " ", found)

    return re.sub(f"{_STRING}|{pattern}", spaces, text)


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    if not rest.strip():
        return "the text ends too early; a closing bracket may be missing"
    if rest.startswith("/*"):
        return "this comment never ends"
    if rest[0] in "'\u2018\u2019\u201c\u201d":
        return 'strings need straight double quotes (")'
    if rest[0].isspace() and not rest[0].isascii():
        return f"U+{ord(rest[0]):04X} is not an ordinary space"
    known = (cause for start, cause in _CAUSES.items() if error.msg.startswith(start))
    return next(known, error.msg[0].lower() + error.msg[1:])
