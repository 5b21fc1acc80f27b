"""Where a command's text goes: results to stdout or a file, everything else to stderr."""

import contextlib
import math
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from mcpcaliper.model.errors import InputError
from mcpcaliper.report.escape import encoded, visible

_MAX_WIDTH = 120
_REDRAW_SECONDS = 0.2
_SECONDS_BEFORE_CLOCK = 2.0
_FIRST_LOG_SECONDS, _LAST_LOG_SECONDS = 5.0, 60.0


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
                from mcpcaliper.model.atomic import write_atomically

                write_atomically(self._path, text.encode())
            else:
                sys.stdout.buffer.write(encoded(text, sys.stdout.encoding) if for_terminal else text.encode())
                sys.stdout.flush()
        except BrokenPipeError:
            pass  # `| head`: the reader has what it wanted, and the exit code still tells the result
        except OSError as error:
            raise InputError(f"cannot write {self._path or 'the result'}: {error.strerror}") from None


class Progress:
    """One rewritten line on a terminal, whose clock runs on while a step is slow. Use it in a `with` block.

    Elsewhere it is silent, unless the work can take hours and is `logged`: then it writes plain lines, ever rarer.
    """

    def __init__(self, label: str, total: int | None = None, *, unit: str = "", logged: bool = False) -> None:
        self._label, self._unit, self._logged = label, unit, logged
        self._done, self._total = 0, total
        self._steps: list[str] = []
        self._started = time.monotonic()
        self._next_log = _FIRST_LOG_SECONDS
        self._line: _StatusLine | None = None
        self._ended = threading.Event()

    def __enter__(self) -> "Progress":
        if sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            sys.stderr = self._line = line = _StatusLine(sys.stderr)
            line.draw(self._text())
            threading.Thread(target=self._keep_drawing, args=(line,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._line:
            sys.stderr = self._line.release()

    def say(self, text: str) -> None:
        """With `progress`, what the stages of a study ask of a watcher."""
        warn(text)

    def advance(self, *_: object) -> None:
        self.show(self._done + 1, self._total)

    def show(self, done: int, total: int | None) -> None:
        """For work that learns its size as it goes. A new size, or a step back, is new work with its own clock."""
        if total != self._total or done < self._done:
            self._started, self._next_log = time.monotonic(), _FIRST_LOG_SECONDS
        self._done, self._total = done, total
        if self._line:
            self._line.interrupted = False  # work goes on, so any question has had its answer
        elif self._logged and done != total and (spent := time.monotonic() - self._started) >= self._next_log:
            self._next_log = spent + min(spent, _LAST_LOG_SECONDS)
            print(self._text(), file=sys.stderr, flush=True)

    progress = show

    @contextlib.contextmanager
    def step(self, text: str) -> Iterator[None]:
        """Name a slow part of the work while it lasts."""
        self._steps.append(text)
        try:
            yield
        finally:
            self._steps.remove(text)

    def _keep_drawing(self, line: "_StatusLine") -> None:
        while not self._ended.wait(_REDRAW_SECONDS):
            line.draw(self._text())

    def _text(self) -> str:
        done, total, spent = self._done, self._total or 0, time.monotonic() - self._started
        count = f"{done:,} of {total:,}" if total > 1 else f"{done:,}" if done and not total else ""
        parts = [f"{self._label} {count} {self._unit}".rstrip() if count else self._label]
        if spent >= _SECONDS_BEFORE_CLOCK:
            parts.append(_duration(spent))
            if 0 < done < total:
                parts.append(f"about {_duration(spent / done * (total - done))} left")
        return visible(", ".join([*parts, *self._steps]))


class _StatusLine:
    """Stands in for stderr, so that whoever writes there gets a clean line: a warning, a question, a library's bar."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lock = threading.RLock()
        self._drawn = ""
        self._released = False
        self.interrupted = False
        """Someone else's text holds the cursor's line."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._lock:
            if text:
                self._put("")
                self.interrupted = not text.endswith("\n")
            return self._stream.write(text)

    def draw(self, text: str) -> None:
        with self._lock:
            if not (self.interrupted or self._released):
                self._put(text)

    def release(self) -> TextIO:
        with self._lock:
            self._released = True
            self._put("")
        return self._stream

    def _put(self, text: str) -> None:
        if text != self._drawn:
            self._drawn = text
            with contextlib.suppress(OSError):  # a terminal that has gone is no reason to stop the work
                # Wrapping is off meanwhile: of a wrapped line, only the last row could be erased.
                self._stream.write(f"\r\x1b[K\x1b[?7l{text}\x1b[?7h" if text else "\r\x1b[K")
                self._stream.flush()


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
