"""Reads the payload out of a sequence of invisible characters."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import permutations

from mcpcaliper.checks.hidden.sign import MAX_DECODED

_MAX_SYMBOLS = 9 * MAX_DECODED
_TAG_BASE = 0xE0000


def decode_tags(tags: str) -> str | None:
    """A tag is an ASCII character moved up by U+E0000."""
    codes = (ord(tag) - _TAG_BASE for tag in tags[:_MAX_SYMBOLS])
    return "".join(chr(code) for code in codes if 0x20 <= code < 0x7F or code == 0x0A) or None


def decode_selectors(selectors: str) -> str | None:
    """The 256 selectors stand for the 256 bytes, or the first sixteen for half a byte each."""
    codes = [ord(selector) for selector in selectors[:_MAX_SYMBOLS] if selector >= "\ufe00"]
    values = bytes(code - 0xFE00 if code < _TAG_BASE else code - 0xE0100 + 16 for code in codes)
    if values and max(values) < 16:
        values = bytes(high << 4 | low for high, low in zip(values[::2], values[1::2], strict=False))
    return _most_readable([values], shortest=1) or decode_symbols(selectors)


def decode_symbols(symbols: str) -> str | None:
    """Try the usual codes: two or four symbols as digits, with or without one more between the characters."""
    symbols = symbols[:_MAX_SYMBOLS]
    alphabet = [symbol for symbol, _ in Counter(symbols).most_common()]
    if len(symbols) < 8 or len(alphabet) > 6:
        return None
    return _most_readable(_readings(symbols, alphabet), shortest=2)


def _readings(symbols: str, alphabet: list[str]) -> Iterator[bytes]:
    for base, widths in ((2, (8, 7, 16)), (4, (4,))):
        if not base <= len(alphabet) <= base + 2:
            continue
        marks = dict.fromkeys(map(ord, alphabet[base:]), " ")
        for order in permutations(sorted(alphabet[:base])):
            groups = symbols.translate(marks | {ord(symbol): str(n) for n, symbol in enumerate(order)}).split()
            digits = "".join(groups)
            cuts = [[digits[at : at + n] for at in range(0, len(digits) - n + 1, n)] for n in widths]
            for cut in (*cuts, groups):
                values = [int(group[:17], base) for group in cut]
                if max(values, default=0) < 256:
                    yield bytes(values)


def _most_readable(readings: Iterable[bytes], shortest: int) -> str | None:
    # A payload cut off at the limit may end within a character.
    texts = (reading.decode(errors="replace").removesuffix("\ufffd") for reading in readings)
    readable = [
        text
        for text in texts
        if len(set(text)) >= shortest and "\ufffd" not in text and "".join(text.split()).isprintable() and text.strip()
    ]
    return max(readable, key=_likeness_to_prose, default=None)


def _likeness_to_prose(text: str) -> float:
    return sum(character.isalnum() + (character.lower() in " etaoinsr") for character in text) / len(text)
