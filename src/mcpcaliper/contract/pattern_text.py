"""Strings that a regular expression is likely to match. They are guesses, which the validator then checks."""

import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

_ALPHABET = "a1A0bfxzZ9_-. /:@+#é"
_CATEGORIES: dict[str, Callable[[str], bool]] = {
    "DIGIT": str.isdigit,
    "SPACE": str.isspace,
    "WORD": lambda text: text.isalnum() or text == "_",
}
_MAX_LENGTH = 20_000


@lru_cache(maxsize=512)
def texts_matching(pattern: str, length: int = 0) -> tuple[str, ...]:
    """A few different ones, stretched towards `length` where the pattern lets them."""
    spelt = re.sub(r"\(\?<(?=\w)", "(?P<", re.sub(r"\\p\{(\w)\w*\}", _property_member, pattern))
    try:
        tree = parse_pattern(spelt)
        texts = []
        for variant in range(4):
            shortest = _Writer(variant, 0).write(tree)
            texts += [_Writer(variant, max(length - len(shortest), 0 if length else variant)).write(tree), shortest]
    except (re.error, RecursionError, OverflowError, ValueError):
        return ()
    return tuple(dict.fromkeys(texts))


def parse_pattern(pattern: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        # The standard library has no public parser of patterns, and libraries that generate text use this one too.
        return import_module("re._parser").parse(pattern)


def _property_member(match: re.Match[str]) -> str:
    return "1" if match[1] == "N" else "a"


class _Writer:
    def __init__(self, variant: int, spare: int) -> None:
        self._variant, self._spare, self._steps = variant, spare, 0

    def write(self, tree: Any) -> str:
        self._steps += 1
        if self._steps > _MAX_LENGTH:
            raise OverflowError
        return "".join(self._part(str(operation), argument) for operation, argument in tree)

    def _part(self, operation: str, argument: Any) -> str:
        if operation == "LITERAL":
            return chr(argument)
        if operation in ("ANY", "NOT_LITERAL"):
            return "b" if argument == ord("a") else "a"
        if operation == "IN":
            return self._member([(str(kind), value) for kind, value in argument])
        if operation == "BRANCH":
            return self.write(argument[1][self._variant % len(argument[1])])
        if operation == "SUBPATTERN":
            return self.write(argument[3])
        if operation.endswith("_REPEAT"):
            least, most, body = argument
            parts = [self.write(body) for _ in range(least)]
            while self._spare > 0 and len(parts) < most:
                self._spare -= 1
                parts.append(self.write(body))
                self._spare -= max(len(parts[-1]) - 1, 0)
            return "".join(parts)
        return ""

    def _member(self, items: list[tuple[str, Any]]) -> str:
        def is_listed(character: str) -> bool:
            return any(
                (kind == "LITERAL" and value == ord(character))
                or (kind == "RANGE" and value[0] <= ord(character) <= value[1])
                or (kind == "CATEGORY" and _in_category(str(value), character))
                for kind, value in items
            )

        own = [chr(value[0] if kind == "RANGE" else value) for kind, value in items if kind in ("RANGE", "LITERAL")]
        members = [each for each in (*_ALPHABET, *own[:4]) if is_listed(each) != (items[0][0] == "NEGATE")]
        return members[self._variant % len(members)] if members else ""


def _in_category(category: str, character: str) -> bool:
    test = _CATEGORIES.get(category.rpartition("_")[2])
    return test is not None and test(character) != ("NOT" in category)
