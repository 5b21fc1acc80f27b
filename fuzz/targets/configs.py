"""Client configs, settings, index.toml and an index's labels. Only `InputError`."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from fuzz.inputs import ROOT, encoded, written
from mcpcaliper.index.classify.pins import Pins
from mcpcaliper.index.config_file import load_config
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.secrets import Redactor
from mcpcaliper.targets.clients.load import read_config
from mcpcaliper.targets.recipes import recipe_for
from mcpcaliper.targets.settings import read_settings

WORDS_FROM = ("targets/clients/*.py", "targets/settings.py", "index/config*.py", "index/classify/pins.py")
_TEMPLATE = (ROOT / "src/mcpcaliper/index/template.toml").read_bytes()
_JSON_FILES = (".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".gemini/settings.json", ".zed/settings.json")


def seeds():
    local = {"command": "npx", "args": ["-y", "a", "${A:-b}", "${input:k}"], "env": {"K": "${env:A}"}, "cwd": "~/a"}
    remote = {"type": "http", "url": "https://example.org/${A}", "headers": {"Authorization": "Bearer $A"}}
    servers = {"a": local, "b": remote, "c": {"command": "a", "envFile": ".env", "includeTools": ["t"]}}
    return [
        *encoded(
            {"mcpServers": servers, "projects": {"/p": {"mcpServers": {"d": remote}, "disabledMcpServers": ["d"]}}},
            {"servers": servers, "inputs": [{"id": "k", "type": "promptString", "password": True, "default": "d"}]},
            {"context_servers": {"a": {"command": {"path": "a", "args": [1]}, "enabled": True}}},
        ),
        b'// mine\n{"servers": {/* a */ "a": {"command": "a",},}}',
        b'[mcp_servers.a]\ncommand = "a"\nenv_vars = ["A"]\n[mcp_servers.b]\nurl = "https://example.org"\n'
        b'bearer_token_env_var = "A"\nenv_http_headers = {X = "A"}\nenabled_tools = ["t"]',
        b'fail-on = "warning"\nproviders = ["openai"]\ntimeout = 5\nmax-tokens = 9\ntokenizer = "o200k_base"\n'
        b'[[suppress]]\nrule = "token-budget"\nreason = "r"\ntool = "a*"',
        b'[servers.a]\ncategory = "history"\ndata_provider = true\nwhy = "w"\nby = "model"\nid = "i"\nseal = "s"',
        _TEMPLATE,
        _TEMPLATE.replace(b"\n# answer", b"\nanswer").replace(b"\n# grade ", b"\ngrade ").replace(b"\n# sc", b"\nsc"),
        (ROOT / "examples/korea/index.toml").read_bytes(),
    ]


def run(data):
    if data.lstrip().startswith((b"{", b"/")):
        _client(written(_JSON_FILES[len(data) % len(_JSON_FILES)], data))
        return
    path = written(".codex/config.toml", data)
    for read in (_client, read_settings, load_config):
        with suppress(InputError):
            read(path)
    config = _index(Path.cwd())
    config.labels.write_bytes(data)
    with suppress(InputError):
        Pins(config, [])


def _client(path):
    written(".env", b"A=1\nexport B='2' # c\n")
    with suppress(InputError):
        for target in read_config(path, environ={"A": "value", "HOME": str(Path.cwd())}, cwd=Path.cwd()).targets:
            Redactor.for_target(target)
            recipe_for(target, Path.cwd())


@cache
def _index(folder):
    return load_config(folder / written("index.toml", _TEMPLATE))
