"""Whether a package exists and when it was last released, from the user's own mirrors. Nothing is downloaded."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from mcpcaliper.model.limits import MIB
from mcpcaliper.sandbox import runtimes
from mcpcaliper.sandbox.installed import InstallError
from mcpcaliper.sandbox.npm import NAME as NPM_NAME
from mcpcaliper.sandbox.npm_download import QUIET, RETRIES, failure_of, host_path
from mcpcaliper.sandbox.pypi_index import Index
from mcpcaliper.sandbox.pypi_settings import read_settings
from mcpcaliper.sandbox.pypi_work import Work
from mcpcaliper.sandbox.steps import run_on_host

ECOSYSTEMS = ("npm", "pypi")
_PYPI_NAME = re.compile(r"([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)(?:\[[\w.,-]*\])?", re.ASCII)
_LISTING_BYTES = 64 * MIB


@dataclass(frozen=True)
class Release:
    exists: bool
    last_at: str | None = None
    """Not every mirror gives dates."""


async def last_release(ecosystem: str, name: str) -> Release:
    """Raises `InstallError` if that could not be seen. The caller holds the deadline, by cancelling."""
    return await (_on_npm(name) if ecosystem == "npm" else _on_pypi(name))


async def _on_npm(name: str) -> Release:
    if not NPM_NAME.fullmatch(name):
        return Release(exists=False)
    path = host_path()
    npm = shutil.which("npm", path=path) or runtimes.npm()
    options = ("--json", "--cache=cache", "--logs-max=0", "--workspaces=false", *QUIET, *RETRIES)
    with tempfile.TemporaryDirectory() as folder:
        # With a tag, npm never reads the name as that of a file.
        command = (npm, "view", f"{name}@latest", "name", "version", "time", *options)
        finished = await run_on_host(command, {**os.environ, "PATH": path}, folder)
    if finished.code:
        error = failure_of(finished)
        if error.outcome == "package-unavailable":
            return Release(exists=False)
        raise error
    try:
        times = json.loads(finished.stdout).get("time", {})
        # `modified` moves with any change to the metadata.
        return Release(True, _latest(when for version, when in times.items() if version != "modified"))
    except (ValueError, AttributeError):
        raise InstallError("instrument-error", "npm's answer could not be read") from None


async def _on_pypi(name: str) -> Release:
    if not (named := _PYPI_NAME.fullmatch(name)):
        return Release(exists=False)
    settings = replace(await read_settings(), find_links=[])
    if not settings.indexes:
        raise InstallError("instrument-error", "pip is set to use no index")
    work = Work(_LISTING_BYTES)
    index = Index(settings, work)
    try:
        links = await index.links(re.sub(r"[-_.]+", "-", named[1]).lower())
    finally:
        await work.end()
        await index.close()
    return Release(bool(links), _latest(link.uploaded_at for link in links))


def _latest(times: Iterable[Any]) -> str | None:
    return max(filter(None, map(_in_utc, times)), default=None)


def _in_utc(text: Any) -> str | None:
    try:
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).strftime("%Y-%m-%dT%H:%M:%SZ")
    except (TypeError, ValueError, OverflowError):
        return None
