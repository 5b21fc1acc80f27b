"""Packages as people type them, and what the command line adds to them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mcpcaliper.model.confinement import Grants, Mount
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.target import PackageTarget, RegistryTarget

_NPM = r"((?:@[A-Za-z0-9~][\w.~-]*/)?[A-Za-z0-9~][\w.~-]*)(?:@([\w^~<>=*][\w.+^~<>=*| -]*))?"
_PYPI = r"([A-Za-z0-9][\w.-]*(?:\[[\w.,-]+\])?)(?:(?:==|@)([A-Za-z0-9][\w.!+*-]*))?"
_OCI = r"([A-Za-z0-9][\w.:/@-]*)()"
_FORMS = {"npm": (_NPM, "npm:NAME[@VERSION]"), "pypi": (_PYPI, "pypi:NAME[==VERSION]"), "oci": (_OCI, "oci:IMAGE")}


def package_target(text: str) -> PackageTarget | RegistryTarget:
    """Named without its version, so that the name survives an upgrade."""
    kind, _, rest = text.partition(":")
    if kind == "registry":
        if not rest or "\0" in rest:
            raise InputError("write registry:NAME[@VERSION], or registry:server.json")
        is_file = os.path.isfile(rest)  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return RegistryTarget(name=rest if is_file else rest.partition("@")[0], reference=rest)
    pattern, form = _FORMS.get(kind, ("(?!)", "npm:, pypi:, oci: or registry:"))
    if not (parts := re.fullmatch(pattern, rest, re.ASCII)):
        raise InputError(f"{kind}: target is not of the form {form}. Git, URL and file packages are refused")
    package, version = parts[1], parts[2] or None
    if kind == "npm":
        return PackageTarget(name=package, ecosystem="npm", package=package, version=version)
    if kind == "pypi":
        version = None if version == "latest" else version
        return PackageTarget(name=package.partition("[")[0], ecosystem="pypi", package=package, version=version)
    return PackageTarget(name=re.sub(r"(:[^/:@]*)?(@.*)?$", "", package), ecosystem="oci", package=package)


def equip(
    target: PackageTarget | RegistryTarget,
    *,
    env: Mapping[str, str],
    headers: Mapping[str, str],
    arguments: Sequence[str] = (),
    executable: str | None = None,
    grants: Grants | None = None,
) -> PackageTarget | RegistryTarget:
    """The target with what the user gives it. Arguments that are given replace the user's earlier ones."""
    target = replace(
        target,
        env={**target.env, **env},
        arguments=tuple(arguments) or target.arguments,
        grants=joined(target.grants, grants),
    )
    if isinstance(target, RegistryTarget):
        return replace(target, headers={**target.headers, **headers})
    return replace(target, executable=executable or target.executable)


def joined(first: Grants | None, second: Grants | None) -> Grants:
    first, second = first or Grants(), second or Grants()
    grants = Grants(
        network=first.network or second.network,
        mounts=tuple({mount.path: mount for mount in (*first.mounts, *second.mounts)}.values()),
        placeholders=first.placeholders or second.placeholders,
    )
    if grants.network and grants.placeholders:
        raise InputError("--placeholder-credentials cannot go with --network: a dummy must never reach a real service")
    return grants


def parse_mount(text: str) -> Mount:
    """`PATH`, `PATH:ro` or `PATH:rw`."""
    # Path's own methods raise for an unknown user, and for a name that is too long.
    path = Path(os.path.expanduser(re.sub(r":r[ow]$", "", text)))  # noqa: PTH111
    if not text or not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"--mount: there is no {path}")
    return Mount(path=str(path.resolve()), writable=text.endswith(":rw"))
