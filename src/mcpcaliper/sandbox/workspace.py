"""A private folder for one server, deleted afterwards, or by a later run if this one is killed."""

import asyncio
import contextlib
import os
import stat
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from mcpcaliper.sandbox.folders import delete

_PREFIX = "mcpcaliper-workspace-"
_UNCLAIMED_SECONDS = 24 * 3600 if sys.platform == "win32" else 60


@contextlib.asynccontextmanager
async def workspace() -> AsyncIterator[Path]:
    """The folder lies in one that only we can enter, so a job may do as it likes with the modes of its own."""
    outer = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    claim = None
    try:
        claim = _claim(outer, wait=True)
        (folder := outer / "package").mkdir()
        await asyncio.to_thread(sweep)
        yield folder
    finally:
        # The thread finishes even if we are cancelled again.
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, _discard, outer, claim))


def sweep() -> None:
    """Delete this user's workspaces that no living process has claimed."""
    for outer in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = outer.lstat()
            if not stat.S_ISDIR(status.st_mode) or (sys.platform != "win32" and status.st_uid != os.geteuid()):
                continue
            was_claimed = sys.platform != "win32" and (outer / "package").exists()
            if was_claimed or time.time() - status.st_mtime > _UNCLAIMED_SECONDS:
                _discard(outer, _claim(outer, wait=False))


def _claim(outer: Path, *, wait: bool) -> int | None:
    """A lock that ends with this process, however that ends."""
    if sys.platform == "win32":
        return None
    import fcntl

    descriptor = os.open(outer, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _discard(outer: Path, claim: int | None) -> None:
    with contextlib.suppress(OSError):  # a later sweep tries again
        delete(str(outer))
    if claim is not None:
        os.close(claim)
