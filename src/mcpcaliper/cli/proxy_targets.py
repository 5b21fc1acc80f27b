"""Which servers a proxy serves: those that are named, except disabled ones and the proxy itself."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpcaliper.cli.contracts import locked_targets
from mcpcaliper.cli.output import warn
from mcpcaliper.cli.reach import Reach
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.target import DisabledTarget, HttpTarget, StdioTarget, Target
from mcpcaliper.proxy.front_address import PATH, Listener
from mcpcaliper.targets.saved import load_lock

Parse = Callable[[Sequence[str]], dict[str, Any]]

_PROGRAM = re.compile(r"(?:.*[/\\])?mcpcaliper(?:\.exe|[@=\[].*)?", re.IGNORECASE)
# The files that the proxies above this one serve. It ends a circle through several files, or through a shell.
_ABOVE = "MCPCALIPER_PROXY_ABOVE"


def served_targets(
    reach: Reach,
    words: Sequence[str],
    command: Sequence[str] | None,
    lock_path: str | None,
    listener: Listener | None,
    parse: Parse,
) -> list[Target]:
    """`parse` reads the words after `proxy` of an entry that is a proxy too."""
    named = reach.named(words, command)
    if not named and lock_path:
        named = locked_targets(load_lock(lock_path), lock_path, reach)
    above = set(filter(None, os.environ.get(_ABOVE, "").split("\n")))
    files = {os.path.realpath(target.source.path) for target in named if target.source}
    if circle := files & above:
        raise InputError(f"{min(circle)} is already served by the proxy that started this one")
    kept: list[Target] = []
    for target in named:
        if isinstance(target, DisabledTarget):
            warn(f"Skipped {target.name}: it is disabled.")
        elif _is_own_address(target, listener) or _serves_its_own_file(target, parse):
            warn(f"Skipped {target.name}: it is this proxy.")
        elif isinstance(target, StdioTarget) and target.source and "mcpcaliper" in target.address:
            kept.append(replace(target, env={**target.env, _ABOVE: "\n".join(sorted(files | above))}))
        else:
            kept.append(target)
    if not kept:
        raise InputError("no server is left to serve")
    return reach.select(kept)


def _is_own_address(target: Target, listener: Listener | None) -> bool:
    if listener is None or not isinstance(target, HttpTarget):
        return False
    hosts = (listener.host, "localhost", "127.0.0.1")
    return target.url.partition("?")[0].rstrip("/") in (f"http://{host}:{listener.port}{PATH}" for host in hosts)


def _serves_its_own_file(target: Target, parse: Parse) -> bool:
    """A proxy in front of other servers is a server like any other."""
    if not isinstance(target, StdioTarget) or target.source is None:
        return False
    line = target.command
    start = next((at for at in range(1, len(line)) if line[at] == "proxy" and _PROGRAM.fullmatch(line[at - 1])), None)
    if start is None:
        return False
    asked = parse(line[start + 1 :])
    files = [*(asked.get("configs") or ()), *(asked.get("words") or ())]
    if not files and not asked.get("command"):
        files = [asked.get("lock_path") or target.source.path]
    own = os.path.realpath(target.source.path)
    return any(os.path.realpath(Path(target.cwd or "", os.path.expanduser(file))) == own for file in files)  # noqa: PTH111
