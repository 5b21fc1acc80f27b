"""Writing a user's file so that a crash or a full disk leaves the old one whole."""

import os
import shutil
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replace `path`, keeping its permissions and any link to it. `mode` is for a new file. Raises `OSError`."""
    if path.exists() and not path.is_file():  # /dev/stdout, or a named pipe
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:200]}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
