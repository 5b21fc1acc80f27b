"""Expand the variables of one entry, in its own client's syntax, and keep a list of what is missing."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcpcaliper.model.secrets import looks_secret
from mcpcaliper.targets.clients.table import Client, Syntax, folders

_NAME = r"[A-Za-z_][A-Za-z\d_]*"
_REFERENCE = rf"\$\{{(?P<braced>(?:[^{{}}]|\{{[^{{}}]*\}})*+)\}}|\{{env:(?P<env>{_NAME})\}}|\$(?P<bare>{_NAME})"
_EDITOR_ONLY = r"(?:command|config|workspaceFolder):.*|file(?:[A-Z]\w*)?|relativeFile\w*|selectedText|execPath"
# An input called `path` or `user` does not mean the shell's variable.
_SHELL_NAMES = frozenset({"PATH", "HOME", "USER", "USERNAME", "PWD", "SHELL", "LANG", "TERM", "HOSTNAME", "TMP"})


@dataclass(frozen=True)
class Missing:
    """A value that the entry needs and we do not have."""

    what: str
    advice: str
    secret: bool


@dataclass(repr=False)
class Expander:
    client: Client | None
    """None accepts every syntax."""
    environ: Mapping[str, str]
    workspace: Path
    inputs: Mapping[str, Mapping[str, Any]]
    used: dict[str, str] = field(default_factory=dict)
    missing: list[Missing] = field(default_factory=list)
    left_alone: bool = False
    """Whether some `${…}` is not this client's syntax."""

    def expand(self, text: str, under: str = "") -> str:
        """`under` is the name of the variable, header or flag that takes the text."""

        def value_of(match: re.Match[str]) -> str:
            if match["bare"]:
                value = self._bare(match, under)
            elif match["env"]:
                value = self.variable(match["env"], under) if self._knows("{env:VAR}") else None
            else:
                value = self._braced(match["braced"], under)
                self.left_alone |= value is None
            return match[0] if value is None else value

        return re.sub(_REFERENCE, value_of, text)

    def variable(self, name: str, under: str = "") -> str:
        """The value of a variable that the entry cannot do without."""
        if value := self.optional(name):
            return value
        # Someone may have pasted the secret where its name belongs.
        shown = name if re.fullmatch(r"[A-Z_][A-Z\d_]*|[A-Za-z_]{1,24}", name) else "NAME"
        what = f"variable {shown} is {'empty' if name in self.environ else 'not set'}"
        return self.lack(what, f"Export {shown}, or pass --env {shown}=VALUE.", name, under)

    def optional(self, name: str) -> str | None:
        if value := self.environ.get(name.upper() if os.name == "nt" and name not in self.environ else name):
            self.used[name] = value
        return value or None

    def lack(self, what: str, advice: str, *names: str) -> str:
        self.missing.append(Missing(what, advice, any(map(looks_secret, names))))
        return ""

    def path(self, text: str) -> Path:
        """A path of the entry, which may start with `~` or be relative to the workspace."""
        if re.match(r"~(?:[/\\]|\Z)", text):
            return Path(self._home(), text[2:])
        return self.workspace / text

    def _knows(self, syntax: Syntax) -> bool:
        return self.client is None or syntax in self.client.syntax

    def _home(self) -> str:
        return str(folders(self.environ).get("home") or self.variable("HOME"))

    def _bare(self, match: re.Match[str], under: str) -> str | None:
        if not self._knows("$VAR"):
            return None
        # A `$` is also at home in passwords and shell scripts, so an unset name must look like a variable.
        name, before = match["bare"], match.string[: match.start()]
        stands_out = name.isupper() and not re.match(r"[\w$]", before[-1:])
        if self.client:
            return self.variable(name, under) if stands_out else self.optional(name)
        if stands_out and re.fullmatch(r"(?:Bearer |Basic |Token |[\w-]+=)?\$\w+(?:/\S*)?", match.string):
            return self.variable(name, under)
        return None

    def _braced(self, body: str, under: str) -> str | None:
        kind, colon, rest = body.partition(":")
        if colon and kind == "env" and self._knows("${env:VAR}"):
            return self._with_fallback(rest, under)
        if colon and kind == "input" and self._knows("${input:ID}"):
            return self._input(rest, under)
        if colon and kind == "file" and self._knows("${file:PATH}"):
            advice = "Put the value in a variable and write ${env:NAME} in its place."
            return self.lack("${file:…} is not followed", advice, under, rest)
        if self._knows("${workspaceFolder}"):
            if (value := self._editor_value(body)) is not None:
                return value
            if re.fullmatch(_EDITOR_ONLY, body):
                what = f"only the editor knows ${{{kind}{colon and ':…'}}}"
                return self.lack(what, "Write the value or ${env:NAME} in its place.", under)
        if self._knows("${VAR}") and re.fullmatch(rf"(?s){_NAME}(?::-.*)?", body):
            return self._with_fallback(body, under)
        return None

    def _with_fallback(self, body: str, under: str) -> str:
        name, has_fallback, fallback = body.partition(":-")
        if not has_fallback:
            return self.variable(name, under)
        return self.optional(name) or self.expand(fallback, under)

    def _editor_value(self, name: str) -> str | None:
        if name == "userHome":
            return self._home()
        if name in ("workspaceFolder", "workspaceRoot", "cwd", f"workspaceFolder:{self.workspace.name}"):
            return str(self.workspace)
        return {"workspaceFolderBasename": self.workspace.name, "pathSeparator": os.sep, "/": os.sep}.get(name)

    def _input(self, name: str, under: str) -> str:
        variable = re.sub(r"[^A-Za-z\d]", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).upper()
        if variable in _SHELL_NAMES:
            variable = f"INPUT_{variable}"
        if value := (name not in _SHELL_NAMES and self.optional(name)) or self.optional(variable):
            return value
        declared = self.inputs.get(name, {})
        if isinstance(default := declared.get("default"), str) and default:
            return default
        hint = "password" if declared.get("password") is True else ""
        advice = f"Export {variable}, or pass --env {variable}=VALUE."
        return self.lack(f"input {name} has no value (the editor asks for it)", advice, name, under, hint)
