"""How a lock file says to reach a server: the target, with `${NAME}` in place of each secret.

`$${` stands for a literal `${`. Paths are relative to the lock's folder where they can be, so the file moves with it.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpcaliper.model.confinement import Grants, Mount
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.secrets import Redactor, looks_secret
from mcpcaliper.model.target import (
    HttpTarget,
    PackageTarget,
    RegistryTarget,
    SavedTarget,
    Source,
    StdioTarget,
    Target,
    ToolFilter,
    UnmeasuredTarget,
)
from mcpcaliper.targets import files, saved, typed
from mcpcaliper.targets.packages import equip, package_target

Recipe = dict[str, Any]
_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]+)\}")
_LAST_LABEL = re.compile(r"([A-Za-z][\w-]{0,40})[=: ]+(?:Bearer |Basic )?\Z")


def recipe_for(target: Target, folder: Path) -> Recipe | None:
    """`None` for a list that came from stdin. `folder` is the lock's."""
    mask = _Masker(target)
    recipe: Recipe
    if isinstance(target, StdioTarget):
        recipe = {
            "command": mask.words(target.command),
            "env": mask.env(target.env),
            "cwd": _working_folder(target, folder),
        }
    elif isinstance(target, PackageTarget):
        recipe = {"package": target.spec, "executable": target.executable}
        recipe |= {"arguments": mask.words(target.arguments), "env": mask.env(target.env)}
    elif isinstance(target, RegistryTarget):
        is_file = os.path.isfile(target.reference)  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        recipe = (
            {"server_file": _portable(target.reference, folder)}
            if is_file
            else {"package": f"registry:{target.reference}"}
        )
        recipe |= {"arguments": mask.words(target.arguments), "env": mask.env(target.env)}
        recipe["headers"] = mask.headers(target.headers)
    elif isinstance(target, HttpTarget):
        recipe = {
            "url": mask.text(target.url),
            "headers": mask.headers(target.headers),
            "transport": None if target.transport == "auto" else target.transport,
        }
    elif isinstance(target, SavedTarget) and target.path and target.path != files.STDIN:
        return {"file": Path(os.path.relpath(target.path, folder)).as_posix()}
    else:
        return None
    if grants := getattr(target, "grants", None):
        mounts = [_portable(mount.path, folder) + ":rw" * mount.writable for mount in grants.mounts]
        recipe["sandbox"] = {"network": grants.network, "mounts": mounts, "placeholders": grants.placeholders}
    if chosen := target.tool_filter:
        recipe["tools"] = {"only": None if chosen.only is None else list(chosen.only), "without": list(chosen.without)}
    if mask.used and target.source:
        recipe["config"] = _portable(target.source.path, folder)
    return {key: value for key, value in recipe.items() if value}


def target_for(
    name: str, recipe: Recipe | None, lock: str, *, env: Mapping[str, str], headers: Mapping[str, str]
) -> Target:
    """The server that a lock names. `env` and `headers` are from the command line, and win over the recipe's."""
    if not recipe:
        return _unreachable(name, "the lock does not say how to reach it", "Give it as a target.")
    folder = Path(lock).absolute().parent
    filler = _Filler(name, {**os.environ, **env})
    try:
        target = _build(name, recipe, folder, filler, env, headers)
    except (TypeError, AttributeError, KeyError):
        raise InputError(f"{lock}: `reach` of {name} is damaged") from None
    if filler.missing:
        return _from_config(name, recipe, folder, filler.environ) or UnmeasuredTarget(
            name=name,
            outcome="needs-credentials",
            evidence=f"the lock holds no secrets, and these variables are not set: {', '.join(filler.missing)}",
            advice=f"Export {filler.missing[0]}, or pass it with --env {filler.missing[0]}=VALUE.",
        )
    if not isinstance(target, SavedTarget | UnmeasuredTarget):
        return replace(target, source=Source(path=lock, variables=filler.used), tool_filter=_filter(recipe))
    return target


def _build(
    name: str, recipe: Recipe, folder: Path, fill: "_Filler", env: Mapping[str, str], headers: Mapping[str, str]
) -> Target:
    if "file" in recipe:
        found = saved.load(os.path.relpath(folder / recipe["file"]))
        matching = found if len(found) == 1 else [target for target in found if target.name == name]
        if matching:
            return replace(matching[0], name=name)
        return _unreachable(name, f"{recipe['file']} no longer holds this server", "Give it as a target.")
    values = recipe.get("env", {}).items()
    own_env = {key: fill("${" + key + "}" if env.get(key) else env.get(key, value)) for key, value in values}
    typed_names = {header.lower() for header in headers}
    own_headers = {
        key: fill(value) for key, value in recipe.get("headers", {}).items() if key.lower() not in typed_names
    }
    grants = _grants(recipe["sandbox"], folder) if "sandbox" in recipe else None
    if "command" in recipe:
        cwd = str(_resolve(recipe["cwd"], folder)) if "cwd" in recipe else None
        return replace(typed.stdio_target(fill.words(recipe["command"]), own_env, name, cwd), grants=grants)
    if "package" in recipe or "server_file" in recipe:
        spec = recipe.get("package") or f"registry:{_resolve(recipe['server_file'], folder)}"
        return equip(
            replace(package_target(spec), name=name),
            arguments=fill.words(recipe.get("arguments", [])),
            executable=recipe.get("executable"),
            env=own_env,
            headers=own_headers,
            grants=grants or Grants(),
        )
    if "url" in recipe:
        url = fill(recipe["url"])
        target = HttpTarget(name=name, url=url) if fill.missing else typed.http_target(url, own_headers, name)
        return replace(target, transport="sse") if recipe.get("transport") == "sse" else target
    return _unreachable(name, "this version cannot reach it the way the lock says", "Upgrade mcpcaliper.")


