"""From text to the terms that are matched."""

import re
import unicodedata
from functools import cache
from typing import Any

# Kana, Han, Hangul and Thai: scripts that join words, or words and particles, without a space.
_JOINED = "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\uac00-\ud7a3\u0e01-\u0e4e\U00020000-\U000323af"
_RUN = re.compile(rf"([{_JOINED}]+)|([^\W_{_JOINED}]+)")
# getUser, HTTPServer and v2List, but not the plural in URLs.
_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")


def split_name(name: str) -> str:
    """An identifier as words."""
    return " ".join(_CASE_CHANGE.sub(" ", part) for part in re.split(r"[\W_]+", name)).strip()


def terms(text: str) -> list[str]:
    stemmer, stop_words = _english()
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    words: list[str] = []
    pieces: list[str] = []
    for joined, word in _RUN.findall(plain):
        if joined:
            # Characters and their pairs find words without a dictionary.
            pieces += [*joined, *(joined[start : start + 2] for start in range(len(joined) - 1))]
        else:
            parts = _CASE_CHANGE.split(word)
            words += parts if len(parts) == 1 else [word, *parts]  # whole too, so that github finds GitHub
    return [*stemmer.stemWords([word for word in map(str.casefold, words) if word not in stop_words]), *pieces]


@cache
def _english() -> tuple[Any, frozenset[str]]:
    import Stemmer  # type: ignore[import-not-found,unused-ignore]
    from bm25s.stopwords import STOPWORDS_EN_PLUS  # type: ignore[import-untyped]

    # These tell tools apart: scroll_up and scroll_down, turn_on and turn_off.
    opposites = {"up", "down", "on", "off", "in", "out", "before", "after", "above", "below", "all"}
    return Stemmer.Stemmer("english"), frozenset(STOPWORDS_EN_PLUS) - opposites
