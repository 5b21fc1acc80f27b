"""The one place where users' files become text, however an editor or a shell saved them."""

import io
import json
import os
import re
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

from mcpcaliper.model.deviation import DeviationLog
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.limits import MAX_TOTAL_BYTES, MIB

STDIN = "standard input"
GZIP_MAGIC = b"\x1f\x8b"

_HEAD = 512
_PACKED = {
    b"PK\x03\x04": "a zip archive",
    b"\xfd7zXZ\x00": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"BZh9": "compressed with bzip2",
}
# What people get in place of the file that they meant to save, by how it starts.
_STAND_INS: dict[str | tuple[str, ...], str] = {
    "version https://git-lfs.": "is a Git LFS pointer, not the file itself. Run `git lfs pull`",
    ("<!doctype html", "<html"): "is a web page. Download the raw file",
    "{\\rtf": "is rich text (RTF). Save it as plain text",
    "\xef\xbb\xbf": "was read in a legacy code page and saved again, which garbles all but ASCII. Restore it",
}


class BlankFileError(InputError):
    """The file holds nothing, which is no fault in some kinds of file."""


def read_text(path: str | Path, log: DeviationLog | None = None) -> str:
    """The text of a file. See `decode`."""
    return decode(read_bytes(path), str(path), log)


def read_stdin(log: DeviationLog | None = None) -> str:
    """The text that was piped in. See `decode`."""
    return decode(stdin_bytes(), STDIN, log)


def read_bytes(path: str | Path) -> bytes:
    """For `decode`, where the bytes are needed too."""
    try:
        with Path(path).open("rb") as stream:
            return _read_capped(stream)
    except FileNotFoundError:
        hint = " (this looks like a Windows path; write / between folders)" if is_foreign_path(str(path)) else ""
        raise InputError(f"{path}: no such file{hint}") from None
    except (OSError, ValueError) as error:  # ValueError: a NUL in the path
        raise unreadable(str(path), error) from None


def stdin_bytes() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError(f"{STDIN}: nothing is piped in. Pipe a file to the command, or give its path")
    try:
        return _read_capped(sys.stdin.buffer)
    except OSError as error:
        raise unreadable(STDIN, error) from None


def is_foreign_path(path: str) -> bool:
    """Whether it was written for Windows, and this is not Windows."""
    return os.name != "nt" and "\\" in path


def unreadable(origin: str, error: Exception) -> InputError:
    """The error for a file or folder that the system would not let us read."""
    return InputError(f"{origin}: cannot be read: {getattr(error, 'strerror', None) or error}")


def decode(data: bytes, origin: str, log: DeviationLog | None = None) -> str:
    """Text with LF line ends, from UTF-8, UTF-16 or UTF-32, gzipped or not. Raises `InputError` naming `origin`.

    With a `log`, the text is a server's: invalid UTF-8 is noted there and read as U+FFFD, and a lone CR is kept.
    """
    data = unpacked(data, origin)
    encoding = encoding_of(data)
    if b"\0" in data:
        _check_nuls(data, encoding, origin)
    text = _decode_utf8(data, origin, log) if encoding == "utf-8" else _decode_wide(data, encoding, origin)
    text = text.lstrip("\ufeff").removesuffix("\x1a")  # Windows' `copy` ends a file with Ctrl-Z
    if not text or text.isspace():
        raise BlankFileError(f"{origin}: is empty")
    refuse_stand_in(text, origin)
    if log is not None:
        return text.replace("\r\n", "\n")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def unpacked(data: bytes, origin: str) -> bytes:
    """The bytes inside gzip, or else the same bytes."""
    _check_size(data, origin, "")
    if data.startswith(GZIP_MAGIC):
        data = _gunzip(data, origin)
        _check_size(data, origin, " when decompressed")
    for magic, what in _PACKED.items():
        if data.startswith(magic):
            raise InputError(f"{origin}: is {what}, not text. Unpack it first; only gzip is read as it is")
    return data


def encoding_of(data: bytes) -> str:
    """By the byte-order mark, or the zero bytes of the first characters. A UTF-8 mark stays in the text."""
    return json.detect_encoding(data[:4]).removesuffix("-sig")


def refuse_stand_in(text: str, origin: str) -> None:
    head = text[:_HEAD].lstrip().lower()
    for start, problem in _STAND_INS.items():
        if head.startswith(start):
            raise InputError(f"{origin}: {problem}")


def _read_capped(stream: BinaryIO | io.BufferedIOBase) -> bytes:
    """One byte past the limit at most, so that an endless pipe is refused too."""
    data = io.BytesIO()  # in pieces, since one large `read` sets aside the whole limit
    while piece := stream.read(min(MIB, MAX_TOTAL_BYTES + 1 - data.tell())):
        data.write(piece)
    return data.getvalue()


def _check_size(data: bytes, origin: str, when: str) -> None:
    if len(data) > MAX_TOTAL_BYTES:
        raise InputError(f"{origin}: is larger than the limit of {MAX_TOTAL_BYTES // MIB} MiB{when}")


def _gunzip(data: bytes, origin: str) -> bytes:
    import gzip

    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            return _read_capped(stream)
    except EOFError:
        raise InputError(f"{origin}: the gzip data is truncated") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{origin}: the gzip data is damaged: {error}") from None


def _check_nuls(data: bytes, encoding: str, origin: str) -> None:
    text = data.decode(encoding, "replace")
    body = text.rstrip("\0")
    if encoding == "utf-8" and (mixed := re.search("[ -~]\0\r\0\n\0", text)):
        line = text.count("\n", 0, mixed.start()) + 1
        raise InputError(f"{origin}: turns to UTF-16 on line {line}, as after PowerShell's >>. Save it all as UTF-8")
    if "\0" in body[:_HEAD]:
        raise InputError(f"{origin}: is binary data, not text")
    if body != text:  # not dropped, because they may stand where the last lines were
        raise InputError(
            f"{origin}: ends in NUL bytes, as after an interrupted write. Restore it, or remove them if nothing is lost"
        )


def _decode_utf8(data: bytes, origin: str, log: DeviationLog | None) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        where = f"byte 0x{data[error.start]:02X} on line {line}"
    if log is None:
        raise InputError(f"{origin}: is not valid UTF-8 ({where}). Save it as UTF-8")
    log.add("invalid-utf8", where)
    return data.decode(errors="replace")


def _decode_wide(data: bytes, encoding: str, origin: str) -> str:
    try:
        return data.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        raise InputError(f"{origin}: is not valid {encoding.upper()} ({error.reason} at byte {error.start})") from None
