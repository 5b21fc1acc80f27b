"""The lock as a running proxy sees it: approving a server again takes effect without a restart."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mcpcaliper.model.errors import InputError
from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.targets.saved import load_lock


class Approvals:
    """Raises `InputError` for a lock that cannot be read at the start. Later, the last good one stays in force."""

    def __init__(self, path: str, servers: Sequence[str], say: Callable[[str], None]) -> None:
        self._path, self._servers, self._say = path, servers, say
        self._version = self._file_version()
        self._approved = self._read()

    def current(self) -> Mapping[str, Snapshot]:
        """By the names of the proxy's servers. The snapshots stay the same objects until the file changes."""
        if (version := self._file_version()) != self._version:
            self._version = version
            try:
                self._approved = self._read()
            except InputError as error:
                self._say(f"{error}. The approvals read before stay in force.")
        return self._approved

    def _read(self) -> dict[str, Snapshot]:
        locked = load_lock(self._path)
        if len(locked) == len(self._servers) == 1:  # as `check` pairs them
            return {self._servers[0]: locked[0].snapshot}
        return {server.name: server.snapshot for server in locked}

    def _file_version(self) -> tuple[int, int, int] | None:
        try:
            status = Path(self._path).stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
