"""Which entries one client ends up with, when several of its files and scopes have a say."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpcaliper.targets.clients.config_file import ConfigFile
from mcpcaliper.targets.clients.entry import Entry
from mcpcaliper.targets.clients.table import CLAUDE_CODE, CODEX


def resolve(configs: Sequence[ConfigFile], cwd: Path) -> tuple[list[Entry], list[str]]:
    """The entries in force in `cwd`, and notices. `configs` are one client's, lowest precedence first."""
    entries = [entry for config in configs for entry in config.entries()]
    for config in configs:
        if config.client is CLAUDE_CODE and (key := config.project_key(cwd)) is not None:
            entries += config.local_entries(key)
    notices = [notice for config in configs for notice in config.notices()]
    winners: dict[str, Entry] = {}
    trust = _codex_trust(configs, cwd)
    for entry in entries:
        if entry.client is CODEX and entry.project and trust == "untrusted":
            winners.setdefault(entry.name, replace(entry, switched_off="Codex does not trust this project"))
            continue
        if entry.client is CODEX and entry.project and trust != "trusted":
            notices.append(f"{entry.path}: {entry.name}: Codex loads it only if you trust the project")
        if earlier := winners.get(entry.name):
            if entry.client and entry.client.merges:
                entry = replace(entry, fields=_merged(earlier.fields, entry.fields))
            elif earlier.fields != entry.fields:
                winner = "another entry of this file" if entry.path == earlier.path else f"the entry in {entry.path}"
                notices.append(f"{earlier.path}: {entry.name}: is shadowed by {winner}")
        winners[entry.name] = entry
    return [replace(e, switched_off=e.switched_off or _switch(e, configs, cwd)) for e in winners.values()], notices


def _codex_trust(configs: Sequence[ConfigFile], cwd: Path) -> Any:
    for config in configs:
        if config.project is None and (key := config.project_key(cwd)) is not None:
            return config.document.at("projects", key, "trust_level")
    return None


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    tables = [key for key in over if isinstance(base.get(key), dict) and isinstance(over[key], dict)]
    return base | over | {key: base[key] | over[key] for key in tables}


def _switch(entry: Entry, configs: Sequence[ConfigFile], cwd: Path) -> str | None:
    """The setting outside an entry that keeps its client from starting it."""
    allowed = None
    for config in configs:
        if _lists(config.document.at("mcp", "excluded"), entry):
            return "disabled in the config (mcp.excluded)"
        if isinstance(names := config.document.at("mcp", "allowed"), list):
            allowed = names
        if (key := config.project_key(cwd)) is None:
            continue
        from_project_file = entry.project is not None and entry.path != config.path
        for setting in ("disabledMcpServers", "disabledMcpjsonServers")[: 2 if from_project_file else 1]:
            if _lists(config.document.at("projects", key, setting), entry):
                return f"disabled for this project ({setting})"
    return "disabled in the config (not in mcp.allowed)" if allowed and not _lists(allowed, entry) else None


def _lists(names: Any, entry: Entry) -> bool:
    return isinstance(names, list) and entry.name in names