def _grants(lent: Recipe, folder: Path) -> Grants:
    mounts = (
        Mount(path=str(_resolve(text.removesuffix(":rw"), folder)), writable=text.endswith(":rw"))
        for text in lent.get("mounts", ())
    )
    return Grants(
        network=lent.get("network") is True, mounts=tuple(mounts), placeholders=lent.get("placeholders") is True
    )


def _filter(recipe: Recipe) -> ToolFilter | None:
    chosen = recipe.get("tools")
    if not isinstance(chosen, dict):
        return None
    only, without = chosen.get("only"), chosen.get("without")
    return ToolFilter(
        only=tuple(only) if isinstance(only, list) else None,
        without=tuple(without) if isinstance(without, list) else (),
    )


def _unreachable(name: str, evidence: str, advice: str) -> Target:
    return UnmeasuredTarget(name=name, outcome="skipped", evidence=evidence, advice=advice)


def _from_config(name: str, recipe: Recipe, folder: Path, environ: Mapping[str, str]) -> Target | None:
    """The entry of the config that the server was approved from, if all but its secrets is still as approved."""
    from mcpcaliper.targets.clients.load import read_config

    if not isinstance(path := recipe.get("config"), str):
        return None
    try:
        entries = read_config(str(_resolve(path, folder)), environ=environ, cwd=Path.cwd()).targets
    except InputError:
        return None
    renamed = (replace(entry, name=name) for entry in sorted(entries, key=lambda entry: entry.name != name))
    return next((entry for entry in renamed if recipe_for(entry, folder) == recipe), None)


def _variable(server: str, label: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", f"MCP_{server}_{label}".upper()).rstrip("_")


class _Masker:
    """Puts a variable's name where a secret stands: the user's own name if there is one, else one of ours."""

    def __init__(self, target: Target) -> None:
        self.used: dict[str, str] = {}
        self._server = target.name
        self._redactor = Redactor.for_target(target)
        known = {**getattr(target, "env", {}), **(target.source.variables if target.source else {})}
        self._names = {value: name for name, value in known.items()}
        self._expanded = set(target.source.variables.values()) if target.source else set()

    def words(self, words: Sequence[str]) -> list[str]:
        return [self.text(word, before) for before, word in zip(("", *words), words, strict=False)]

    def env(self, env: Mapping[str, str]) -> dict[str, str]:
        return {name: self._value(name, value, name) for name, value in sorted(env.items())}

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {
            name: self._value(name, value, _variable(self._server, name)) for name, value in sorted(headers.items())
        }

    def _value(self, name: str, value: str, variable: str) -> str:
        """A variable's or header's value. One that holds a secret goes whole, since its other parts may be one too."""
        spans = self._redactor.spans(value)
        if not value or not (spans or looks_secret(name)):
            return _literal(value)
        scheme, _, credential = value.partition(" ")
        if scheme.isalpha() and credential in self._expanded:
            return f"{scheme} {self._reference(self._names[credential], credential)}"
        return self._reference(self._names[value] if value in self._expanded else variable, value)

    def text(self, text: str, before: str = "") -> str:
        """An argument or a URL. `before` is the argument in front, which may be the secret's flag."""
        masked, done = "", 0
        for start, end in self._redactor.spans(text):
            masked += _literal(text[done:start])
            flag = before if before.startswith("-") and "=" not in before else ""
            label = _LAST_LABEL.search(f"{flag} {masked[-80:]}")
            secret, done = text[start:end], end
            variable = self._names.get(secret) or _variable(self._server, label[1] if label else "secret")
            masked += self._reference(variable, secret)
        return masked + _literal(text[done:])

    def _reference(self, variable: str, secret: str) -> str:
        name, number = variable, 1
        while self.used.setdefault(name, secret) != secret:
            number += 1
            name = f"{variable}_{number}"
        return "${" + name + "}"


def _literal(text: str) -> str:
    return text.replace("${", "$${")


class _Filler:
    """Expands references. `MCP_<SERVER>_<NAME>` wins over `NAME`, for two servers that want the same variable."""

    def __init__(self, server: str, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.used: dict[str, str] = {}
        self.missing: list[str] = []
        self._server = server

    def __call__(self, template: str) -> str:
        return _REFERENCE.sub(lambda found: self._look_up(found[1]) if found[1] else "${", template)

    def words(self, templates: Any) -> list[str]:
        if not isinstance(templates, list):
            raise TypeError
        return list(map(self, templates))

    def _look_up(self, name: str) -> str:
        value = self.environ.get(_variable(self._server, name)) or self.environ.get(name)
        if value:
            self.used[name] = value
        elif name not in self.missing:
            self.missing.append(name)
        return value or "?"


def _working_folder(target: StdioTarget, folder: Path) -> str | None:
    if target.cwd:
        return _portable(target.cwd, folder)
    here = Path.cwd()
    # A folder that has nothing to do with the lock's is an accident of this run.
    related = here.is_relative_to(folder) or folder.is_relative_to(here)
    return Path(os.path.relpath(here, folder)).as_posix() if related else None


def _portable(path: str, folder: Path) -> str:
    absolute = Path(os.path.normpath(Path(path).absolute()))
    if absolute.is_relative_to(folder) or folder.is_relative_to(absolute):
        return Path(os.path.relpath(absolute, folder)).as_posix()
    if absolute.is_relative_to(Path.home()):
        return f"~/{absolute.relative_to(Path.home()).as_posix()}"
    return absolute.as_posix()


def _resolve(path: str, folder: Path) -> Path:
    return Path(os.path.normpath(Path.home() / path[2:] if path.startswith("~/") else folder / path))
