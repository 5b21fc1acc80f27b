"""The site's own words. English is the source; `locales/LANGUAGE/*.toml` maps each English text to its translation."""

import functools
import tomllib
from pathlib import Path

LANGUAGES = ("en", "ko")
_LOCALES = Path(__file__).with_name("locales")


@functools.cache
def _catalog(language: str) -> dict[str, str]:
    files = sorted((_LOCALES / language).glob("*.toml"))
    return {source: text for file in files for source, text in tomllib.loads(file.read_text("utf-8")).items()}


def translate(language: str, source: str) -> str:
    """Raises `KeyError` for a text without a translation, so that no page is half English by accident."""
    return source if language == "en" else _catalog(language)[source]


def label(language: str, word: str) -> str:
    """A word of the vocabulary or a table's key, which stays as it is where it has no translation."""
    return _catalog(language).get(word, word)
