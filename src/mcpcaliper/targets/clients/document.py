"""One config file as data: JSON, JSON with comments, or TOML. An error says where, and never quotes the file."""

import codecs
import json
import re
from collections import Counter
from dataclasses import dataclass, replace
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
    """Raises `BlankFileError` for a file that holds nothing. Several clients create theirs that way."""
    data = files.read_bytes(path)
    text = files.decode(data, path)
    has_mark = data.startswith(codecs.BOM_UTF8) or files.encoding_of(data) != "utf-8"
    suffix = Path(path).suffix.lower()
    if suffix == ".toml" or (not suffix.startswith(".json") and re.match(_TOML_START, text)):
        from mcpcaliper.targets.toml import parse_toml

        return Document(parse_toml(text, path), is_toml=True, has_mark=has_mark)
    try:
        return replace(_parse_json(text, path), has_mark=has_mark)
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply") from None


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
        return Document(decoder.decode(text), repeated=tuple(repeated))
    except json.JSONDecodeError:
        repeated.clear()
    # A JSON5 reader would accept "C:\Users\new" and change the path. Blanking keeps JSON's rules and positions.
    plain = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
    if plain.isspace():
        raise files.BlankFileError(f"{path}: holds only comments")
    try:
        data = decoder.decode(plain)
    except json.JSONDecodeError as error:
        from mcpcaliper.targets.syntax import json_problem

        # Comments are allowed here, so the only one that is left is one that was not closed.
        cause = "this comment never ends" if plain.startswith("/*", error.pos) else None
        raise InputError(f"{path}: {json_problem(error, cause=cause)}") from None
    return Document(data, has_comments=True, repeated=tuple(repeated))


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
