"""What a public page must not repeat: personal data, keys, local paths and repositories that are not public."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from mcpcaliper.index.config import IndexConfig, Question
from mcpcaliper.index.listings import Repository
from mcpcaliper.model.secrets import REDACTED, Redactor, looks_secret

T = TypeVar("T")

MASKED = "[masked]"
_KEPT_FIELDS = ("id", "server")  # records are joined by these
_MAX_DEPTH = 40
_KEY_VARIABLE = re.compile(r"(?:ANTHROPIC|OPENAI|GOOGLE|GEMINI|GITHUB|GH)_\w*(?:KEY|TOKEN)")

# A figure is the evidence, so a number is masked only in a form that amounts and dates do not take.
_PERSONAL = re.compile(
    r"""
    [\w.%+-]{1,64}@(?:[A-Za-z\d-]{1,63}\.){1,8}[A-Za-z]{2,24}
    | (?:(?<=\\[nrt])|(?<![A-Za-z\d]))(?<!\d[.,-])(?:
        \+\d{1,3}[ -]?(?:\(\d{1,4}\)[ -]?|\d{1,4}[ -])(?:\d{3,4}[ -]?\d{3,4}|\d\d(?:[ -]\d\d){3})
        | \+\d{11,14}
        | \(?0\d{1,3}(?:\)[ ]?|[ .-])\d{3,4}[ .-]\d{4}
        | 0\d(?:[ .]\d\d){4}
        | 0[1-9]\d{9}
        | (?:\(\d{3}\)[ ]?|\d{3}-)\d{3}-\d{4}
        | \d{6}-[1-8]\d{6}
    )(?!\d|[.,-]\d)
    """,
    re.VERBOSE | re.ASCII,
)
_CREDENTIAL = re.compile(
    r"(?<=://)[^\s/@\"]{1,200}(?=@)|(?<=Bearer )[\w.~+/=-]{16,}"
    r"|\b(?:sk-|gh[pousr]_|github_pat_|AIza|AKIA|xox[a-z]-)(?=[\w-]{0,40}[A-Z\d])[\w-]{16,}",
    re.ASCII,
)
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]{1,40})(?:=|\\?": ?\\?")([\w%.~+/=-]{12,})""", re.ASCII)


class Masker:
    def __init__(self, config: IndexConfig, repositories: Iterable[Repository]) -> None:
        models = (config.models.classify, config.models.answer, config.models.grade)
        named = {model.key_variable for model in models if model}
        self._keys = Redactor().plus(
            value for name, value in os.environ.items() if name in named or _KEY_VARIABLE.fullmatch(name)
        )
        home = Path(os.path.expanduser("~"))  # noqa: PTH111 - unlike `Path.home`, it does not raise without one
        folders = (config.folder, config.site, config.labels, config.path.parent, home)
        paths = {str(form) for path in folders for form in (path.absolute(), path.resolve()) if form != form.parent}
        hidden = [each.url for each in repositories if each.public is False and each.url]
        spellings = sorted({*paths, *hidden}, key=len, reverse=True)
        self._ours = re.compile(rf"(?<![A-Za-z\d])(?:{'|'.join(map(re.escape, spellings))})(?![\w-])")

    def text(self, text: str) -> str:
        text = _CREDENTIAL.sub(REDACTED, self._keys.text(text))
        return _PERSONAL.sub(MASKED, self._ours.sub(MASKED, _ASSIGNMENT.sub(_without_secret, text)))

    def __call__(self, value: T) -> T:
        """A copy of a record, with every text in it masked."""
        return cast(T, self._walk(value, _MAX_DEPTH))

    def _walk(self, value: Any, room: int) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Question):  # the keeper wrote it to be published
            return value
        if not room:
            return "…"
        if isinstance(value, Repository) and value.public is False:
            return Repository(url="", public=False, checked_at=value.checked_at)
        if is_dataclass(value) and not isinstance(value, type):
            names = (field.name for field in fields(value) if field.name not in _KEPT_FIELDS)
            return replace(value, **{name: self._walk(getattr(value, name), room - 1) for name in names})
        if isinstance(value, Mapping):
            return {self._walk(key, room): self._member(key, item, room - 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return tuple(self._walk(item, room - 1) for item in value)
        return value

    def _member(self, key: object, value: Any, room: int) -> Any:
        secret = isinstance(key, str) and isinstance(value, str) and len(value) >= 12 and looks_secret(key)
        return REDACTED if secret else self._walk(value, room)


def _without_secret(match: re.Match[str]) -> str:
    return match[0].removesuffix(match[2]) + REDACTED if looks_secret(match[1]) else match[0]
