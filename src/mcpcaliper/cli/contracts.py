"""What `lock`, `check` and `diff` share."""

from collections.abc import Sequence

import click

from mcpcaliper.cli.groups import FILE
from mcpcaliper.cli.options import WordList
from mcpcaliper.cli.reach import Reach
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.target import Target
from mcpcaliper.model.vocabulary import CHANGE_CLASSES
from mcpcaliper.targets.lockfile import LockedServer
from mcpcaliper.targets.recipes import target_for

lock_option = click.option(
    "--lock",
    "lock_path",
    default="mcpcaliper.lock",
    show_default=True,
    type=FILE,
    metavar="FILE",
    help="The lock file.",
)
allow_option = click.option(
    "--allow",
    type=WordList(CHANGE_CLASSES),
    multiple=True,
    callback=lambda _context, _option, lists: [name for names in lists for name in names],
    metavar="CLASS,...",
    help=f"Classes of change that do not fail: {', '.join(CHANGE_CLASSES)}.",
)


def locked_targets(servers: Sequence[LockedServer], lock_path: str, reach: Reach) -> list[Target]:
    """The live servers that a lock names."""
    if not servers:
        raise InputError(f"{lock_path}: names no server")
    return [
        target_for(server.name, server.reach, lock_path, env=reach.env, headers=reach.headers) for server in servers
    ]
