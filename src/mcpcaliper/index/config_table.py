"""One table of `index.toml`, read key by key, with errors that name the place."""

import math
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from mcpcaliper.model.errors import InputError
from mcpcaliper.targets.toml import known_keys


class Table:
    def __init__(self, value: Any, keys: Iterable[str], where: str) -> None:
        found = known_keys(value, [key.replace("_", "-") for key in keys], where)
        self._values = {key.replace("-", "_"): value for key, value in found.items()}
        self.where = where

    def get(self, key: str, default: Any = None) -> Any:
        return self._values.get(key, default)

    def wrong(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.where}: `{key}` {problem}")

    def text(self, key: str) -> str | None:
        value = self.get(key)
        if value is not None and not _is_text(value):
            raise self.wrong(key, "must be text in quotes, and not empty")
        return None if value is None else str(value).strip()

    def required(self, key: str) -> str:
        if (value := self.text(key)) is None:
            raise self.wrong(key, "is missing")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        values = self.get(key, [])
        if not (isinstance(values, list) and all(map(_is_text, values))):
            raise self.wrong(key, 'must be a list of texts, none empty, such as ["one", "two"]')
        return tuple(dict.fromkeys(value.strip() for value in values))

    def flag(self, key: str) -> bool:
        value = self.get(key, False)
        if not isinstance(value, bool):
            raise self.wrong(key, "must be true or false")
        return value

    def whole(self, key: str, least: int = 1) -> int | None:
        value: int | None = self.get(key)
        if value is not None and (type(value) is not int or value < least):
            raise self.wrong(key, f"must be a whole number, {least} or more")
        return value

    def number(self, key: str, *, zero: bool = True) -> float | None:
        value: float | None = self.get(key)
        if value is not None and not (type(value) in (int, float) and 0 <= value < math.inf and (zero or value)):
            raise self.wrong(key, "must be a number, 0 or more" if zero else "must be a number above 0")
        return value

    def url(self, key: str, value: Any) -> str:
        if not (isinstance(value, str) and _is_url(value.strip())):
            raise self.wrong(key, "must be an http:// or https:// address")
        return value.strip()


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return valid and text.isprintable() and " " not in text
