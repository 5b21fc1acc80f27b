"""Why a user's file did not parse, in terms of what was done to it. Nothing is quoted: a config holds secrets."""

import json
import re
import unicodedata

CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"

_STRAIGHT_QUOTES = 'strings need straight double quotes (")'
_BACKSLASH = "a backslash in a string must be doubled, as in C:\\\\Users"
_ENDS_EARLY = "the text ends too early, so it may have been cut off"
_FENCE = "a Markdown code fence was pasted in; keep only what is between the ``` lines"
_JSON_CAUSES = {
    "Invalid \\": _BACKSLASH,
    "Invalid control": "a string is not closed on its line, or holds a control character",
    "Unterminated": "this string never ends, so the text may have been cut off",
    "Expecting ','": "a comma or a closing bracket is missing before this",
    "Extra data": "extra data follows the closing bracket",
}


def json_problem(error: json.JSONDecodeError, *, cause: str | None = None, quote: bool = False) -> str:
    """`not valid JSON at line 1, column 2: CAUSE`. With `quote`, a cause that we cannot name shows what was found."""
    cause = cause or _json_cause(error)
    if not cause:
        cause = error.msg[0].lower() + error.msg[1:]
        if quote:
            cause += f", found {error.doc[error.pos : error.pos + 30].splitlines()[0]!r}"
    return f"not valid JSON at line {error.lineno}, column {error.colno}: {cause}"


def toml_problem(error: ValueError, text: str) -> str:
    """As `json_problem`. Before Python 3.14, tomllib gives the position only in its message."""
    found = re.fullmatch(r"(?s)(.+) \(at (?:line (\d+), column (\d+)|end of document)\)", str(error))
    if not found:
        return f"not valid TOML: {error}"
    said, lines = found[1][0].lower() + found[1][1:], text.split("\n")
    if not found[2]:
        return f"not valid TOML at line {len(lines)}, column {len(lines[-1]) + 1}: {said}; {_ENDS_EARLY}"
    line, column = int(found[2]), int(found[3])
    position = sum(len(each) + 1 for each in lines[: line - 1]) + column - 1
    if said.startswith(("unescaped '\\'", "invalid hex value", "escaped character")):
        cause = _BACKSLASH
    elif text.startswith(("//", "/*", ";"), position):
        cause = "a comment in TOML starts with #"
    else:
        cause = stray_text(text, position) or said
    return f"not valid TOML at line {line}, column {column}: {cause}"


def stray_text(text: str, position: int = 0) -> str | None:
    """What a merge, a chat or a word processor left at `position`, where it belongs to no format."""
    if text.startswith(("<<<<<<<", "|||||||", "=======", ">>>>>>>"), position):
        return "a merge conflict has not been resolved"
    if text.startswith("```", position):
        return _FENCE
    character = text[position : position + 1] or " "
    if character in CURLY_QUOTES:
        return _STRAIGHT_QUOTES
    if not character.isascii() and unicodedata.category(character) in ("Zs", "Zl", "Zp", "Cf"):
        kind = "is not an ordinary space" if character.isspace() else "is invisible"
        return f"U+{ord(character):04X} ({unicodedata.name(character).lower()}) {kind}; remove it"
    is_introduced = "\n" not in text[:position].strip() and text.find("\n```", position) >= 0
    return _FENCE if is_introduced else None


def _json_cause(error: json.JSONDecodeError) -> str | None:
    text, rest = error.doc, error.doc[error.pos :]
    if not rest.strip():
        return _ENDS_EARLY
    if stray := stray_text(text, error.pos):
        return stray
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest[0] == "'":
        return _STRAIGHT_QUOTES
    if "trailing comma" in error.msg or (rest[0] in "]}" and text[: error.pos].rstrip().endswith(",")):
        return "JSON allows no comma before a closing bracket"
    return next((cause for start, cause in _JSON_CAUSES.items() if error.msg.startswith(start)), None)
