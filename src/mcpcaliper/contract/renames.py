"""Which of the names that went is likely which of those that came."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

_MAX_PAIRS = 10_000
_LIKELY = 0.6


@dataclass(frozen=True)
class Likeness:
    """`structure` is what a rename leaves alone: a tool's parameter names, or a parameter's types."""

    description: Any
    structure: frozenset[str]


def likely_renames(gone: Mapping[str, Likeness], come: Mapping[str, Likeness]) -> dict[str, str]:
    """Old name to new name, the best matches first and each name once."""
    if len(gone) * len(come) > _MAX_PAIRS:
        return {}
    words = {id(each): _words(each.description) for each in (*gone.values(), *come.values())}
    scored = []
    for old, before in gone.items():
        for new, after in come.items():
            told, tells = words[id(before)], words[id(after)]
            structure = _overlap(before.structure, after.structure)
            wording = _overlap(told, tells) if told and tells else 0.4
            if (rest := 0.45 * wording + 0.2 * structure) + 0.35 >= _LIKELY or _letters(old) == _letters(new):
                spelling = SequenceMatcher(None, _letters(old), _letters(new)).ratio()
                scored.append((-(rest + (1 if spelling == 1 else 0.35 * spelling)), old, new))
    renames: dict[str, str] = {}
    for score, old, new in sorted(scored):
        if -score >= _LIKELY and old not in renames and new not in renames.values():
            renames[old] = new
    return renames


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:64].lower())


def _words(text: Any) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", text[:2000].lower()) if isinstance(text, str) else ())


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1.0
