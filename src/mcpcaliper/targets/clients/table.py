"""The clients, as data: where each keeps its servers and how it spells them."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Root = tuple[str, ...]
"""The keys that lead to the map from a server's name to its entry."""

Syntax = Literal["${VAR}", "$VAR", "${env:VAR}", "{env:VAR}", "${input:ID}", "${file:PATH}", "${workspaceFolder}"]


@dataclass(frozen=True, kw_only=True)
class Client:
    id: str
    label: str
    user_files: tuple[str, ...]
    """Lowest precedence first. Each starts with one of the `folders`, and may hold a `*`."""
    project_files: tuple[str, ...] = ()
    """Relative to a project's folder. They win over the user's files."""
    path_endings: tuple[str, ...] = ()
    """What else tells this client's file when it is named on the command line."""
    roots: tuple[Root, ...] = (("mcpServers",),)
    """The first is the one to write."""
    format: Literal["json", "jsonc", "toml"] = "json"
    syntax: tuple[Syntax, ...] = ()
    url_keys: tuple[str, ...] = ("url",)
    """The first is the one to write. None: the file takes no remote server."""
    needs_type: bool = False
    """Whether a remote entry must say `type`."""
    merges: bool = False
    """Whether a project's entry changes the user's entry of that name, rather than replacing it."""


CLAUDE_CODE = Client(
    id="claude-code",
    label="Claude Code",
    user_files=("claude/.claude.json",),
    project_files=(".mcp.json",),
    path_endings=(".claude.json",),
    syntax=("${VAR}",),
    needs_type=True,
)
VS_CODE = Client(
    id="vscode",
    label="VS Code",
    user_files=(
        "apps/Code - Insiders/User/settings.json",
        "apps/Code - Insiders/User/mcp.json",
        "apps/Code/User/profiles/*/mcp.json",
        "apps/Code/User/settings.json",
        "apps/Code/User/mcp.json",
    ),
    project_files=(".vscode/settings.json", ".vscode/mcp.json"),
    path_endings=("User/mcp.json", "User/settings.json"),
    roots=(("servers",), ("mcp", "servers")),
    format="jsonc",
    syntax=("${env:VAR}", "${input:ID}", "${workspaceFolder}"),
)
CODEX = Client(
    id="codex",
    label="Codex",
    user_files=("codex/config.toml",),
    project_files=(".codex/config.toml",),
    roots=(("mcp_servers",),),
    format="toml",
    merges=True,
)
ZED = Client(
    id="zed",
    label="Zed",
    user_files=("zed/settings.json",),
    project_files=(".zed/settings.json",),
    path_endings=("zed/settings.json",),
    roots=(("context_servers",),),
    format="jsonc",
    merges=True,
)
CLIENTS = (
    Client(
        id="claude-desktop",
        label="Claude Desktop",
        user_files=("apps/Claude/claude_desktop_config.json",),
        path_endings=("claude_desktop_config.json",),
        url_keys=(),
    ),
    CLAUDE_CODE,
    Client(
        id="cursor",
        label="Cursor",
        user_files=("home/.cursor/mcp.json",),
        project_files=(".cursor/mcp.json",),
        syntax=("${env:VAR}", "${workspaceFolder}"),
    ),
    VS_CODE,
    Client(
        id="windsurf",
        label="Windsurf",
        user_files=("home/.codeium/mcp_config.json", "home/.codeium/windsurf/mcp_config.json"),
        path_endings=("windsurf/mcp_config.json", ".codeium/mcp_config.json"),
        syntax=("${env:VAR}", "${file:PATH}"),
        url_keys=("serverUrl", "url"),
    ),
    CODEX,
    Client(
        id="gemini",
        label="Gemini CLI",
        user_files=("home/.gemini/settings.json",),
        project_files=(".gemini/settings.json",),
        format="jsonc",
        syntax=("${VAR}", "$VAR"),
        url_keys=("url", "httpUrl"),
    ),
    ZED,
)


def folders(environ: Mapping[str, str], platform: str = sys.platform) -> dict[str, Path]:
    """The folders that `user_files` start from. None, if the environment names no home."""
    names = ("USERPROFILE", "HOME") if platform == "win32" else ("HOME",)
    home = next((Path(environ[name]) for name in names if environ.get(name)), None)
    if home is None:
        return {}
    apps = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    zed = apps / "zed"
    if platform == "win32":
        apps = Path(environ.get("APPDATA") or home / "AppData/Roaming")
        zed = apps / "Zed"
    elif platform == "darwin":
        apps, zed = home / "Library/Application Support", home / ".config/zed"
    return {
        "home": home,
        "apps": apps,
        "zed": zed,
        "claude": Path(environ.get("CLAUDE_CONFIG_DIR") or home),
        "codex": Path(environ.get("CODEX_HOME") or home / ".codex"),
    }


def user_paths(client: Client, environ: Mapping[str, str], platform: str = sys.platform) -> list[Path]:
    """Where the client's files for the whole user would be, lowest precedence first."""
    known = folders(environ, platform)
    paths: list[Path] = []
    for pattern in client.user_files if known else ():
        folder, _, rest = pattern.partition("/")
        paths += sorted(known[folder].glob(rest)) if "*" in rest else [known[folder] / rest]
    return paths
