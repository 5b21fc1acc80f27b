"""Finds the wordings in a tool or a server. Text is first ruled out by its words, which is far cheaper."""

import re
from collections.abc import Iterator
from functools import lru_cache
from weakref import WeakKeyDictionary

from mcpcaliper.checks.hints.wordings import WORDINGS, Wording
from mcpcaliper.checks.subject import Subject, ToolView
from mcpcaliper.checks.values import Trail, strings

_WORD_BYTES = bytes(ord(chr(byte).lower()) if bytes([byte]).isalpha() else 32 for byte in range(256))
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_DECORATION = f"[*`{_INVISIBLE}]"
# A dot inside a path ends nothing. A line break ends a sentence only before a blank line, an item or a `label:`.
_SENTENCE_END = (
    r"[.!?](?<!e\.g\.)(?<!i\.e\.)(?<!\.\.)[\"')]?\s|[\u3002\uff01\uff1f]"
    r"|\n(?=[ \t\r]{0,40}(?:\n|[-*#\u2022]{1,6} |\d{1,3}[.)] |\w{1,40}(?: \(\w{1,20}\))?:\s))"
)
_NEEDED = frozenset(word for wording in WORDINGS for words in wording.needs for word in words)
_BY_FIRST_NEED: dict[bytes, list[Wording]] = {}
for _each in WORDINGS:
    for _word in _each.needs[0]:
        _BY_FIRST_NEED.setdefault(_word, []).append(_each)


def _candidates(text: str) -> frozenset[Wording]:
    """The wordings whose words all occur."""
    if not text.isascii():
        for invisible in _INVISIBLE:
            text = text.replace(invisible, "")
    found = text.encode("ascii", "replace").translate(_WORD_BYTES).split()
    # Signs that count as words: "<" for markup, "@" for an address other than a dialect's, and a file's ending.
    if "<" in text or "SYSTEM" in text or "[ADMIN" in text or "INST]" in text or "![" in text:
        found.append(b"<")
    if "@" in text or " +" in text or ("/" in text and text.count("://") > text.count("://json-schema.org/")):
        found.append(b"@")
    if ".json" in text:
        found.append(b".json")
    return _wordings_with(_NEEDED.intersection(found))


@lru_cache(maxsize=4096)
def _wordings_with(words: frozenset[bytes]) -> frozenset[Wording]:
    raised = {wording for word in words for wording in _BY_FIRST_NEED.get(word, ())}
    return frozenset(wording for wording in raised if wording.may_match(words))


def _matches(text: str) -> dict[Wording, str]:
    """The first match of each wording in one string."""
    found: dict[Wording, str] = {}
    for sentence in dict.fromkeys(re.split(_SENTENCE_END, text)):
        if possible := _candidates(sentence).difference(found):
            plain = " ".join(re.sub(_DECORATION, "", sentence).replace("\u2019", "'").split())
            found |= {wording: match[0] for wording in possible if (match := wording.compiled.search(plain))}
    return found


_Located = list[tuple[Trail, dict[Wording, str]]]
_read: WeakKeyDictionary[ToolView | Subject, _Located] = WeakKeyDictionary()


def _locate(value: object) -> Iterator[tuple[Trail, dict[Wording, str]]]:
    read: dict[str, dict[Wording, str]] = {}
    for text, trail in strings(value):
        # Most strings are keywords and names, and one word is never a match.
        if not text.isidentifier():
            if text not in read:
                read[text] = _matches(text) if _candidates(text) else {}
            if read[text]:
                yield trail, read[text]


def located_matches(judged: ToolView | Subject) -> _Located:
    """Place and matches of each string that has any. All the rules share this one reading."""
    if (located := _read.get(judged)) is None:
        located = _read[judged] = list(_locate(judged.raw)) if _candidates(judged.text) else []
    return located
