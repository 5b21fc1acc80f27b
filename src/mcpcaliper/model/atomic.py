"""Writing a file so that a crash or a full disk leaves the old one whole."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replace `path`, keeping its permissions and any link to it. `mode` is for a new file. Raises `OSError`."""
    with replacing(path, mode=mode) as draft:
        draft.write_bytes(data)


@contextlib.contextmanager
def replacing(path: Path, *, mode: int = 0o666) -> Iterator[Path]:
    """An empty file to fill, which takes the place of `path` if the block ends well."""
    if path.exists() and not path.is_file():  # /dev/stdout, or a named pipe
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:200]}.{os.urandom(4).hex()}")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
