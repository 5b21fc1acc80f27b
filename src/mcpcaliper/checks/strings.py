"""Every string that a model could read: joined, to rule a tool out in one pass, or one by one with its pointer."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from mcpcaliper.checks.subject import Subject, ToolView
from mcpcaliper.model.jsontext import pointer

SEPARATOR = "\n"
"""What stands between two strings of a joined text."""

_SERVER_FIELDS = ("instructions", "server_info", "prompts", "resources", "resource_templates")
_MAX_KEY = 1000
"""A pointer holds this much of a key. Without a limit, one huge key above many strings would cost their product."""

_texts: WeakKeyDictionary[ToolView | Subject, str] = WeakKeyDictionary()


def tool_strings(tool: ToolView) -> Iterator[tuple[str, str]]:
    """Pointer and text of each string of a tool, at any depth. A key has the pointer of its value."""
    return _located(tool.raw)


def server_strings(subject: Subject) -> Iterator[tuple[str, str]]:
    """The same for what a server says outside its tools. Pointers are those of the JSON report."""
    return _located(server_fields(subject))


def tool_text(tool: ToolView) -> str:
    """The texts of `tool_strings`, joined in their order."""
    if (text := _texts.get(tool)) is None:
        text = _texts[tool] = _joined(tool.raw)
    return text


def server_text(subject: Subject) -> str:
    """The texts of `server_strings`, joined in their order."""
    if (text := _texts.get(subject)) is None:
        text = _texts[subject] = _joined(server_fields(subject))
    return text


def server_fields(subject: Subject) -> dict[str, Any]:
    """What a server says outside its tools, under the names of the JSON report."""
    return {name: value for name in _SERVER_FIELDS if (value := getattr(subject.snapshot, name, None))}


def _located(root: Any) -> Iterator[tuple[str, str]]:
    stack = [("", root)]
    while stack:
        place, value = stack.pop()
        if isinstance(value, str):
            yield place, value
        elif isinstance(value, dict):
            for key, child in reversed(value.items()):
                below = place + pointer(key[:_MAX_KEY])
                stack += (below, child), (below, key)
        elif isinstance(value, list | tuple):
            stack += ((f"{place}/{index}", value[index]) for index in reversed(range(len(value))))


def _joined(root: Any) -> str:
    texts: list[str] = []
    _collect(root, texts)
    return SEPARATOR.join(texts)


def _collect(value: Any, texts: list[str]) -> None:
    if type(value) is dict:
        for key, child in value.items():
            texts.append(key)
            if type(child) is str:
                texts.append(child)
            else:
                _collect(child, texts)
    elif type(value) is str:
        texts.append(value)
    elif type(value) is list or type(value) is tuple:
        for child in value:
            _collect(child, texts)
