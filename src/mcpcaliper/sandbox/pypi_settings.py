"""The user's pip settings for mirrors and certificates, as pip itself reads them."""

import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from mcpcaliper.sandbox.installed import InstallError
from mcpcaliper.sandbox.steps import run_on_host

# `pip config list` gives neither the defaults nor which file, section or variable wins.
_ASK_PIP = """
import json, sys
from pip._internal.commands import create_command
options, _ = create_command("install").parse_args([])
print(json.dumps({name: getattr(options, name) for name in sys.argv[1:]}))
"""


@dataclass(frozen=True, kw_only=True, repr=False)
class PipSettings:
    """Named as pip names them. Addresses may hold passwords."""

    index_url: str
    extra_index_urls: list[str]
    no_index: bool
    find_links: list[str]
    trusted_hosts: list[str]
    cert: str | None
    client_cert: str | None
    proxy: str | None
    timeout: float
    retries: int

    @property
    def indexes(self) -> list[str]:
        return [] if self.no_index else [self.index_url, *self.extra_index_urls]


_FRESH_SECONDS = 60
_recent: dict[object, PipSettings] = {}


async def read_settings() -> PipSettings:
    """Starting pip costs more than a small installation, so a recent answer is used again."""
    key = (Path.cwd(), frozenset(os.environ.items()), int(time.monotonic() // _FRESH_SECONDS))
    if key not in _recent:
        settings = await _ask_pip()
        _recent.clear()
        _recent[key] = settings
    return _recent[key]


async def _ask_pip() -> PipSettings:
    # -P: a `pip` folder in the working directory is not pip.
    finished = await run_on_host((sys.executable, "-P", "-c", _ASK_PIP, *PipSettings.__annotations__), os.environ)
    if finished.code:
        # The rest of pip's message quotes the faulty line, which may hold a password.
        raise InstallError(
            "instrument-error", "pip cannot read its settings", "Run `pip config list` and check the PIP_* variables."
        )
    return PipSettings(**json.loads(finished.stdout.splitlines()[-1]))
