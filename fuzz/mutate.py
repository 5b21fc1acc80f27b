"""Mutations that keep JSON and TOML well-formed, so that an input gets past the first syntax check."""

import ast
import contextlib
import json
import re
import tomllib

from fuzz.inputs import ROOT

_ODD_TEXTS = (
    *("", " ", "\0", "\n", "\r", "\x1b[2J", "\x9b", "\ud800", "\u202e", "\u2028", "\ufeff", "\uffff", "\U000e0041"),
    *("é", "한", "İ", "ß", "²", "٣", "℀", "%", "%zz", "~", "[", "]]>", "(", "\\", "{x}", "${X}", "#", "#/", "xn--"),
    *("http://[", ":99999", "9" * 5000, "a" * 300, "<script>", "<![a", "//["),
)
_ODD_VALUES = (None, True, False, 0, -1, 1, 2, 0.5, 1e308, -1e308, 5e-324, 2**31, 2**63, 10**400, [], {}, [[]], [{}])
_REPEATS = (*[2] * 8, *[3] * 4, *[10] * 4, 100, 100, 1000, 20_000)
_LARGE = 6000
_EDGE = re.compile(r"\b|(?<=[\"'])")


def words_in(patterns):
    """The short strings of these source files, and the words of their regular expressions."""
    words = set()
    for path in (path for pattern in patterns for path in (ROOT / "src/mcpcaliper").glob(pattern)):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                if "|" in text:
                    words.update(re.findall(r"[\w -]{3,}", text))
                elif len(text) < 30:
                    words.add(text)
    return sorted(words)


class Mutator:
    """`mutate_bytes(data, limit)` is the fuzzer's own mutation."""

    def __init__(self, seeds, words, mutate_bytes):
        self._seeds, self._words, self._mutate_bytes = seeds, words, mutate_bytes
        documents = [found[0] for seed in seeds if (found := _read(seed))]
        self._members = [(key, json.dumps(node[key])) for document in documents for node, key in _places([document])]

    def mutate(self, data, limit, random):
        if len(data) > _LARGE and random.random() < 0.95:  # or large inputs would take all the time
            data = random.choice(self._seeds)
        with contextlib.suppress(ValueError, RecursionError):
            if random.random() < 0.85 and (found := _read(data)):
                holder, write = [found[0]], found[1]
                for _ in range(random.choice((1, 1, 2, 4))):
                    self._change(holder, random)
                return write(holder[0]).encode(errors="backslashreplace")[:limit]
        if random.random() < 0.5:
            return self._text(data.decode(errors="replace"), random).encode(errors="replace")[:limit]
        return self._mutate_bytes(data, min(limit, len(data) + 64))

    def _change(self, holder, random):
        places = list(_places(holder))
        node, key = random.choice(places)
        value, way = node[key], random.randrange(10)
        name, known = random.choice(self._members or [("", "null")])
        if way < 4 and isinstance(value, str):
            node[key] = self._text(value, random)
        elif way < 3 and isinstance(value, dict):
            new = (name, json.loads(known)) if way else (self._word(random), self._value(random))
            value[str(new[0])] = new[1]
        elif way < 3 and isinstance(value, list) and value:
            value += [_copy(random.choice(value))] * random.choice((1, 1, 1, 1, 1, 2, 2, 30))
        elif way == 4 and node is not holder:
            del node[key]
        elif way == 5 and isinstance(node, dict):
            node[self._text(key, random)] = node.pop(key)
        elif way == 6 and (alike := [text for name, text in self._members if name == key]):
            node[key] = json.loads(random.choice(alike))
        elif way == 7 and node is not holder:
            for _ in range(random.choice((1, 1, 1, 1, 1, 2, 2, 5, 60))):  # the parent within itself
                inner, node[key] = node[key], None
                node[key] = _copy(node)
                node[key][key] = inner
        elif way == 8:
            other, other_key = random.choice(places)
            node[key] = _copy(other[other_key])
        else:
            node[key] = self._value(random)

    def _value(self, random):
        return self._word(random) if random.random() < 0.3 else _copy(random.choice(_ODD_VALUES))

    def _word(self, random):
        return random.choice(_ODD_TEXTS if random.random() < 0.4 else self._words)

    def _text(self, text, random):
        start = random.randint(0, len(text))
        if random.random() < 0.5:  # where a word begins or ends
            start = edge.start() if (edge := _EDGE.search(text, start)) else 0
        end, way = start + random.choice((0, 1, 1, 2, 4, 12)), random.randrange(8)
        if way == 0:
            return self._word(random)
        if way == 1:  # a long run shows a pattern that backtracks
            middle = ((text[start:end] or self._word(random))[:20] * random.choice(_REPEATS))[:40_000]
        elif way < 4:
            middle = self._mutate_bytes(text[start:end].encode(errors="replace") or b" ", 24).decode(errors="replace")
        else:
            middle = self._word(random)
        return text[:start] + middle + text[end:]


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _copy(value):
    return json.loads(json.dumps(value))


def _read(data):
    """The document and the function that writes it back, or None."""
    with contextlib.suppress(ValueError):
        return json.loads(data), json.dumps
    with contextlib.suppress(ValueError, TypeError):
        if table := _copy(tomllib.loads(data.decode())):
            return table, _toml
    return None


def _toml(table):
    return "\n".join(_pairs(table)) if isinstance(table, dict) else _inline(table)


def _pairs(table):
    return (f"{_inline(key)} = {_inline(value)}" for key, value in table.items())


def _inline(value):
    if isinstance(value, dict):
        return f"{{{', '.join(_pairs(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return "nan" if value is None else json.dumps(value, ensure_ascii=False)
