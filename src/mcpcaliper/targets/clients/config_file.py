"""The entries of one config file, and what its own client would make of the file."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mcpcaliper.model.errors import InputError
from mcpcaliper.targets.clients.document import ROOTS, Document
from mcpcaliper.targets.clients.entry import URL_KEYS, Entry
from mcpcaliper.targets.clients.table import CLAUDE_CODE, CLIENTS, CODEX, VS_CODE, ZED, Client, Root, user_paths


@dataclass(frozen=True, repr=False)
class ConfigFile:
    path: str
    document: Document
    client: Client | None
    project: Path | None = None
    """The folder that a project's file belongs to."""

    def roots(self) -> list[Root]:
        """The server maps that the file has, its client's own last, since those win."""
        own = self.client.roots if self.client else ()
        found = []
        for root in ROOTS:
            value = self.document.at(*root)
            if root == ("mcp",):  # Gemini CLI and VS Code keep other things under this key
                is_map = isinstance(value, dict) and "servers" not in value and any(map(_is_entry, value.values()))
            else:
                is_map = isinstance(value, dict)
            if is_map:
                found.append(root)
            elif value not in (None, []) and (root in own or root == ("mcpServers",)):
                raise InputError(f"{self.path}: `{'.'.join(root)}` must map each server's name to its entry")
        return sorted(found, key=lambda root: root in own)

    def entries(self) -> list[Entry]:
        found = []
        for root in self.roots():
            owner = self.client if self.client and root in self.client.roots else None
            declared = self.document.at(*root[:-1], "inputs")
            inputs = {
                item["id"]: item
                for item in (declared if isinstance(declared, list) else ())
                if isinstance(item, dict) and isinstance(item.get("id"), str)
            }
            found += [replace(entry, inputs=inputs) for entry in self._entries(root, owner, self.project)]
        return found

    def project_key(self, cwd: Path) -> str | None:
        """The key under `projects` for the project that `cwd` is in."""
        keys = {os.path.normcase(os.path.normpath(key)): key for key in self.projects()}
        spellings = (
            str(spelling) for folder in project_folders(cwd) for spelling in (folder, os.path.realpath(folder))
        )
        return next((keys[folder] for folder in map(os.path.normcase, spellings) if folder in keys), None)

    def projects(self) -> list[str]:
        projects = self.document.at("projects")
        return list(projects) if isinstance(projects, dict) else []

    def local_entries(self, key: str) -> list[Entry]:
        """What Claude Code keeps in the user's file for one project."""
        return self._entries(("projects", key, "mcpServers"), self.client, Path(key))

    def notices(self) -> Iterator[str]:
        roots = self.roots()
        for members, key in self.document.repeated:
            if any(members is self.document.at(*root) for root in roots) or (key,) in roots:
                yield f"{self.path}: `{key}` is there twice, and only the last one counts"
        if not self.client:
            return
        label = self.client.label
        if self.document.has_mark and self.client not in (VS_CODE, CODEX):
            yield f"{self.path}: {label} may refuse this encoding; save the file as UTF-8 without a byte-order mark"
        if self.document.has_comments and self.client.format == "json":
            yield f"{self.path}: {label} reads plain JSON, and may refuse the comments or trailing commas"
        for root in roots:
            if root not in self.client.roots and self.document.at(*root):
                yield f"{self.path}: {label} ignores `{'.'.join(root)}`; it reads `{self.client.roots[0][0]}`"

    def _entries(self, root: Root, client: Client | None, project: Path | None) -> list[Entry]:
        servers = self.document.at(*root)
        return [
            Entry(name=name, fields=fields, path=self.path, client=client, project=project)
            for name, fields in (servers.items() if isinstance(servers, dict) else ())
            # Plain JSON has no comments, so people write them as keys.
            if isinstance(fields, dict) or not name.startswith(("//", "#", "_comment", "$comment"))
        ]


def identify(path: str, document: Document, environ: Mapping[str, str], cwd: Path) -> ConfigFile:
    """Tell a named file's client from its path, and failing that from its shape."""
    place = Path(os.path.normpath(cwd / path))
    for client in CLIENTS:
        if place in user_paths(client, environ):
            return ConfigFile(path, document, client)
        for ending in (*client.project_files, *client.path_endings):
            if place.as_posix().lower().endswith(f"/{ending.lower()}"):
                project = place.parents[ending.count("/")] if ending in client.project_files else None
                return ConfigFile(path, document, client, project)
    unknown = ConfigFile(path, document, None)
    roots = unknown.roots()
    if any(document.at("projects", key, "mcpServers") is not None for key in unknown.projects()):
        return replace(unknown, client=CLAUDE_CODE)
    for client in (CODEX,) if document.is_toml else (VS_CODE, ZED):
        if roots and set(roots) <= set(client.roots):
            return replace(unknown, client=client)
    return unknown


def project_folders(cwd: Path) -> list[Path]:
    """`cwd` and, inside a git repository, the folders above it up to the repository's top."""
    chain = [cwd, *cwd.parents]
    top = next((index for index, folder in enumerate(chain) if os.path.lexists(folder / ".git")), 0)
    return chain[: top + 1]


def _is_entry(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in ("command", *URL_KEYS))
