"""Decide whether a command line would download a package that is not pinned under tests/servers/."""

import json
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

PINS = Path(__file__).resolve().parents[2] / "servers"
RUNNERS = {"npx", "bunx", "pnpx", "uvx"}
NODE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
MANAGERS = NODE_MANAGERS | {"pip", "pipx", "uv"}
WRAPPERS = {"bwrap", "env", "prlimit", "setpriv", "timeout"}
INSTALL_VERBS = {"install", "i", "add", "ci", "download", "wheel", "pack"}
RUN_VERBS = {"exec", "x", "dlx"}
INDEX_OPTIONS = {"--registry", "--index-url", "-i", "--default-index"}
PACKAGE_OPTIONS = {"--package", "--from", "--with", "--spec"}
VALUE_OPTIONS = {
    *("--prefix", "--cache", "--cache-dir", "--userconfig", "--loglevel", "--omit", "--before", "--cert"),
    *("--python", "-p", "--python-version", "--target", "-t", "--dest", "-d", "--report", "--link-mode"),
    *("--only-binary", "--no-binary", "--find-links", "-f", "--constraint", "-c", "--extra-index-url"),
    *("--progress-bar", "--timeout", "--retries", "--requirement", "-r"),
}
LOOPBACK_URL = re.compile(r"https?://([^/@]*@)?(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)")


def package_name(spec):
    if "@npm:" in spec:  # an alias installs what follows it
        spec = spec.partition("@npm:")[2]
    return re.match(r"@?[\w./:+-]*", spec.strip()).group().lower().replace("_", "-")


def _dependencies(manifest):
    try:
        return [f"{name}@{spec}" for name, spec in json.loads(manifest.read_text()).get("dependencies", {}).items()]
    except (OSError, ValueError):
        return []


def pinned_names():
    specs = [spec for manifest in PINS.glob("*/package.json") for spec in _dependencies(manifest)]
    specs += [spec for file in PINS.glob("*/requirements.in") for spec in file.read_text().split()]
    return set(map(package_name, specs))


def _split(command):
    try:
        return shlex.split(os.fsdecode(command))
    except ValueError:
        return []


def _program(word):
    return Path(word).stem.rstrip("0123456789.")


def _installer_call(words):
    """The installer's own command line, from behind any shell, wrapper or `python -m`."""
    program = _program(words[0]) if words else ""
    if program in RUNNERS | MANAGERS:
        return words
    if program in ("sh", "bash") and "-c" in words[:-1]:
        return _installer_call(_split(words[words.index("-c") + 1]))
    if program == "python" and "-m" in words[1:4]:
        return _installer_call(words[words.index("-m") + 1 :])
    if program in WRAPPERS and not (program == "bwrap" and _has_no_network(words)):
        rest = words[words.index("--") + 1 :] if "--" in words else words[1:]
        while rest and re.match(r"-|\d|\w+=", rest[0]):
            rest = rest[1:]
        return _installer_call(rest)
    return []


def _has_no_network(bwrap):
    return "--unshare-net" in bwrap or ("--unshare-all" in bwrap and "--share-net" not in bwrap)


def _is_stand_in(word, env):
    """Whether the program is a test's own fake: a plain file in a temporary folder that is no virtual environment."""
    found = Path(shutil.which(word, path=env.get("PATH")) or "/")
    is_temporary = found.is_relative_to(tempfile.gettempdir()) and not found.is_symlink()
    return is_temporary and not (found.parents[1] / "pyvenv.cfg").exists()


def _parse(arguments):
    """Split arguments into (option, value) pairs and plain words."""
    options, plain = [], []
    remaining = iter(arguments)
    for word in remaining:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            plain.append(word)
        elif equals or name not in VALUE_OPTIONS | INDEX_OPTIONS | PACKAGE_OPTIONS:
            options.append((name, value))
        else:
            options.append((name, next(remaining, "")))
    return options, plain


def _stays_local(program, options, env):
    is_node = program in NODE_MANAGERS | RUNNERS - {"uvx"}
    variables = ("npm_config_registry",) if is_node else ("pip_index_url", "uv_index_url", "uv_default_index")
    indexes = [value for name, value in options if name in INDEX_OPTIONS]
    indexes = indexes or [value for name, value in env.items() if name.lower() in variables]
    offline = any(name in ("--offline", "--no-index") for name, _ in options)
    return offline or (bool(indexes) and all(map(LOOPBACK_URL.match, indexes)))


def _requested(program, options, plain, cwd):
    named = [value for name, value in options if name in PACKAGE_OPTIONS]
    if program in RUNNERS:
        return named or plain[:1]
    runs_tools = program == "pipx" or plain[:1] == ["tool"]
    verb, *specs = (plain[1:] if program == "uv" and plain[:1] in (["pip"], ["tool"]) else plain) or [""]
    if verb in RUN_VERBS or (verb == "run" and runs_tools):
        return named or specs[:1]
    if verb not in INSTALL_VERBS:
        return []
    if program in NODE_MANAGERS:
        return specs or _dependencies(cwd / dict(options).get("--prefix", "") / "package.json")
    files = [cwd / value for name, value in options if name in ("-r", "--requirement")]
    return specs + [spec for file in files for spec in _unless_a_servers_lock(file)]


def _unless_a_servers_lock(file):
    """A lock that holds a pinned server also holds all that the server depends on."""
    specs = re.findall(r"^\w\S*", file.read_text(), re.MULTILINE) if file.is_file() else []
    return [] if pinned_names() & set(map(package_name, specs)) else specs


def _is_local(spec):
    return spec.startswith((".", "/")) or "file:" in spec or bool(LOOPBACK_URL.match(spec))


def offence(command, cwd, env):
    """What the command would install against the rule, or None."""
    words = _split(command) if isinstance(command, str | bytes | os.PathLike) else list(map(os.fsdecode, command))
    call = _installer_call(words)
    if not call:
        return None
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}
    program = _program(call[0])
    options, plain = _parse(call[1:])
    if _is_stand_in(call[0], env) or _stays_local(program, options, env):
        return None
    specs = [spec for spec in _requested(program, options, plain, Path(os.fsdecode(cwd or "."))) if not _is_local(spec)]
    strangers = sorted(set(map(package_name, specs)) - pinned_names())
    return f"installing {', '.join(strangers)}, which tests/servers/ does not pin" if strangers else None
