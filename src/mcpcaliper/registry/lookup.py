"""A `registry:` target becomes what its entry says to launch. The entry comes from a file or from the registry."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

from mcpcaliper.model.errors import InputError
from mcpcaliper.model.jsontext import Parser, TooDeepError
from mcpcaliper.model.target import HttpTarget, PackageTarget, RegistryTarget, Source, Target, UnmeasuredTarget
from mcpcaliper.registry.plan import plan
from mcpcaliper.registry.rows import Row, read_row
from mcpcaliper.targets.files import read_text
from mcpcaliper.targets.syntax import json_problem

_REFERENCE = re.compile(r"([A-Za-z0-9][A-Za-z0-9.-]*/(?!\.+(?:@|$))[\w.-]+)(?:@(?!\.+$)([^\x00-\x1f\ud800-\udfff]+))?")


def is_file(reference: str) -> bool:
    """Whether it is a path, and not `namespace/name[@version]`. Raises `InputError` if it can be neither."""
    if not _REFERENCE.fullmatch(reference):
        if re.search(r"(?i)[/\\]|\.json$", reference) or os.path.lexists(reference):
            return True
        raise InputError(f"registry:{reference} is neither a full name, such as org.example/server, nor a server.json")
    namespace, _, rest = reference.partition("/")
    # A name may end in .json too, but its namespace is a domain.
    if rest.lower().endswith(".json") and ("." not in namespace or rest == "server.json"):
        return True
    return os.path.lexists(Path(reference, "server.json") if _is_folder(reference) else reference)


def read_server_file(path: str | Path) -> Row:
    """A `server.json`, a folder that holds one, or a saved row. Raises `InputError`."""
    if _is_folder(path):
        path = Path(path, "server.json")
    try:
        value = Parser().parse(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: {json_problem(error)}") from None
    except TooDeepError as error:
        raise InputError(f"{path}: {error}") from None
    row = read_row(value)
    if not row.name:
        raise InputError(f'{path}: is not a server.json, which is one object with a "name" and "packages" or "remotes"')
    return row


async def resolve(target: RegistryTarget, *, registry: str, timeout: float) -> Target:
    """The entry's plan, with what the user added. Raises `InputError` for a bad file, name or registry URL."""
    found: Row | UnmeasuredTarget
    if is_file(target.reference):
        found = read_server_file(target.reference)
    else:
        found = await _look_up(target.reference, registry, timeout)
    planned = plan(found, env=target.env) if isinstance(found, Row) else found
    source = target.source
    if isinstance(planned, PackageTarget):
        planned = replace(planned, arguments=planned.arguments + target.arguments, env=target.env, grants=target.grants)
    elif isinstance(planned, HttpTarget):
        typed = {name.lower() for name in target.headers}
        kept = {name: value for name, value in planned.headers.items() if name.lower() not in typed}
        planned = replace(planned, headers={**kept, **target.headers})
        if target.env:  # it may now stand in the URL or a header, and is redacted only if the target knows it
            source = source or Source(path=target.reference)
            source = replace(source, variables={**source.variables, **target.env})
    return replace(planned, name=target.name, source=source, tool_filter=target.tool_filter)


def _is_folder(path: str | Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112  (pathlib raises on a name that is too long)


async def _look_up(reference: str, registry: str, timeout: float) -> Row | UnmeasuredTarget:
    from mcpcaliper.registry.api import RegistryError, fetch_row

    name, _, version = reference.partition("@")
    try:
        row = await fetch_row(registry, name, version or "latest", timeout)
    except RegistryError as error:
        return UnmeasuredTarget(
            name=name,
            outcome="instrument-error",
            evidence=f"the registry could not be read: {error}",
            advice="This says nothing about the server. Try again later, and check --registry and the network.",
        )
    return row or UnmeasuredTarget(
        name=name,
        outcome="package-unavailable",
        evidence=f"the registry has no {name}" + (f" at version {version}" if version else ""),
        advice="Check the name, with its capitals, and the version.",
    )
