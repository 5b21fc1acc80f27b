"""Where a command's text goes: results to stdout or a file, everything else to stderr."""

import os
import shutil
import sys
from pathlib import Path

from mcpcaliper.model.errors import InputError
from mcpcaliper.report.escape import encoded, visible

_MAX_WIDTH = 120


def warn(text: str) -> None:
    """A message on stderr. It may quote a file or a server, so it is escaped."""
    print("\n".join(map(visible, text.split("\n"))), file=sys.stderr, flush=True)


class Output:
    """The destination of a result. Made before any work, so that a bad path costs no scan."""

    def __init__(self, path: str | None) -> None:
        self._path = None if path in (None, "-") else Path(str(path))
        if self._path and (self._path.is_dir() or not self._path.parent.is_dir()):
            cause = "it is a folder" if self._path.is_dir() else "its folder does not exist"
            raise InputError(f"cannot write {path}: {cause}")

    @property
    def color(self) -> bool:
        if self._path or os.environ.get("NO_COLOR"):
            return False
        return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")

    @property
    def width(self) -> int:
        return 80 if self._path else min(shutil.get_terminal_size().columns, _MAX_WIDTH)

    def write(self, text: str, *, for_terminal: bool = False) -> None:
        """Documents are always UTF-8. Text `for_terminal` follows the terminal's encoding."""
        text = text.removesuffix("\n") + "\n"
        try:
            if self._path:
                from mcpcaliper.targets.atomic import write_atomically

                write_atomically(self._path, text.encode())
            else:
                sys.stdout.buffer.write(encoded(text, sys.stdout.encoding) if for_terminal else text.encode())
                sys.stdout.flush()
        except BrokenPipeError:
            pass  # `| head`: the reader has what it wanted, and the exit code still tells the result
        except OSError as error:
            raise InputError(f"cannot write {self._path or 'the result'}: {error.strerror}") from None


class Progress:
    """One line on stderr that is rewritten, and only on a terminal."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._shown = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def __enter__(self) -> "Progress":
        self._draw()
        return self

    def __exit__(self, *_: object) -> None:
        self._show("")

    def advance(self, *_: object) -> None:
        self._done += 1
        self._draw()

    def show(self, done: int, total: int | None) -> None:
        """For work that learns its size as it goes."""
        self._done, self._total = done, total or 0
        self._show(f"{self._label} {done:,}" + (f"/{total:,}" if total else ""))

    def clear(self) -> None:
        self._show("")

    def _draw(self) -> None:
        self._show(f"{self._label} {self._done}/{self._total}" if self._total > 1 else f"{self._label}...")

    def _show(self, text: str) -> None:
        if self._shown:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
