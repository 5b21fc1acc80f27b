"""What a row says to launch, or why nothing can be. Nothing is installed or contacted here."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal

from mcpcaliper.model.target import HttpTarget, PackageTarget, UnmeasuredTarget
from mcpcaliper.registry.inputs import UnusableError
from mcpcaliper.registry.packages import package_target
from mcpcaliper.registry.remotes import remote_target
from mcpcaliper.registry.rows import Package, Remote, Row

Kind = Literal["npm", "pypi", "remote"]

_MAX_REASONS = 5


def plan(
    row: Row, *, prefer: Kind | None = None, env: Mapping[str, str] = MappingProxyType({})
) -> PackageTarget | HttpTarget | UnmeasuredTarget:
    """The first usable of: an npm or PyPI package, a remote, an image. `prefer` allows that kind alone.

    `env` is the user's, and fills `{x}` in a remote's URL and headers.
    """
    name = row.name or "unnamed"
    if row.status == "deleted":
        return UnmeasuredTarget(name=name, outcome="skipped", evidence="the entry was deleted from the registry")
    unconfigured = None
    reasons = []
    for entry in _candidates(row, prefer):
        try:
            target = remote_target(name, entry, env) if isinstance(entry, Remote) else package_target(name, entry)
        except UnusableError as reason:
            reasons.append(str(reason))
            continue
        if not isinstance(target, UnmeasuredTarget):
            return target
        unconfigured = unconfigured or target
    wanted = {None: "package and no remote", "remote": "remote"}.get(prefer, f"{prefer} package")
    evidence = "; ".join(list(dict.fromkeys(reasons))[:_MAX_REASONS]) or f"the entry declares no {wanted}"
    return unconfigured or UnmeasuredTarget(name=name, outcome="skipped", evidence=evidence)


def _candidates(row: Row, prefer: Kind | None) -> list[Package | Remote]:
    if prefer == "remote":
        return [*row.remotes]
    if prefer:
        return [package for package in row.packages if package.registry_type == prefer]
    first = [package for package in row.packages if package.registry_type in ("npm", "pypi")]
    last = [package for package in row.packages if package.registry_type not in ("npm", "pypi")]
    return [*first, *row.remotes, *last]
