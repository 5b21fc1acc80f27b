"""The environment of a test: an empty home, no credentials, and only the user's download settings."""

import re
from pathlib import Path

CREDENTIAL = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)(_|$)", re.IGNORECASE)
PROVIDER = re.compile(r"(ANTHROPIC|CLAUDE|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE|GITHUB|GH|MCPCALIPER)_")
TERMINAL = {"NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLUMNS", "LINES"}
LOOPBACK = "localhost,127.0.0.1,::1"


def is_unwanted(name):
    """Whether the variable could lend a test the user's identity, or change what it sees."""
    return bool(CREDENTIAL.search(name) or PROVIDER.match(name)) or name in TERMINAL


def home_variables(home, cache):
    folders = {
        "HOME": home,
        "USERPROFILE": home,
        "APPDATA": home / "AppData" / "Roaming",
        "LOCALAPPDATA": home / "AppData" / "Local",
        "XDG_CONFIG_HOME": home / ".config",
        "XDG_DATA_HOME": home / ".local" / "share",
        "XDG_STATE_HOME": home / ".local" / "state",
        "XDG_CACHE_HOME": cache,
    }
    return {name: str(folder) for name, folder in folders.items()}


def download_settings(environ):
    """Variables that keep the user's mirrors, certificates and download caches in force once the home has moved."""
    home = Path.home()
    config = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    cache = Path(environ.get("XDG_CACHE_HOME") or home / ".cache")
    candidates = {
        "NPM_CONFIG_USERCONFIG": [home / ".npmrc"],
        "NPM_CONFIG_CACHE": [home / ".npm"],
        "PIP_CONFIG_FILE": [config / "pip" / "pip.conf", home / ".pip" / "pip.conf"],
        "PIP_CACHE_DIR": [cache / "pip"],
        "UV_CONFIG_FILE": [config / "uv" / "uv.toml"],
        "UV_CACHE_DIR": [cache / "uv"],
        "HF_HUB_CACHE": [Path(environ.get("HF_HOME") or cache / "huggingface") / "hub"],
    }
    settings = {}
    for name, paths in candidates.items():
        found = next((path for path in paths if path.exists()), None)
        if found and name not in environ and name.lower() not in environ:
            settings[name] = str(found)
    direct = ",".join(filter(None, [environ.get("no_proxy") or environ.get("NO_PROXY"), LOOPBACK]))
    return {**settings, "NO_PROXY": direct, "no_proxy": direct}
