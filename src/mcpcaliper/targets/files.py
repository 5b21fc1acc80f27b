"""The one place where users' files become text, however an editor or a shell saved them."""

import codecs
import io
import sys
import zlib
from pathlib import Path
from typing import BinaryIO

from mcpcaliper.model.deviation import DeviationLog
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.limits import MAX_TOTAL_BYTES, MIB

STDIN = "standard input"

_GZIP_MAGIC = b"\x1f\x8b"
# UTF-32 first: its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Without a mark, the zero bytes of the first two characters tell, because they are ASCII (RFC 4627, section 3).
_ZERO_PATTERNS = {
    (False, True, True, True): "utf-32-le",
    (True, True, True, False): "utf-32-be",
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive",
    b"\xfd7zXZ\x00": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"BZh9": "compressed with bzip2",
}


def read_text(path: str | Path, log: DeviationLog | None = None) -> str:
    """The text of a file. See `decode`."""
    try:
        with Path(path).open("rb") as stream:
            data = _read_capped(stream)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, ValueError) as error:  # ValueError: a NUL in the path
        raise unreadable(str(path), error) from None
    return decode(data, str(path), log)


def read_stdin(log: DeviationLog | None = None) -> str:
    """The text that was piped in. See `decode`."""
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError(f"{STDIN}: nothing is piped in. Pipe a file to the command, or give its path")
    try:
        data = _read_capped(sys.stdin.buffer)
    except OSError as error:
        raise unreadable(STDIN, error) from None
    return decode(data, STDIN, log)


def unreadable(origin: str, error: Exception) -> InputError:
    """The error for a file or folder that the system would not let us read."""
    return InputError(f"{origin}: cannot be read: {getattr(error, 'strerror', None) or error}")


def decode(data: bytes, origin: str, log: DeviationLog | None = None) -> str:
    """Text with LF line ends, from UTF-8, UTF-16 or UTF-32, gzipped or not. Raises `InputError` naming `origin`.

    Invalid UTF-8 is an error, unless there is a `log`: then it is noted there and read as U+FFFD.
    """
    _check_size(data, origin, "")
    if data.startswith(_GZIP_MAGIC):
        data = _gunzip(data, origin)
        _check_size(data, origin, " when decompressed")
    for magic, what in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise InputError(f"{origin}: is {what}, not text. Unpack it first; only gzip is read as it is")
    encoding = _encoding(data)
    if encoding == "utf-8" and b"\0" in data[:512]:
        raise InputError(f"{origin}: is binary data, not text")
    text = _decode_utf8(data, origin, log) if encoding == "utf-8" else _decode_wide(data, encoding, origin)
    text = text.lstrip("\ufeff")
    if not text or text.isspace():
        raise InputError(f"{origin}: is empty")
    return text.replace("\r\n", "\n")


def _read_capped(stream: BinaryIO | io.BufferedIOBase) -> bytes:
    """One byte past the limit at most, so that an endless pipe is refused too."""
    return stream.read(MAX_TOTAL_BYTES + 1)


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


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) < 4:
        return "utf-8"
    return _ZERO_PATTERNS.get((not data[0], not data[1], not data[2], not data[3]), "utf-8")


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
