"""The lock file's format. It holds no date, so an unchanged contract gives identical bytes."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mcpcaliper.model.errors import InputError
from mcpcaliper.model.hashes import contract_of, sha256
from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.model.target import SavedTarget
from mcpcaliper.model.version import VERSION

FORMAT = 1
_KIND = "mcpcaliper.lock"
# Escaped, so that a reviewer of the file's diff sees them. A fixed list, since Python's tables vary by version.
_UNSEEN = (
    "[\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2000-\u200f\u2028-\u202f\u205f-\u206f\u2800"
    "\u3164\ud800-\uf8ff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\uffff\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U0010ffff]"
)


@dataclass(frozen=True, kw_only=True)
class LockedServer:
    """One approved server. `entry` is its part of the file, kept as it is when another server is approved."""

    name: str
    entry: dict[str, Any]

    @classmethod
    def approve(cls, name: str, reach: dict[str, Any] | None, snapshot: Snapshot) -> "LockedServer":
        contract = contract_of(snapshot)
        entry = {"reach": reach, "sha256": sha256(contract), **contract, "tools": list(map(_pin, contract["tools"]))}
        return cls(name=name, entry=entry)

    @property
    def reach(self) -> dict[str, Any] | None:
        """How to reach it; see `recipes`."""
        reach: dict[str, Any] | None = self.entry.get("reach")
        return reach

    @property
    def snapshot(self) -> Snapshot:
        prompts = self.entry.get("prompts")
        return Snapshot(
            tools=tuple(pinned["definition"] for pinned in self.entry["tools"]),
            prompts=None if prompts is None else tuple(prompts),
            instructions=self.entry.get("instructions"),
        )

    def as_saved(self, path: str) -> SavedTarget:
        return SavedTarget(name=self.name, snapshot=self.snapshot, path=path)


def is_lock(document: Any) -> bool:
    return isinstance(document, dict) and document.get("kind") == _KIND


def servers_in(document: dict[str, Any], *, verify: bool = True) -> list[LockedServer]:
    """With `verify`, a contract that does not match its hashes is refused."""
    version = document.get("format")
    if type(version) is not int or version < 1:
        raise InputError("has no valid `format` number")
    if version > FORMAT:
        raise InputError(f"is in format {version}, and mcpcaliper {VERSION} reads up to {FORMAT}. Upgrade mcpcaliper")
    if not isinstance(document.get("servers"), dict):
        raise InputError("has no `servers` object")
    servers = [LockedServer(name=name, entry=entry) for name, entry in document["servers"].items()]
    for server in servers:
        if not _is_entry(server.entry):
            raise InputError(f"the entry of {server.name} is damaged; restore the file from version control")
        if verify and not _matches_hashes(server):
            raise InputError(
                f"the contract of {server.name} does not match its hashes, so it was edited or badly merged. "
                f"Restore it, or approve the server again with `mcpcaliper lock --server {server.name}`"
            )
    return servers


def dumps(servers: Iterable[LockedServer]) -> bytes:
    entries = {server.name: server.entry for server in sorted(servers, key=lambda server: server.name)}
    text = json.dumps({"kind": _KIND, "format": FORMAT, "servers": entries}, indent=2, ensure_ascii=False)
    return (re.sub(_UNSEEN, lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), text) + "\n").encode()


def _pin(tool: Any) -> dict[str, Any]:
    schema = tool.get("inputSchema") if isinstance(tool, dict) else None
    return {"sha256": sha256(tool), "input_schema_sha256": sha256(schema), "definition": tool}


def _is_entry(entry: Any) -> bool:
    return (
        isinstance(entry, dict)
        and isinstance(entry.get("reach"), dict | None)
        and isinstance(entry.get("instructions"), str | None)
        and isinstance(entry.get("prompts"), list | None)
        and isinstance(entry.get("tools"), list)
        and all(isinstance(pinned, dict) and "definition" in pinned for pinned in entry["tools"])
    )


def _matches_hashes(server: LockedServer) -> bool:
    def hashes(entry: dict[str, Any]) -> list[str]:
        per_tool = (f"{pinned.get('sha256')} {pinned.get('input_schema_sha256')}" for pinned in entry["tools"])
        return [entry.get("sha256", ""), *sorted(per_tool)]

    return hashes(server.entry) == hashes(LockedServer.approve(server.name, None, server.snapshot).entry)
