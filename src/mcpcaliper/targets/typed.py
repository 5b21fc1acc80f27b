"""Targets as people type them: a command, a URL or a path."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from mcpcaliper.model.errors import InputError
from mcpcaliper.model.secrets import Redactor
from mcpcaliper.model.target import HttpTarget, StdioTarget, Target

_HEADER_NAME = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_LAUNCHERS = r"(?:npx|pnpx|bunx|uvx|pipx|pnpm|yarn|npm|uv|node|bun|deno|tsx|python[\d.]*|py|ruby|java|dotnet|env)"
_LAUNCHER_VERBS = frozenset({"run", "dlx", "exec", "tool", "x"})
_OPTIONS_WITH_VALUE = frozenset({"--from", "--with", "--directory", "--project", "--python", "--package", "-p", "-cp"})
_INLINE_CODE = frozenset({"-c", "-e", "--eval"})


def parse_target(text: str, headers: Mapping[str, str]) -> list[Target]:
    """The servers that one word names: a URL gives one, and a file or folder may give several."""
    if re.match(r"https?://", text, re.IGNORECASE):
        return [http_target(text, headers)]
    if text.startswith(("npm:", "pypi:", "oci:", "registry:")):
        from mcpcaliper.targets.packages import package_target

        return [package_target(text)]
    if scheme := re.match(r"([A-Za-z][\w+.-]+)://", text):
        raise InputError(f"{scheme[1]}:// is not a transport of MCP; a remote server is http:// or https://")
    from mcpcaliper.targets import saved

    try:
        return saved.load(text)
    except InputError as error:
        if text == "-" or os.path.lexists(text):
            raise
        raise InputError(
            f"{error}. A URL starts with https://, a package with npm: or pypi:, and a command goes after --"
        ) from None


def http_target(url: str, headers: Mapping[str, str], name: str | None = None) -> HttpTarget:
    import httpx2

    try:
        parts = urlsplit(url)
        valid = parts.hostname and parts.port != 0 and httpx2.URL(url).host and " " not in parts.netloc
        cause = "it has no valid host and port"
    except (ValueError, httpx2.InvalidURL):
        valid, cause = False, "its host, its port or one of its characters is not valid"
    if not valid:
        raise InputError(f"not a usable URL: {cause}")  # the URL is left out, since it may hold a secret
    for header, value in headers.items():
        if not re.fullmatch(_HEADER_NAME, header):
            raise InputError("a header's name holds a space or another character that HTTP does not allow")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", value):
            raise InputError(f"the value of header {header} holds a line break or another control character")
    target = HttpTarget(name="", url=url, headers={header: value.strip() for header, value in headers.items()})
    place = parts.netloc.rpartition("@")[2] + parts.path.rstrip("/")
    return replace(target, name=name or Redactor.for_target(target).text(place))


def stdio_target(
    command: Sequence[str], env: Mapping[str, str], name: str | None = None, cwd: str | None = None
) -> StdioTarget:
    if not command or not command[0]:
        raise InputError("the command is empty")
    if any("\0" in word for word in (*command, *env, *env.values())):
        raise InputError("the command or its environment holds a NUL character")
    if any(not variable or "=" in variable for variable in env):
        raise InputError("the name of an environment variable is empty or holds '='")
    return StdioTarget(name=name or _name_of(command), command=tuple(command), env=dict(env), cwd=cwd)


def parse_env(entries: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE`, or `KEY` for its value in our own environment."""
    env = {}
    for entry in entries:
        name, assigned, value = entry.partition("=")
        if not assigned and name not in os.environ:
            # Someone may have pasted the secret where its name belongs.
            shown = name if re.fullmatch(r"[A-Z_][A-Z\d_]*|[A-Za-z_]{1,20}", name) else "that variable"
            raise InputError(f"--env: {shown} is not set in your shell; export it, or write --env NAME=VALUE")
        env[name] = value if assigned else os.environ[name]
    return env


def parse_headers(entries: Iterable[str]) -> dict[str, str]:
    headers = {}
    for entry in entries:
        name, colon, value = entry.partition(":")
        if not colon:
            raise InputError("--header needs the form 'Name: value'")
        headers[name.strip()] = value.strip()
    return headers


def with_unique_names(targets: Sequence[Target]) -> list[Target]:
    """Number repeated names, since results and lock files are keyed by name."""
    taken = {target.name for target in targets}
    seen: Counter[str] = Counter()
    unique = []
    for target in targets:
        name = target.name
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}-{seen[name]}" in taken:
                seen[name] += 1
            target = replace(target, name=f"{name}-{seen[name]}")
            taken.add(target.name)
        unique.append(target)
    return unique


def _name_of(command: Sequence[str]) -> str:
    """The server's name rather than its launcher's, without a version, so that it survives an upgrade."""
    program = _base_name(command[0])
    if not re.fullmatch(_LAUNCHERS, program):
        return program
    words = iter(command[1:])
    for word in words:
        if word in _INLINE_CODE:
            break
        if word in _OPTIONS_WITH_VALUE:
            next(words, None)
        elif not (word.startswith("-") or word in _LAUNCHER_VERBS or re.match(r"\w+=[^=]", word)):
            name = re.sub(r"(?<=.)(@|==)[^/]*$", "", word)
            if name.startswith("@"):
                return name
            if not re.fullmatch(_LAUNCHERS, name := _base_name(name)):
                return name or program
    return program


def _base_name(path: str) -> str:
    parts = re.split(r"[/\\]", path.rstrip("/\\"))
    name = re.sub(r"\.(?:exe|cmd|bat|[cm]?js|ts|py|jar|dll|rb|sh)$", "", parts.pop())
    while name in ("index", "main", "__main__", "cli", "dist", "build", "src", "bin", "lib") and parts:
        if (folder := parts.pop()) not in ("", ".", ".."):
            name = folder
    return name
