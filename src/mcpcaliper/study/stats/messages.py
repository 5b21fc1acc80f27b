"""An API's message without the parts that vary from one tool list to the next."""

import re
from collections.abc import Collection

_MAX_MESSAGE = 1000
_VARYING = (
    (re.compile(r"context=\([^)]*\)"), "context=(…)"),
    (re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)"""), "'…'"),
    (re.compile(r"(?<![\w$#])[\w$#-]+(?:[./][\w$-]+|\[\w+\])+"), "<path>"),
    (re.compile(r"\b\d[\d,]*\b"), "N"),
)
_WORD = re.compile(r"[\w-]+")


def normalised(message: str | None, names: Collection[str | None] = ()) -> str:
    """`names` are the list's tools. One that is a plain word stays, since the API may use that word itself."""
    text = (message or "")[:_MAX_MESSAGE]
    for varying, mark in _VARYING:
        text = varying.sub(mark, text)
    text = _WORD.sub(lambda word: "<name>" if word[0] in names and not _is_plain(word[0]) else word[0], text)
    # Some APIs repeat a line for each tool at fault.
    return " ".join(" ".join(dict.fromkeys(text.splitlines())).split())


def _is_plain(word: str) -> bool:
    return word.isalpha() and word[1:] == word[1:].lower()
